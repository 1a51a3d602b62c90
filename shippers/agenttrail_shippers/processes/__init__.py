"""Find which process writes which log, and report whether it is alive."""
