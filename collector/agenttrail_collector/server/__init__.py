"""The collector's HTTP application: its assembly, its guard, its socket, `/healthz` and `/metrics`."""
