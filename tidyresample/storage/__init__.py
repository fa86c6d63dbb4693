"""The `tidy()` table: writing it, and reading it back in each of its formats."""
