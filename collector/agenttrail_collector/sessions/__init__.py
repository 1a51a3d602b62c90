"""What follows from a session's events: its state, its totals and its cost."""
