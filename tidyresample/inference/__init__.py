"""Bootstrap intervals, permutation tests and the built-in statistics."""
