"""Put the parts together into a running collector or shipper."""
