"""Calling a function on every split, and reading what it returns."""
