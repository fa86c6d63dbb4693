"""Work arrays are reused, but never while anything refers to them, and only up to a limit."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import tidyresample as tr
from tidyresample.arrays import buffers

SHAPE = 300, 1000


def address(array):
    return array.__array_interface__["data"][0]


def test_memory_is_used_again_once_it_is_dropped():
    first = address(buffers.empty(SHAPE))
    in_the_way = np.empty(2**22, dtype=np.uint8)  # it would take memory that was really freed
    assert address(buffers.empty(SHAPE)) == first != address(in_the_way)


@pytest.mark.parametrize("keep", [lambda a: a[5:].T[::2], lambda a: pl.Series(a.ravel())])
def test_a_view_keeps_its_memory(keep):
    kept = keep(buffers.cast(np.ones(SHAPE)))
    buffers.cast(np.zeros(SHAPE))
    assert np.asarray(kept).all()


def test_threads_never_share_an_array():
    def holds(value):
        return (buffers.cast(np.full(SHAPE, value)) == value).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(holds, range(200)))


def test_idle_memory_is_limited():
    tracemalloc.start()
    arrays = [buffers.empty((2**21,)) for _ in range(12)]
    held = tracemalloc.get_traced_memory()[0]
    arrays.clear()
    idle = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert idle < 70e6 < held


def test_a_statistic_may_keep_the_arrays_that_it_is_given():
    seen = []

    def mean(x, axis):
        seen.append((x, x.copy()))
        return x.mean(axis)

    boots = tr.bootstraps(pl.DataFrame({"x": np.arange(3000.0)}), 1000, seed=1)
    tr.int_pctl(boots, tr.stats.vectorized(mean, "x"), n_jobs=1)
    assert sum(len(given) > 100 for given, _ in seen) > 1
    assert all((given == copy).all() for given, copy in seen)
