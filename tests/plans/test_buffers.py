"""Work arrays are reused, up to a limit."""

import numpy as np

from tidyresample.plans.buffers import Buffers


def test_arrays_are_kept_only_while_they_fit():
    buffers, forty_megabytes = Buffers(), (5_000_000,)
    for name, kept in (("first", True), ("second", False)):
        before, after = (buffers.empty(name, forty_megabytes) for _ in range(2))
        assert np.shares_memory(before, after) == kept
