"""Keep a shipper running, and send its events to a collector."""
