"""Work arrays that outlive a batch."""

import math
import threading
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tidyresample.plans.arrays import Array

_MOST_BYTES = 2**26


class Buffers(threading.local):
    """Each thread's work arrays, reused from batch to batch.

    Getting fresh memory from the system for each batch takes longer than the arithmetic. What
    would take a thread's arrays past 64 MB is not kept, so a huge job does not hold its memory.
    """

    def empty(self, name: Hashable, shape: tuple[int, ...], dtype: DTypeLike = float) -> Array:
        """An array that stands until this thread asks for `name` again."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        kept: dict[Any, Array] = vars(self)
        if name not in kept or len(kept[name]) < size:
            if size + sum(len(kept[other]) for other in kept if other != name) > _MOST_BYTES:
                return np.empty(shape, dtype)
            kept[name] = np.empty(size, dtype=np.uint8)
        array: Array = kept[name][:size].view(dtype).reshape(shape)
        return array

    def cast(self, name: str, values: Array, dtype: DTypeLike = float) -> Array:
        array = self.empty(name, values.shape, dtype)
        array[...] = values
        return array

    def take(self, name: Hashable, values: Array, columns: Array) -> Array:
        out = self.empty(name, (len(values), len(columns)), values.dtype)
        return values.take(columns, axis=1, out=out, mode="wrap")  # "raise" would copy `out`
