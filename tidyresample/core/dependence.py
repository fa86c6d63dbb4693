"""How rows depend on each other, which decides how an analysis set can be split again.

Each kind makes splits of one segment, finds the leak in other splits, and saves itself. Groups and
the copies of a row reach every kind as `SegmentData.groups`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Any, ClassVar, Self

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes
from tidyresample.arrays.rows import Positions, Rows, inverse, lengths_of, positions, segment_of
from tidyresample.core.design import FOLDS, FORECASTS, HOLDOUTS, Design
from tidyresample.core.segment_data import KeyColumns, SegmentData
from tidyresample.core.times import stops_before, times_of
from tidyresample.plans.base import Plan
from tidyresample.plans.bootstraps import BlockMethod
from tidyresample.plans.calendar import Duration
from tidyresample.plans.partitions import Labeller, Partitions, fold_sizes, holdout_sizes
from tidyresample.plans.timeline import Offset, about
from tidyresample.plans.windows import Windows, cut_between_times

_LEAST_ASSESSED = 3


class CannotSplit(ValueError):
    """The rows are too few. The caller adds what they were wanted for."""


@dataclass(frozen=True)
class Dependence:
    """Rows are independent, apart from their groups."""

    kind: ClassVar[str] = "groups"
    strictness: ClassVar[int] = 0  # splits that mix kinds follow the strictest

    def groups(self, data: SegmentData) -> Codes | None:
        """The rows that it keeps together, if no column names them."""
        return None

    def folds(self, data: SegmentData, v: int, partition: bool) -> tuple[Design, Plan]:
        """`v` splits, or fewer if it must be. With `partition`, every row is assessed once."""
        v = min(v, _require_units(data))
        label = _labeller(data, fold_sizes(data.sizes, v))
        return FOLDS, Partitions(label, data.offsets, 1, v)

    def holdout(self, data: SegmentData, share: Fraction) -> tuple[Design, Plan]:
        """One split, which analyses about that share of the rows."""
        _require_units(data)
        n = data.source.n
        n_fitted = int(np.clip(holdout_sizes(n, [share])[0], 1, n - 1))
        # The labeller puts each row, or each whole group, in part 0 (fitted) or 1 (assessed).
        label = _labeller(data, np.array([[n_fitted, n - n_fitted]]))
        return HOLDOUTS, Partitions(label, data.offsets, 1, 1, first_label=1)

    def leak(self, data: SegmentData, fitted: Rows, held: Rows) -> str:
        """How a split of these rows of `data.source` ignores the dependence, or else ""."""
        return ""

    def describe(self, keys: KeyColumns) -> list[str]:
        """Lines for the heading of a printed table."""
        return []

    def __or__(self, other: "Dependence") -> "Dependence":
        """What is safe for the splits of both: the stricter kind, or the longer of each length."""
        if type(other) is not type(self):
            return max(self, other, key=lambda each: each.strictness)
        longest = {
            name: max(value, getattr(other, name), key=_size) for name, value in vars(self).items()
        }
        return replace(self, **longest)

    def saved(self) -> dict[str, Any]:
        """Its kind and fields, for JSON. A duration is a list of one text, unlike other text."""
        saved: dict[str, Any] = {"kind": self.kind}
        for name, value in vars(self).items():
            saved[name] = [str(value)] if isinstance(value, Duration) else value
        return saved

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> Self:
        """Read back what `saved` gave. A field that an older release lacked has its default."""
        values: dict[str, Any] = {}
        for field in fields(cls):
            value = saved.get(field.name, field.default)
            is_duration = isinstance(value, list)
            values[field.name] = Duration.parse(field.name, value[0]) if is_duration else value
        return cls(**values)


@dataclass(frozen=True)
class Serial(Dependence):
    """Rows are a sequence in time, so a model is assessed on later ones, after the same gap."""

    gap: Duration | None = None  # between the parts, if it was given as a duration
    lead: Offset = 0  # the least distance from an origin to an assessed time
    absent_times: int = 0  # times between the parts that are not in the data
    counts_holes: bool = False  # times that have no rows count towards a horizon

    kind = "serial"
    strictness = 2

    def folds(self, data: SegmentData, v: int, partition: bool) -> tuple[Design, Plan]:
        """The last `v` stretches, each from the rows before it. A partition ignores their order."""
        if partition:
            return self._partition(data, v)
        n_times = len(data.time_bounds) - 1
        stops, gap = self._analysis_stops(data)
        # Scores such as R² are undefined on a row or two, so short series get fewer stretches.
        least_length = math.ceil(_LEAST_ASSESSED * n_times / data.source.n)
        most_folds = (n_times - gap) // least_length - 1
        v = max(min(v, most_folds), 1)
        length = (n_times - gap) // (v + 1)
        starts = n_times - length * np.arange(v, 0, -1)
        edges = np.array([np.zeros_like(starts), stops[starts], starts, starts + length])
        return FORECASTS, Windows(data.time_bounds[edges])

    def holdout(self, data: SegmentData, share: Fraction) -> tuple[Design, Plan]:
        """One split, which analyses about that share of the rows, less the gap before the rest."""
        stops, gap = self._analysis_stops(data)
        (cut,) = cut_between_times(data.time_bounds, [share])
        cut = max(cut, gap + 1)  # so that a time is left to analyse
        return FORECASTS, one_window(data, stops[cut], cut)

    def leak(self, data: SegmentData, fitted: Rows, held: Rows) -> str:
        """A warning unless every held row is later than every fitted one."""
        place_in_time = inverse(positions(data.segments.order))  # of each row of the source
        times = times_of(data).keys[place_in_time]
        if (times[held] > times[fitted].max()).all():
            return ""
        return (
            "The inner splits ignore the time order of the outer splits, so tuning will see the "
            "future. Use a time splitter with the same `index` for `inside` or `cv`."
        )

    def _partition(self, data: SegmentData, v: int) -> tuple[Design, Plan]:
        """Folds that are stretches of time, each of which is fitted on all the others."""
        n_times = require_times(data, 0)
        v = min(v, n_times)
        fold_of_time = segment_of(fold_sizes(n_times, v))
        fold_of_row = fold_of_time.repeat(lengths_of(data.time_bounds))
        return replace(FOLDS, ordered=True), Partitions.given(fold_of_row[None], data.offsets, v)

    def _analysis_stops(self, data: SegmentData) -> tuple[Positions, int]:
        """For each distinct time, how many times may be analysed if assessment starts there.

        Also the number of times in the gap that follows the very first one.
        """
        stops = np.arange(len(data.time_bounds) - 1)
        # Leave out as many times as the outer split did between its two sets (`skipped_times`),
        # unless a duration alone gives the gap.
        if self.gap is None or self.counts_holes:
            stops -= data.skipped_times
        # Analysed times must also lie more than `gap`, and at least `lead`, before the start.
        if self.gap is not None:
            stops = np.minimum(stops, stops_before(data, self.gap, "right"))
        if self.lead:
            stops = np.minimum(stops, stops_before(data, self.lead, "left"))
        with_nothing_to_analyse = int(np.count_nonzero(stops <= 0))
        # A gap that is longer than the data shows in how far below 0 the first stop lies.
        gap = max(with_nothing_to_analyse - 1, -int(stops[0]))
        require_times(data, gap)
        return stops, gap


@dataclass(frozen=True)
class SerialBlocks(Serial):
    """A sequence that is drawn in blocks of neighbouring times, in any order."""

    length: int = 0  # 0 if it is not known
    method: BlockMethod = "stationary"

    kind = "blocks"
    strictness = 1

    def leak(self, data: SegmentData, fitted: Rows, held: Rows) -> str:
        """No warning, as blocks are drawn without regard to which comes first."""
        return ""


def one_window(data: SegmentData, stop: int, start: int) -> Windows:
    """The split that analyses the distinct times before `stop`, and assesses those from `start`."""
    edges = data.time_bounds[[0, stop, start, -1]]
    return Windows(edges[:, None])


def require_times(data: SegmentData, gap: int) -> int:
    """The number of times, which must leave one on each side of the gap."""
    count = len(data.time_bounds) - 1
    if count < gap + 2:
        raise CannotSplit(
            f"An analysis set of {checks.counted(count, 'time')} is too short to split again with "
            f"a gap of {gap:,}. Make the analysis windows longer"
        )
    return count


def _require_units(data: SegmentData) -> int:
    """The number of groups, or else of rows, which must be two or more."""
    count = data.source.n if data.groups is None else len(data.groups.sizes)
    if count < 2:
        unit = "group" if data.keys.group else "distinct row"
        raise CannotSplit(
            f"An analysis set of one {unit} cannot be split again. Use splits that analyse more"
        )
    return count


def _labeller(data: SegmentData, sizes: Positions) -> Labeller:
    """Labels for parts of these sizes, which are exact for rows and approximate for groups."""
    if data.groups is None:
        return data.row_labeller(sizes)
    (shares,) = sizes
    are_equal = np.ptp(shares) <= 1  # but for a remainder
    return data.group_labeller(np.ones_like(shares) if are_equal else shares)


def _size(value: Any) -> Any:
    """What to compare a field by. No length at all is the shortest."""
    return about(value) if isinstance(value, Duration) else value or 0
