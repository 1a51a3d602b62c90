"""Read from a screen what a program asks, how to answer it, and whether it is retrying a request."""
