"""Paired devices: the browsers whose signature lets a bridge write to its program."""
