"""The built-in statistics: which columns each one reads, and what it hands them to."""
