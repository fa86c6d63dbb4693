"""What a table is: its design, its segments, and the rows and ids of its splits."""
