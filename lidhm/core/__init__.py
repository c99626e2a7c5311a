"""Errors, settings and the value types that every other package shares."""
