"""Everything that reads the store for people and programs, on connections that cannot write."""
