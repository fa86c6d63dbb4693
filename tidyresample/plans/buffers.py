"""Work arrays that outlive a batch."""

import math
import threading

import numpy as np
from numpy.typing import DTypeLike

from tidyresample.plans.arrays import Array


class Buffers(threading.local):
    """Each thread's work arrays, reused from batch to batch.

    Getting fresh memory from the system for each batch takes longer than the arithmetic.
    """

    def empty(self, name: str, shape: tuple[int, ...], dtype: DTypeLike = float) -> Array:
        """An array that stands until this thread asks for `name` again."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name not in vars(self) or len(vars(self)[name]) < size:
            vars(self)[name] = np.empty(size, dtype=np.uint8)
        array: Array = vars(self)[name][:size].view(dtype).reshape(shape)
        return array

    def cast(self, name: str, values: Array, dtype: DTypeLike = float) -> Array:
        array = self.empty(name, values.shape, dtype)
        array[...] = values
        return array

    def take(self, name: str, values: Array, columns: Array) -> Array:
        out = self.empty(name, (len(values), len(columns)), values.dtype)
        return values.take(columns, axis=1, out=out, mode="wrap")  # "raise" would copy `out`
