"""Work arrays whose memory is used again once nothing refers to them.

Getting fresh memory from the system for each batch takes longer than the arithmetic.
"""

import math
import weakref

import numpy as np
from numpy.typing import DTypeLike

from tidyresample.plans.arrays import Array

_LEAST_BYTES = 2**17  # the system's allocator reuses smaller blocks by itself
_MOST_IDLE_BYTES = 2**26

# By id, oldest first. Threads and the garbage collector share it, so each access is one call.
_idle: dict[int, Array] = {}


def empty(shape: tuple[int, ...], dtype: DTypeLike = float) -> Array:
    """`np.empty`, in memory that an earlier batch may have used."""
    count = int(math.prod(shape))
    size = count * np.dtype(dtype).itemsize
    if not _LEAST_BYTES <= size <= _MOST_IDLE_BYTES // 2:
        return np.empty(shape, dtype)
    block = _borrow(1 << (size - 1).bit_length())
    # Made through a memoryview, `lent` is the base of all its views, and so outlives them.
    lent: Array = np.frombuffer(block.data, dtype, count)
    weakref.finalize(lent, _give_back, block)
    return lent.reshape(shape)


def cast(values: Array, dtype: DTypeLike = float) -> Array:
    array = empty(values.shape, dtype)
    array[...] = values
    return array


def take(values: Array, places: Array) -> Array:
    """Along the last axis."""
    out = empty(values.shape[:-1] + places.shape, values.dtype)
    return values.take(places, axis=-1, out=out, mode="wrap")  # "raise" would copy `out`


def _borrow(size: int) -> Array:
    for key, block in reversed(_idle.copy().items()):
        if len(block) == size and _idle.pop(key, None) is not None:
            return block
    return np.empty(size, dtype=np.uint8)


def _give_back(block: Array) -> None:
    _idle[id(block)], kept = block, 0
    for key, each in reversed(_idle.copy().items()):
        kept += len(each)
        if kept > _MOST_IDLE_BYTES:
            _idle.pop(key, None)
