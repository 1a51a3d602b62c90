"""The companion's side of `run --control`: what the screen offers, and whether a device's action may be written."""
