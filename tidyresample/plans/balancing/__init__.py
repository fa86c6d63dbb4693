"""Sharing rows or groups between parts so that sizes and strata are balanced.

`label_rows` is used when any row may go to any part:

- `quotas` decides how many rows each cell gives to each part, and `rows` picks them at random.
  For two sizes of part and one strata column, nothing else is needed.
- `cube` rounds the quotas for parts of different sizes, when several columns cross in few cells.
- `flows` rounds those for three sizes of part, when `cube` does not.
- `swaps` then evens out each column, whenever there are several.

`label_groups` is used when groups must stay whole:

- `groups` adds up each group's rows, and keeps the best of several searches.
- `placement` makes a search's random start, and `exchanges` improves it.
- `lockstep` holds the padded arrays on which many segments are searched together.

Both label many (segment, draw) pairs in one call. Each pair draws from its own stream, so its
labels do not depend on the other pairs.
"""

from tidyresample.plans.balancing.groups import GroupTotals, label_groups
from tidyresample.plans.balancing.rows import label_rows

__all__ = ["GroupTotals", "label_groups", "label_rows"]
