"""Credentials, what each may do, and signing a browser in."""
