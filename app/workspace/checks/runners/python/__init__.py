"""Readers that run inside a check, on the project's Python: 3.7 or later, with the standard library alone."""
