"""Many segments at once give what each gives alone. The pinned draws tie that to the release."""

from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tidyresample.arrays.codes import factorize, factorize_within
from tidyresample.plans.balancing import GroupTotals, label_groups, label_rows
from tidyresample.plans.partitions import fold_sizes, holdout_sizes
from tidyresample.plans.strata import Cells, read_levels
from tidyresample.plans.streams import Stream, Streams

LENGTHS = np.array([40, 31, 9000, 75, 600, 30])
OFFSETS = np.append(0, LENGTHS.cumsum())
SPANS = [slice(*span) for span in pairwise(OFFSETS)]
STREAMS = Stream().children((str(i),) for i in range(len(LENGTHS)))
SEGMENTS, DRAWS = np.array([4, 0, 1, 2, 3, 3, 5]), np.array([0, 0, 2, 1, 0, 1, 0])
STRATA = [(), ("classes",), ("mixed",), ("classes", "mixed")]


@cache
def column(name):
    rng = np.random.default_rng(1)
    if name == "classes":
        counts = zip([2, 5, 1, 9, 3, 1], LENGTHS, strict=True)
        return np.concatenate([rng.integers(0, k, n) ** 2 // 3 for k, n in counts]) * 1.0
    if name == "groups":
        counts = zip([14, 20, 700, 30, 150, 13], LENGTHS, strict=True)
        return np.concatenate([np.maximum(np.arange(n) % k, n % 3) + 900 * k for k, n in counts])
    tied = np.where(rng.random(600) < 0.7, 0, rng.normal(size=600))
    gappy = np.where(rng.random(75) < 0.2, np.nan, rng.integers(0, 3, 75))
    rare = (rng.random(9000) < 0.02) * rng.integers(1, 4, 9000)
    return np.concatenate([rng.normal(size=40), np.full(31, np.nan), rare, gappy, tied, [1] * 30])


def levels(name, rows=None, breaks=None, pool=Fraction(0)):
    values = column(name) if rows is None else column(name)[rows]
    offsets = OFFSETS if rows is None else np.array([0, len(values)])
    return read_levels(values, np.isnan(values), "number", breaks, pool, offsets)


def alone(label, data_of, sizes_of):
    return np.concatenate(
        [
            label(data_of(SPANS[i]), sizes_of(i), Streams.of(STREAMS[i]), np.array([0]), draw)
            for i, draw in zip(SEGMENTS, DRAWS[:, None], strict=True)
        ]
    )


def test_children_are_the_streams_that_child_gives():
    labels = [("a",), ("a", "é'"), ()]
    streams = Stream(b"key").children(labels)
    assert [streams[i] for i in range(len(streams))] == [Stream(b"key").child(*x) for x in labels]
    (bits,) = streams.open(np.array([1]), np.array([7]))
    assert_array_equal(bits.words(3), streams[1].child(7).open().words(3))


@pytest.mark.parametrize("values", [column("classes"), np.arange(OFFSETS[-1])[::-1]])
def test_each_segment_has_its_own_sorted_codes(values):
    codes = factorize_within(factorize(values), OFFSETS)
    for i, rows in enumerate(SPANS):
        _, of_row, sizes = np.unique(values[rows], return_inverse=True, return_counts=True)
        assert_array_equal(codes.segment(i).of_row, of_row)
        assert_array_equal(codes.segment(i).sizes, sizes)
        assert_array_equal(codes.of_row[rows], of_row + codes.starts[i])


@pytest.mark.parametrize("name", ["classes", "mixed"])
@pytest.mark.parametrize("options", [{}, {"breaks": 3}, {"pool": Fraction(1, 4)}])
def test_each_segment_is_read_as_if_alone(name, options):
    together = levels(name, **options)
    for i, rows in enumerate(SPANS):
        alone, own = levels(name, rows, **options), together.codes.segment(i)
        for trait in ("binned", "missing", "pooled"):
            assert getattr(together, trait)[i] == getattr(alone, trait)[0]
        assert_array_equal(own.of_row, alone.codes.of_row)
        assert_array_equal(own.sizes, np.bincount(alone.codes.of_row))


def cells_of(names, rows=None):
    bounds = OFFSETS if rows is None else rows.stop - rows.start
    return Cells.crossing(bounds, [levels(name, rows).codes for name in names])


@pytest.mark.parametrize("names", STRATA)
def test_each_segment_has_the_cells_it_has_alone(names):
    together = cells_of(names)
    for i, rows in enumerate(SPANS):
        own, expected = together.segment(i), cells_of(names, rows)
        for field in ("n", "sizes", "starts", "levels", "slot_of_row"):
            assert_array_equal(getattr(own, field), getattr(expected, field))


@pytest.mark.parametrize("names", STRATA)
@pytest.mark.parametrize(
    "sizes",
    [
        fold_sizes(LENGTHS, 5),
        fold_sizes(LENGTHS, 30),
        holdout_sizes(LENGTHS, [Fraction(1, 2)]),
        holdout_sizes(LENGTHS, [Fraction(3, 5), Fraction(1, 5)]),
    ],
)
def test_rows_get_the_labels_they_get_alone(names, sizes):
    labels = label_rows(cells_of(names), sizes, STREAMS, SEGMENTS, DRAWS)
    assert labels.dtype == np.uint8
    expected = alone(label_rows, lambda rows: cells_of(names, rows), lambda i: sizes[[i]])
    assert_array_equal(labels, expected)
    each = np.split(labels, LENGTHS[SEGMENTS].cumsum()[:-1])
    assert_array_equal([np.bincount(own) for own in each], sizes[SEGMENTS])


def test_many_draws_span_several_batches():
    cells, sizes, draws = cells_of(["mixed"]), fold_sizes(LENGTHS, 3), np.arange(20)
    labels = label_rows(cells, sizes, STREAMS, np.full(20, 2), draws).reshape(20, -1)
    expected = [label_rows(cells, sizes, STREAMS, np.array([2]), draw) for draw in draws[:, None]]
    assert_array_equal(labels, expected)


@pytest.mark.parametrize(
    ("names", "shares", "by_count"),
    [
        ((), [1] * 4, False),
        ((), [1] * 4, True),
        ((), [1] * 11, False),
        (("classes", "mixed"), [6, 3, 1], False),
        pytest.param((), [6, 3, 1], False, marks=pytest.mark.slow),
        pytest.param(("classes", "mixed"), [1] * 4, False, marks=pytest.mark.slow),
        pytest.param(("classes", "mixed"), [1] * 4, True, marks=pytest.mark.slow),
        pytest.param(("classes", "mixed"), [1] * 11, False, marks=pytest.mark.slow),
    ],
)
def test_groups_get_the_labels_they_get_alone(names, shares, by_count):
    def totals(rows=None):
        groups = column("groups") if rows is None else column("groups")[rows]
        offsets = OFFSETS if rows is None else np.array([0, len(groups)])
        strata = [levels(name, rows).codes for name in names]
        codes = factorize_within(factorize(groups), offsets)
        return GroupTotals.of(codes, strata, offsets, by_count=by_count)

    labels = label_groups(totals(), np.array(shares), STREAMS, SEGMENTS, DRAWS)
    assert_array_equal(labels, alone(label_groups, totals, lambda _: np.array(shares)))
    for i, own in zip(SEGMENTS, np.split(labels, LENGTHS[SEGMENTS].cumsum()[:-1]), strict=True):
        groups = column("groups")[SPANS[i]]
        assert len(set(zip(groups, own, strict=True))) == len(set(groups))
        assert set(own) == set(range(len(shares)))


def test_no_pairs_give_no_labels():
    none = np.arange(0)
    totals = GroupTotals.of(factorize_within(factorize(column("groups")), OFFSETS), [], OFFSETS)
    assert not len(label_rows(cells_of([]), fold_sizes(LENGTHS, 2), STREAMS, none, none))
    assert not len(label_groups(totals, np.array([1, 1]), STREAMS, none, none))


def test_sizes_are_exact_where_products_pass_64_bits():
    share = 1 - Fraction(1, 10**30)
    assert holdout_sizes(np.array([10, 10**12]), [share]).tolist() == [[9, 1], [10**12 - 1, 1]]
    assert fold_sizes(np.array([7, 3]), 3).tolist() == [[3, 2, 2], [1, 1, 1]]
