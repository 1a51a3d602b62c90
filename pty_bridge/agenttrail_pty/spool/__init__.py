"""The folder in which a recording's raw output waits until the collector has it."""
