"""Work arrays whose memory is used again once nothing refers to them.

Getting fresh memory from the system for each batch takes longer than the arithmetic.
"""

import math
import weakref

import numpy as np
from numpy.typing import DTypeLike

from tidyresample.arrays.rows import Array

_LEAST_BYTES = 2**17  # the system's allocator reuses smaller blocks by itself
_MOST_BYTES = 2**26

# Each array that was lent, and its block, oldest first. Threads share it, so each access is one
# call, and the thread that pops a loan owns its block.
_loans: dict[int, tuple[weakref.ref[Array], Array]] = {}


def empty(shape: tuple[int, ...], dtype: DTypeLike = float) -> Array:
    """`np.empty`, in memory that an earlier batch may have used."""
    count = int(math.prod(shape))
    size = count * np.dtype(dtype).itemsize
    if not _LEAST_BYTES <= size <= _MOST_BYTES // 2:
        return np.empty(shape, dtype)
    next_power_of_two = 1 << (size - 1).bit_length()
    block = _free_block(next_power_of_two)
    # Made through a memoryview, `lent` is the base of all its views, and so outlives them.
    lent: Array = np.frombuffer(block.data, dtype, count)
    reference = weakref.ref(lent)
    _loans[id(reference)] = reference, block
    return lent.reshape(shape)


def cast(values: Array, dtype: DTypeLike = float) -> Array:
    """`values.astype(dtype)`, in a work array."""
    array = empty(values.shape, dtype)
    array[...] = values
    return array


def take(values: Array, places: Array) -> Array:
    """`values[..., places]`, in a work array."""
    out = empty(values.shape[:-1] + places.shape, values.dtype)
    return values.take(places, axis=-1, out=out, mode="wrap")  # "raise" would copy `out`


def _free_block(size: int) -> Array:
    """The latest block of this size that is no longer in use, or else a new one."""
    loans = list(reversed(_loans.copy().items()))
    for key, (lent, block) in loans:
        # `lent` is a weak reference, so None means that the array and its views are gone.
        if len(block) == size and lent() is None and _loans.pop(key, None) is not None:
            return block
    # Make room for the new block by forgetting the oldest ones.
    total = size
    for key, (_, block) in loans:
        total += len(block)
        if total > _MOST_BYTES:
            _loans.pop(key, None)
    return np.empty(size, dtype=np.uint8)
