"""Take OTLP over HTTP and gRPC in bounded memory, and acknowledge it after the commit."""
