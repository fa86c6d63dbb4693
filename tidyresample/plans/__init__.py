"""NumPy in, positions out. Nothing here holds data or knows a frame library."""
