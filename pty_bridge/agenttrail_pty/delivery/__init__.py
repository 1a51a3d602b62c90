"""Send a spool to the collector, and link it to the sessions that it shows."""
