"""Keep busy work from fighting over Python's interpreter lock."""
