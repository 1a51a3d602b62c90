"""`hook` writes what a harness gives it to a spool. A collector, `ship` or a sender of its own delivers that."""
