"""Flipping the signs of differences, for one-sample and paired tests."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from tidyresample import checks
from tidyresample.frames import open_table, wrap
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.interface.resamples import Resamples
from tidyresample.plans.arrays import Array, Rows
from tidyresample.plans.base import Part, Plan
from tidyresample.plans.shuffles import SignFlips
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Seed
from tidyresample.splitters.build import build
from tidyresample.splitters.permutations import plan_each
from tidyresample.splitters.segment_data import SegmentData
from tidyresample.table.design import PERMUTATIONS
from tidyresample.table.layout import Segment
from tidyresample.table.scheme import Scheme
from tidyresample.table.split import FrameT


def sign_flips(
    data: FrameT,
    columns: Names,
    times: int = 25,
    group: Names = None,
    *,
    apparent: bool = False,
    by: Names = None,
    skip_small: bool = False,
    row_id: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """Flip signs at random, to test whether differences are symmetric about 0.

    This is the one-sample and paired permutation test. Put each pair's difference in a column,
    and give the table to `p_value`. Every split analyses all rows, and there is no assessment set.

    Parameters
    ----------
    columns : name or list of names
        Numeric columns. A row has the same sign in all of them.
    times : int
        The number of splits. With n of at most 12 rows or groups, no pattern of signs repeats
        until all have been used, so `times=2**n - 1` gives the exact test.
    group : name or list of names, optional
        Give all rows of a group the same sign.
    apparent, by, skip_small, row_id, seed
        As in `bootstraps`.

    Examples
    --------
    >>> flips = tr.sign_flips(cars.assign(gain=cars["mpg"] - 25), "gain", times=255, seed=1)
    >>> tr.p_value(flips, tr.stats.mean("gain")).round(3)
             term  estimate  p_value    n
    0  mean(gain)      6.25    0.062  255
    """
    source = open_table(data)
    names = source.names("columns", columns)
    if not names or not set(names) <= set(source.columns):
        raise ValueError(
            f"`columns` must name the columns to flip, and no index level, not {columns!r}."
        )
    for name in names:
        _require_signed(source, name)
    scheme = Scheme(
        f"Sign flips of {', '.join(map(str, names))}",
        PERMUTATIONS,
        partial(_plan, names, checks.integer("times", times)),
        "Flip",
        apparent=checks.flag("apparent", apparent),
        override=_Flipped(names),
    )
    return build(data, scheme, seed, group=group, by=by, skip_small=skip_small, row_id=row_id)


def _plan(names: tuple[Hashable, ...], times: int, data: SegmentData) -> Plan:
    if keys := [name for name in names if name in data.keys.identifying]:
        raise ValueError(
            f"`columns` names {keys[0]!r}, which `group` or `by` names too. Flip another column."
        )
    data.skip_lone_units()
    cells = Cells.crossing(data.offsets if data.groups is None else data.groups.starts)
    return plan_each(SignFlips, times, cells, data)


def _require_signed(source: FrameAdapter, name: Hashable) -> None:
    if source.column(name).kind != "number":
        raise TypeError(f"`columns` must hold numbers, but {name!r} does not. Convert it.")
    negated = _times(source, name, slice(0, source.n), np.full(source.n, -1, dtype=np.int8))
    negated = wrap(source.build({"values": negated})).floats("values")
    if not np.array_equal(negated, -source.floats(name), equal_nan=True):
        raise ValueError(
            f"The type of column {name!r} cannot hold its values' negatives. Convert it to floats."
        )


def _times(source: FrameAdapter, name: Hashable, rows: Rows, signs: Array) -> Any:
    return source.series(name, rows) * signs


@dataclass(frozen=True)
class _Flipped:
    columns: tuple[Hashable, ...]

    def values(self, source: FrameAdapter, segment: Segment, k: int, part: Part) -> list[Any]:
        plan = cast(SignFlips, segment.plan)
        if k == plan.count:  # the apparent split
            return []
        (signs,) = plan.draws(range(k, k + 1))
        return [_times(source, name, segment.rows, signs) for name in self.columns]
