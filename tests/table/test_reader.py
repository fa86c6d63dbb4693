"""Reading ahead, in bulk and on a thread, gives the rows that each split gives alone."""

import multiprocessing
import sys

import numpy as np
import pytest

import tidyresample as tr
from tests import catalogue
from tests.support import numbered, quiet, sides
from tidyresample.arrays.rows import positions
from tidyresample.core import reader
from tidyresample.table.resamples import splits_of


@pytest.mark.parametrize("name", catalogue.WITH_BY)
def test_bulk_answers_are_those_of_single_splits(make, name):
    with quiet():
        splits = splits_of(catalogue.WITH_BY[name](make(catalogue.columns()), by="shop"))
    layout, numbers = (
        splits.layout,
        np.random.default_rng(1).integers(0, len(splits), 2 * len(splits)),
    )
    for part in layout.design.parts:
        alone = [positions(layout.rows(number, part)).tolist() for number in numbers.tolist()]
        assert [rows.tolist() for rows in layout.bulk(numbers, part)] == alone
        assert layout.plan.sizes(numbers, part).tolist() == list(map(len, alone))
    if not layout.design.permutes:
        pairs = [(row, place) for place, rows in enumerate(alone) for row in rows]
        assert sorted(zip(*splits[numbers].assessed(), strict=True)) == sorted(pairs)


@pytest.mark.parametrize("splitter", [tr.bootstraps, tr.mc_cv])
@pytest.mark.parametrize(("n", "times"), [(30, 70), (300, 30), (3000, 5)])
def test_frames_read_in_order_are_those_read_backwards(make, splitter, n, times, monkeypatch):
    """With these limits, the splits take several draws, and a draw several gathers."""
    monkeypatch.setattr(reader, "_POSITIONS_AT_ONCE", 2**12)
    monkeypatch.setattr(reader, "_CELLS_AT_ONCE", 2**10)
    monkeypatch.setattr(reader, "_MOST_SPLITS", 32)
    rs = splitter(numbered(make, n), times=times, seed=1)
    backwards = sides(rs[::-1])[::-1]
    for _ in range(2):  # the second pass finds the last gather's pieces taken
        assert [tuple(frame["row"].to_list() for frame in split) for split in rs] == backwards


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_wait_for_its_parents_thread(make):
    rs = tr.bootstraps(numbered(make, 200_000), 6, seed=1)
    expected = sides(rs[5:1:-1])[::-1]
    sides(rs[:2])
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=lambda: sys.exit(sides(rs[2:]) != expected), daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0
