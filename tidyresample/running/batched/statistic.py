"""The interface of every statistic that runs on batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.plans.arrays import Array, Mask, Positions
from tidyresample.plans.base import PARTS, Part, RowSets
from tidyresample.plans.stacks import Rearranged, Stack, StackedDraws
from tidyresample.running.batched.jobs import flips
from tidyresample.table.split import Split

# The columns that identify rows, which a formula's `.` leaves out.
Keys: TypeAlias = tuple[Hashable, ...]


class Batch(NamedTuple):
    """Some replicates, in two forms. Each is drawn once, when a statistic first asks for it."""

    counts: Callable[[], Array]
    sets: Callable[[], RowSets]


class Estimator(ABC):
    """A statistic of one stack of segments.

    Values are arrays of (estimate or standard error, split, segment, term), with NaN for none.
    """

    terms: Sequence[str | None]  # None is computed, but not reported
    batch_length: int  # how many splits to compute at once
    cells_worth_a_thread: int

    @abstractmethod
    def whole(self) -> Array:
        """The values with every row once."""

    @abstractmethod
    def of_rows(self, rows: Positions) -> Array:
        """The values for these rows of a stack that is the whole data."""

    @abstractmethod
    def of_draws(self, draws: StackedDraws, std_errors: bool) -> Callable[[Batch], Array]: ...

    @abstractmethod
    def rearranged(self, columns: Set[Hashable], how: Rearranged, std_errors: bool) -> Array:
        """The values when these columns of the data are permuted or flipped."""

    def can_rearrange(self, columns: Set[Hashable], flips: bool) -> bool:
        return True

    def tested(self, columns: Set[Hashable], flips: bool) -> Mask | None:
        """Of a regression's coefficients, those that such a rearrangement tests."""
        return None

    def left_out(self, jackknife: StackedDraws) -> Array | None:
        """The estimates without each block, if a formula gives them with no pass over draws."""
        return None


class Summand(NamedTuple):
    """The product of the columns `factors`, in the rows that have all of the columns `present`."""

    factors: tuple[Hashable, ...]
    present: tuple[Hashable, ...]


class ColumnSums(NamedTuple):
    """All that a statistic needs of some rows: these sums, for each value of `between`."""

    summands: tuple[Summand, ...]
    between: tuple[Hashable, ...] = ()
    weights: tuple[Hashable, ...] = ()  # columns that must not be negative or missing


class Estimates(dict[str, list[Any]]):
    """A statistic's result. It keeps `Estimator.tested`, for `p_value` of a result column."""

    tested: Mask | None = None


class Statistic(ABC):
    """A function of a split that intervals, tests and `collect` can run on many splits at once.

    The functions in `tr.stats` make them.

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

    @property
    def sums(self) -> ColumnSums | None:
        """The column sums that it is a function of, if it is one."""
        return None

    def of_sums(
        self, names: Mapping[Summand, Hashable], centres: Mapping[Hashable, float]
    ) -> "Statistic":
        """The same of a frame whose columns `names` hold partial `sums` about these `centres`."""
        raise TypeError(f"{self!r} is not a function of column sums.")

    @abstractmethod
    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable] | None:
        """The columns that it reads, or None if that may be any that a split's frame has."""

    @abstractmethod
    def read(self, source: FrameAdapter, keys: Keys) -> Callable[[Stack], Estimator]: ...

    def __call__(self, split: Split[Any]) -> dict[str, list[Any]]:
        """`term`, `estimate` and, if it has a formula, `std_error` for the analysis rows."""
        return self.on(split, "analysis")

    def on(self, split: Split[Any], part: Part) -> dict[str, list[Any]]:
        """The same for the rows of either part, "analysis" or "assessment"."""
        checks.one_of("part", part, PARTS)
        if not isinstance(split, Split):
            raise TypeError(
                f"A statistic takes a split, not {type(split).__name__}. Try "
                "`tr.apparent(data)[0]`."
            )
        source, layout = split._reader.source, split._reader.layout
        if part == "assessment":
            layout.design.require_assessment()
        keys, override = layout.keys.identifying, layout.scheme.override
        names = self.names(source, keys)
        columns = [name for name in names or () if name in source.places] or None
        segment, k = split._located
        sees_override = override and (layout.design.permutes or names is None)
        if self.needs_segment and not sees_override:
            source, rows = wrap(source.take(segment.rows, columns)), segment.own_rows(k, part)
        else:
            source = wrap(split._reader.frame(split._number, part, columns))
            rows = np.arange(source.n)
        estimator = self.read(source, keys)(Stack.of(slice(0, source.n), source.n))
        estimates, std_errors = estimator.of_rows(rows)[:, 0, 0].tolist()
        result = Estimates(term=list(estimator.terms), estimate=estimates)
        if not np.isnan(std_errors).all():
            result["std_error"] = std_errors
        if layout.design.permutes and override:
            result.tested = estimator.tested(set(override.columns), flips(layout))
        return result
