"""Checks and scores computed from a request and its draft."""
