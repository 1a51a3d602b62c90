"""Recorded terminals in the store: their lines, their frames and their disk budget."""
