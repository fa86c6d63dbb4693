"""Least squares for many sets of rows at once, which is how a formula is fitted."""
