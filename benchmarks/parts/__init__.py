"""One module for each group of measurements. The modules above this folder are what they share."""
