"""The collector's HTTP application: the guard before it, `/healthz` and `/metrics`."""
