"""Run a program and copy its bytes unchanged. This folder uses the standard library alone, so it starts quickly."""
