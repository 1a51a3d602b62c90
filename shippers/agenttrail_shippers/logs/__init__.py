"""Find the agents' logs, and read each from where it was last delivered."""
