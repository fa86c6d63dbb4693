"""Splits of an analysis set that follow its table's design.

Groups stay whole and the copies of a row stay together. The scheme's `Dependence` does the rest.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import islice

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes, factorize
from tidyresample.arrays.rows import (
    Array,
    Positions,
    Rows,
    RowSets,
    inverse,
    positions,
    take_rows,
    unique,
)
from tidyresample.core.dependence import CannotSplit, Dependence, Serial
from tidyresample.core.design import Design
from tidyresample.core.labels import Named
from tidyresample.core.layout import Layout, Scheme
from tidyresample.core.reader import Reader
from tidyresample.core.segment_data import KeyColumns, SegmentData
from tidyresample.core.segments import Segments
from tidyresample.core.selection import OneSplit, Selection, inside_of
from tidyresample.frames import wrap
from tidyresample.frames.adapter import Names
from tidyresample.frames.columns import Times
from tidyresample.keywords import explains_keywords
from tidyresample.plans.base import Plan
from tidyresample.plans.derived import Listed
from tidyresample.splitters.clusters import neighbourhoods
from tidyresample.table.initial import InitialSplit
from tidyresample.table.resamples import FrameT, Split

_INNER_CLUSTERS = 10
_SPLITS_INSPECTED = 5


@explains_keywords
def internal_calibration_split(split: Split[FrameT], prop: float = 0.75) -> InitialSplit[FrameT]:
    """Divide a split's analysis set again, into rows to fit on and rows to calibrate or stop on.

    The new split follows the table's design. It keeps strata in proportion, and keeps groups and
    the copies of a bootstrapped row together. On time splits it holds out the latest rows, after
    the same gap or purge. It is the same on every call, and its positions refer to
    `split.analysis()`. The assessment set of `split` has no part in it.

    Parameters
    ----------
    split : Split
        One split of a table, or an initial split.
    prop : float
        The share of the analysis rows to fit on. With groups or times it is approximate.

    Returns
    -------
    InitialSplit
        `fitted, calibration = result` gives its two frames.

    See Also
    --------
    nested_cv : A whole table of splits inside each analysis set.

    Examples
    --------
    >>> split = tr.group_vfold_cv(cars, "maker", seed=1)[0]
    >>> fitted, calibration = tr.internal_calibration_split(split, prop=2 / 3)
    >>> fitted["maker"].nunique(), calibration["maker"].nunique()
    (2, 1)
    """
    if not isinstance(split, Split):
        raise TypeError(
            f"`split` must be one split, not {type(split).__name__}. Pick one, as in `rs[0]`, or "
            "use `rs.map(tr.internal_calibration_split)`."
        )
    analysis = AnalysisSet(inside_of(split), whole_frame=True, seed=split.seed)
    holdout = analysis.holdout(checks.proportion("prop", prop))
    return InitialSplit(holdout.split(0))


@dataclass(eq=False)
class AnalysisSet:
    """A split's analysis rows, as data to split again."""

    split: OneSplit
    whole_frame: bool = False  # inner splits have all the columns, and not only the keys
    seed: int | None = None  # in place of the split's own, as an initial split has its table's

    @cached_property
    def rows(self) -> Positions:
        """Positions in the data."""
        return self.split.rows("analysis")

    @cached_property
    def originals(self) -> Array:
        """A number for each row, which copies share, and which rises with time."""
        known = self.split.layout.originals  # set if the data is itself an outer analysis set
        return self.split.own_rows("analysis") if known is None else known[self.rows]

    @cached_property
    def copies(self) -> Codes | None:
        """A code for each row, which the copies of a row share, or None if no row repeats."""
        if (np.diff(self.originals) > 0).all():
            return None
        codes = factorize(self.originals)
        return codes if len(codes.sizes) < len(self.rows) else None

    @property
    def is_independent(self) -> bool:
        """Whether ordinary folds would not leak."""
        keys = self.split.layout.keys
        dependence = self.split.layout.scheme.dependence
        return dependence == Dependence() and not (keys.group or keys.clusters or self.copies)

    @cached_property
    def skipped_times(self) -> int:
        """The length of a forecast's gap: the distinct times between its two sets, or else 0.

        Inner splits leave the same gap. It includes `absent_times`, whose rows were removed from
        the data. The apparent split, which fits on all rows, takes its segment's first split's gap.
        """
        split = self.split
        layout = split.layout
        serial = layout.scheme.dependence
        if not (layout.design.forecasts and isinstance(serial, Serial)):
            return 0
        if not layout.counts[split.segment]:  # rows that no split was made of
            return serial.absent_times
        is_apparent = split.alone().own_numbers()[0] < 0
        number = layout.plan.starts[split.segment] if is_apparent else split.number
        _, last_analysed, first_assessed, _ = layout.plan.ends(np.array([number]))[:, 0].tolist()
        gap_and_ends = take_rows(layout.segments.order, slice(last_analysed, first_assessed + 1))
        n_in_gap = self.count_times(positions(gap_and_ends)) - 2  # less the time at each end
        return n_in_gap + serial.absent_times

    def count_times(self, rows: Positions) -> int:
        """How many distinct times these rows of the data have. Without an index, a row is one."""
        source = self.split.source
        layout = self.split.layout
        times = rows
        if layout.keys.index:
            # Read only these rows' times, through a frame of one column.
            column = source.series(layout.keys.index[0], rows)
            times = wrap(source.build({"t": column})).times("t").keys
        elif layout.originals is not None:
            times = layout.originals[rows]
        return len(unique(times))

    @property
    def inherited(self) -> tuple[Hashable, ...]:
        """The columns that identify its rows."""
        override = self.split.layout.scheme.override
        return self.split.layout.keys.identifying + (override.columns if override else ())

    def folds(
        self, v: int, strata: Names = None, argument: str = "", partition: bool = False
    ) -> Selection:
        """Inner folds, from `Dependence.folds`. An error names the `argument` they are for."""
        dependence = self.split.layout.scheme.dependence
        return self._table(partial(dependence.folds, v=v, partition=partition), strata, argument)

    def holdout(self, share: Fraction, strata: Names = None, argument: str = "") -> Selection:
        """One inner split, from `Dependence.holdout`."""
        dependence = self.split.layout.scheme.dependence
        return self._table(partial(dependence.holdout, share=share), strata, argument)

    def groups(self) -> Array | None:
        """A code for each row, equal for the rows that must stay together."""
        return _group_of_row(self._data(None))

    def leak(self, sides: Iterable[tuple[Rows, Rows]]) -> str:
        """A warning if inner splits undo what the table was made for, and otherwise "".

        `sides` gives each inner split's fitted and held rows, as places in this analysis set.
        """
        layout = self.split.layout
        inspected = list(islice(sides, _SPLITS_INSPECTED))
        data = self._read(replace(layout.keys, by=(), strata=()))

        def are_divided(units: Array) -> bool:
            return any(np.isin(units[held], units[fitted]).any() for fitted, held in inspected)

        groups = _group_of_row(data)
        if groups is not None and are_divided(groups):
            return (
                f"The inner splits divide groups of {checks.listing(layout.keys.group)}, which the "
                "outer splits keep whole, so tuning will leak. Use a grouped splitter for "
                "`inside` or `cv`."
            )
        for fitted, held in inspected:
            if leak := layout.scheme.dependence.leak(data, fitted, held):
                return leak
        if self.copies and are_divided(self.copies.of_row):
            return (
                "The inner splits put copies of a row on both sides, so tuning will reward "
                "memorising. Leave `cv` at its default, or use `nested_cv`."
            )
        return ""

    def _data(self, strata: Names) -> SegmentData:
        """The rows for a planner. With no `group`, blocks, clusters or copies are the groups."""
        layout = self.split.layout
        layout.design.require_assessment()
        keys = replace(layout.keys, by=(), inherited=self.inherited)
        if strata is not None:
            keys = replace(keys.handed_down(), strata=self.split.source.names("strata", strata))
        if layout.design.ordered and keys.group:
            raise ValueError(
                "These splits follow both groups and time, and no inner splits do both. Choose "
                "them yourself, with `nested_cv`."
            )
        data = self._read(keys)
        data.skipped_times = self.skipped_times  # inner forecasts leave the outer split's gap
        if keys.clusters and not keys.group:
            blocks = layout.scheme.dependence.groups(data)
            data.groups = blocks or factorize(neighbourhoods(data, _INNER_CLUSTERS))
        elif not keys.group and self.copies:
            data.groups = Codes(self.copies.of_row[data.segments.order], self.copies.sizes)
        return data

    def _read(self, keys: KeyColumns) -> SegmentData:
        """The key columns of the analysis rows, as one segment with a random stream of its own."""
        split = self.split
        outer = split.source
        if self.whole_frame:
            source = split.reader.part_source(split.number, "analysis")
        else:
            names = keys.strata + keys.group + keys.index + keys.label_end + keys.clusters
            columns = {name: outer.series(name, self.rows) for name in names}
            # With no key columns, the frame still needs one column to have a length.
            source = wrap(outer.build(columns or {"row": self.rows}))
        seed = split.seed if self.seed is None else self.seed
        segments = Segments.read(source, (), split.stream.child("inner splits", seed))
        # Without an index, a row's original position stands for its time.
        times = Times(self.originals) if split.layout.design.ordered and not keys.index else None
        return SegmentData.read(source, keys, segments, times)

    def _table(
        self, planner: Callable[[SegmentData], tuple[Design, Plan]], strata: Names, argument: str
    ) -> Selection:
        """The inner splits that `planner` makes. If the rows are too few, name `argument`."""
        data = self._data(strata)
        try:
            design, plan = planner(data)
        except CannotSplit as error:
            alternative = f", or do without `{argument}`" if argument else ""
            raise ValueError(f"{error}{alternative}.") from None
        dependence = self.split.layout.scheme.dependence
        if isinstance(dependence, Serial):  # only its distances apply to the inner splits
            dependence = Serial(dependence.gap, dependence.lead)
        scheme = Scheme("Inner splits", design, None, "Inner", has_folds=design.partitions)
        layout = Layout.of(data, replace(scheme, dependence=dependence), plan)
        return Selection.of(data.source, replace(layout, originals=self.originals))


def _group_of_row(data: SegmentData) -> Array | None:
    """The groups' codes in the order of the source's rows, and not of their times."""
    if data.groups is None:
        return None
    return np.asarray(data.groups.of_row[inverse(positions(data.segments.order))])


class PartOfAnalysis(AnalysisSet):
    """The rows at some places in an analysis set. They keep its design, its seed and its gap."""

    def __init__(self, whole: AnalysisSet, places: Positions) -> None:
        self.whole = whole
        self.places = places
        self.rows = whole.rows[places]

    @cached_property
    def skipped_times(self) -> int:
        """The times in the gap before the assessment set, which are those of the whole set."""
        return self.whole.skipped_times

    @cached_property
    def split(self) -> OneSplit:  # type: ignore[override]
        """A split with the id of the whole one, which analyses only these rows."""
        whole = self.whole.split
        layout = whole.layout
        rows = positions(layout.plan.rows(whole.number, "analysis"))[self.places]
        # Its own segment has this one split, and the others have none.
        starts = (np.arange(len(layout.plan.starts)) > whole.segment).astype(np.intp)
        plan = Listed(RowSets.of([rows]), RowSets.of([rows[:0]]), starts)
        labels = Named([whole.id], whole.alone().own_numbers())
        reader = Reader(whole.source, replace(layout, plan=plan, labels=labels))
        return OneSplit(reader, 0, {}, whole.nesting)
