"""What time decides in an export: when to repeat a state, to close a span, and to stop waiting for a log."""
