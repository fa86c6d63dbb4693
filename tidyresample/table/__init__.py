"""The resample table: its splits, running functions over them, and what it prints."""
