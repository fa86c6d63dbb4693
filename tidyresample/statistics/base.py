"""The interface of every statistic that runs on many replicates and segments at once.

A `Statistic` reads its columns once. It is then bound to each stack of segments in turn, and the
`BoundStatistic` gives its values for batches of draws, with no frame for each.

A *segment* is the rows that share their `by` keys, and a *stack* is some segments padded to one
length. A *unit* is what is drawn: a row, or a group of rows. A *term* is one number of the result.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from functools import cache, partial
from typing import Any, NamedTuple, Self, TypeAlias, cast

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import factorize
from tidyresample.arrays.rows import Array, Mask, Positions, RowSets
from tidyresample.core.layout import Layout
from tidyresample.core.segments import codes_of
from tidyresample.core.selection import OneSplit, SplitHandle, inside_of
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import key_text
from tidyresample.plans.base import PARTS, Part
from tidyresample.plans.bootstraps import Draws
from tidyresample.plans.shuffles import Rearrangements
from tidyresample.plans.stacks import Rearranged, Stack, StackedDraws, Units
from tidyresample.statistics.estimands import NUMBER

# The columns that identify rows, which a formula's `.` leaves out.
Keys: TypeAlias = tuple[Hashable, ...]


class Batch(NamedTuple):
    """Some replicates, in two forms. Each is drawn once, when a statistic first asks for it."""

    counts: Callable[[], Array]
    sets: Callable[[], RowSets]

    @classmethod
    def of(cls, draws: StackedDraws, split_numbers: range) -> Self:
        return cls(
            cache(partial(draws.counts, split_numbers)), cache(partial(draws.sets, split_numbers))
        )


class BoundStatistic(ABC):
    """A statistic of one stack of segments.

    Values are arrays of (estimate or standard error, split, segment, term), with NaN for none.
    """

    terms: Sequence[str | None]  # None is computed, but not reported
    estimand = NUMBER  # of every term
    batch_length: int  # how many splits to compute at once
    cells_worth_a_thread: int  # rows times splits

    @abstractmethod
    def whole(self, units: Units, std_errors: bool) -> Array:
        """The values with every row once."""

    @abstractmethod
    def of_rows(self, rows: Positions, groups: Array | None) -> Array:
        """The values for these rows of a stack of one segment, whose rows are in `groups`."""

    @abstractmethod
    def of_draws(self, draws: StackedDraws, std_errors: bool) -> Callable[[Batch], Array]:
        """A function that gives the values for any batch of these draws."""

    @abstractmethod
    def rearranged(self, columns: Set[Hashable], how: Rearranged, std_errors: bool) -> Array:
        """The values when these columns of the data are permuted or flipped."""

    def sample_sizes(self, units: Units) -> Array:
        """For each segment, a share's effective number of units, a quantile's rows, or else NaN."""
        return np.full(len(units.of_row), np.nan)

    def can_rearrange(self, columns: Set[Hashable], flips: bool) -> bool:
        """Whether `rearranged` serves for these columns, with no frame for each split."""
        return True

    def tested(self, columns: Set[Hashable], flips: bool) -> Mask | None:
        """The coefficients that such a rearrangement tests, or None if it is no regression."""
        return None

    def left_out(self, jackknife: StackedDraws) -> Array | None:
        """The estimates without each block, if a formula gives them with no pass over draws."""
        return None


Binder: TypeAlias = Callable[[Stack], BoundStatistic]


class Summand(NamedTuple):
    """The product of the columns `factors`, in the rows that have all of the columns `present`."""

    factors: tuple[Hashable, ...]
    present: tuple[Hashable, ...]


class ColumnSums(NamedTuple):
    """All that a statistic needs of some rows: these sums, for each value of `between`."""

    summands: tuple[Summand, ...]
    between: tuple[Hashable, ...] = ()
    weights: tuple[Hashable, ...] = ()  # columns that must not be negative or missing


class SummedColumns(NamedTuple):
    """How to read a frame whose rows hold a statistic's `ColumnSums` for parts of the data."""

    names: Mapping[Summand, Hashable]  # the column that holds each sum
    centres: Mapping[Hashable, float]  # what was taken off the data's columns, if not 0
    binary: Set[Hashable]  # the data's columns that hold only 0s and 1s


class Estimates(dict[str, list[Any]]):
    """A statistic's result. It keeps what the intervals and tests of a result column need."""

    tested: Mask | None = None
    estimand = NUMBER
    sample_size = np.nan


class Statistic(ABC):
    """A function of a split that intervals, tests and `collect` can run on many splits at once.

    The functions in `tr.stats` make them. Called with a split, one gives a dict of `term`,
    `estimate` and, if it has a formula, `std_error` for the analysis rows.

    See Also
    --------
    int_pctl : gives an interval for each of a statistic's terms
    p_value : tests them

    Examples
    --------
    >>> isinstance(tr.stats.median("mpg"), tr.Statistic)
    True
    """

    @property
    @abstractmethod
    def undefined_when(self) -> str:
        """The end of a sentence that says why there may be no value."""

    @property
    def stacks(self) -> bool:
        """Whether it has the same terms in every segment, and so can take several at once."""
        return True

    @property
    def needs_segment(self) -> bool:
        """Whether the terms' meaning is read from the whole segment, as a factor's baseline is."""
        return True

    def weighted_by(self, column: Hashable) -> "Statistic | None":
        """This statistic for replicate weights in `column`, or None if it needs each frame."""
        return None

    def for_tests(self) -> "Statistic":
        """This statistic, with the standard error that it has if there is no effect."""
        return self

    @property
    def sums(self) -> ColumnSums | None:
        """The column sums that it is a function of, if it is one."""
        return None

    def of_sums(self, summed: SummedColumns) -> "Statistic":
        """This statistic, for a frame of partial `sums` in place of the data."""
        raise TypeError(f"{self!r} is not a function of column sums.")

    @abstractmethod
    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable] | None:
        """The columns that it reads, or None if that may be any that a split's frame has."""

    @abstractmethod
    def bind(self, source: FrameAdapter, keys: Keys) -> Binder:
        """Read and check the columns, once for all the stacks of segments that it will be given."""

    def __call__(self, split: SplitHandle) -> dict[str, list[Any]]:
        """`term`, `estimate` and, if it has a formula, `std_error` for the analysis rows."""
        return self.on(split, "analysis")

    def on(self, split: SplitHandle, part: Part) -> dict[str, list[Any]]:
        """The statistic of either part of a split, "analysis" or "assessment".

        Returns
        -------
        dict of lists
            `term`, `estimate` and, if the statistic has a formula for it, `std_error`.
        """
        checks.one_of("part", part, PARTS)
        if not isinstance(split, SplitHandle):
            raise TypeError(
                f"A statistic takes a split, not {type(split).__name__}. Try "
                "`tr.apparent(data)[0]`."
            )
        return self.of_split(inside_of(split), part)

    def of_split(self, split: OneSplit, part: Part = "analysis") -> Estimates:
        layout = split.layout
        if part == "assessment":
            layout.design.require_assessment()
        weighted = for_weights(self, layout) if layout.design.reweights else None
        if weighted is not None:
            return _of_weights(weighted, split)
        return _of_part(self.for_tests() if layout.design.permutes else self, split, part)


def _of_part(statistic: Statistic, split: OneSplit, part: Part) -> Estimates:
    """The statistic of one part's rows, with the table's groups as its units."""
    layout = split.layout
    keys = layout.keys
    names = statistic.names(split.source, keys.identifying)
    columns = _columns_to_take(split.source, names and [*names, *keys.group])
    # Only the part's own frame has the columns that the scheme writes, such as shuffled ones.
    needs_frame = layout.scheme.override and (layout.design.keeps_rows or names is None)
    # A frame does not tell two copies of a group from one group.
    draws_groups = layout.design.replicates and not needs_frame and (keys.group or keys.index)

    if draws_groups or (statistic.needs_segment and not needs_frame):
        source = wrap(split.source.take(layout.segments.rows(split.segment), columns))
        rows = split.own_rows(part)
    else:
        source = wrap(split.reader.frame(split.number, part, columns))
        rows = np.arange(source.n)

    # Standard errors treat each group as one unit. Without groups, a unit is a row.
    groups = None
    if draws_groups:
        groups = cast(Draws, layout.plan.segment(split.segment)).unit_of_row
    elif keys.group and source.n:
        groups = codes_of([source.column(name) for name in keys.group]).of_row
    units = Units.rows((1, source.n))
    if groups is not None:
        units = Units(groups[None], int(groups.max()) + 1)

    bound = statistic.bind(source, keys.identifying)(Stack.of(slice(0, source.n), source.n))
    result = _as_estimates(bound, units, bound.of_rows(rows, groups))
    if layout.design.permutes:
        result.tested = bound.tested(rearranged_columns(layout), flips(layout))
    return result


def _of_weights(statistic: Statistic, split: OneSplit) -> Estimates:
    """The statistic of a segment's rows, with one replicate's weights."""
    layout = split.layout
    segment, replicate = layout.locate(split.number)
    keys = layout.keys.identifying
    columns = _columns_to_take(split.source, statistic.names(split.source, keys))
    source = wrap(split.source.take(layout.segments.rows(segment), columns))
    stack = Stack.of(slice(0, source.n), source.n)
    draws = StackedDraws(stack, [cast(Draws, layout.plan.segment(segment))])
    bound = statistic.bind(source, keys)(stack)
    if replicate == draws.count:  # the apparent split, which has the data's own weights
        values = bound.whole(draws.units, std_errors=True)
    else:
        batch = Batch.of(draws, range(replicate, replicate + 1))
        values = bound.of_draws(draws, std_errors=True)(batch)
    return _as_estimates(bound, draws.units, values)


def _as_estimates(bound: BoundStatistic, units: Units, values: Array) -> Estimates:
    """The result for the values of one split of one segment."""
    estimates, std_errors = values[:, 0, 0].tolist()
    result = Estimates(term=list(bound.terms), estimate=estimates)
    if not np.isnan(std_errors).all():
        result["std_error"] = std_errors
    result.estimand = bound.estimand
    result.sample_size = float(bound.sample_sizes(units)[0])
    return result


def _columns_to_take(
    source: FrameAdapter, names: Sequence[Hashable] | None
) -> list[Hashable] | None:
    """The names that are columns, and not levels of an index. None stands for all columns."""
    return [name for name in dict.fromkeys(names or ()) if name in source.places] or None


def for_weights(statistic: Statistic, layout: Layout) -> Statistic | None:
    """The statistic for a table of replicate weights, or None if it needs each split's frame."""
    assert layout.scheme.override is not None  # it names the column that holds the weights
    return statistic.weighted_by(layout.scheme.override.columns[0])


def rearranged_columns(layout: Layout) -> frozenset[Hashable]:
    """The columns that the table permutes or flips."""
    override = layout.scheme.override
    return frozenset(override.columns if override and layout.design.permutes else ())


def flips(layout: Layout) -> bool:
    """Whether the table flips signs, rather than permuting values or drawing rows."""
    return layout.design.permutes and cast(Rearrangements, layout.plan.segment(0)).flips


def named(source: FrameAdapter, *columns: Hashable) -> list[Hashable]:
    """The distinct names, each of which must be a column."""
    return list(dict.fromkeys(source.name("statistic", name) for name in columns))


def finite(source: FrameAdapter, name: Hashable) -> Array:
    """A column as floats, with NaN for missing values. An infinite value is refused."""
    values = source.floats(source.name("statistic", name))
    if n_infinite := np.count_nonzero(np.isinf(values)):
        raise ValueError(
            f"Column {name!r} is infinite in {checks.counted(n_infinite, 'row')}. Drop those "
            "rows, or make the values missing."
        )
    return values


def positive_weights(source: FrameAdapter, name: Hashable) -> Array:
    """A column of weights. A row of weight 0 counts for nothing, so it is given as missing."""
    weights = source.weights(source.name("weights", name))
    return np.where(weights > 0, weights, np.nan)


def two_levels(
    source: FrameAdapter, argument: str, name: Hashable, chooser: str, chosen: Any
) -> tuple[Array, list[str]]:
    """The column as 0, 1 and NaN, and its two values as text.

    The value `chosen` is 1, and by default the greater is. `argument` and `chooser` are what the
    user calls `name` and `chosen`.
    """
    column = source.column(source.name(argument, name))
    codes = factorize(column.values, column.missing)
    examples = codes.examples()
    if column.missing is not None:
        examples = examples[:-1]  # the last code is for missing values
    levels = source.values(name, examples)
    if len(levels) != 2:
        raise ValueError(
            f"`{argument}` column {name!r} must have exactly two values, not {len(levels):,}: "
            f"{checks.listing(levels)}. Filter or recode the data."
        )
    if chosen is not None and chosen not in levels:
        raise ValueError(
            f"`{chooser}` must be one of {checks.listing(levels)}, not {checks.shown(chosen)}."
        )
    order = [1, 0] if chosen == levels[0] else [0, 1]
    return np.array([*order, np.nan])[codes.of_row], [key_text(levels[i]) for i in order]
