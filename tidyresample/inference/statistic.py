"""Built-in statistics: which columns each one reads, and the kernel that it hands them to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence, Set
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import key_text
from tidyresample.inference.kernels.arms import Difference
from tidyresample.inference.kernels.base import Kernel, Units
from tidyresample.inference.kernels.ranks import RocAuc
from tidyresample.plans.arrays import Array, Rows
from tidyresample.plans.base import PARTS, Part
from tidyresample.plans.codes import factorize
from tidyresample.table.split import Split


@dataclass(frozen=True)
class Sample:
    """One segment as float columns, each with the frame's columns that it is made of."""

    terms: list[str | None]  # None is computed, but not reported
    columns: list[Array]
    inputs: list[set[Hashable]]
    make: Callable[..., Kernel]
    separable: bool = True  # one of `columns` can be reordered without the others

    def kernel(self) -> Kernel:
        return self.make(*self.columns)

    def moves(self, permuted: Set[Hashable]) -> list[bool]:
        return [bool(inputs & permuted) for inputs in self.inputs]

    def can_permute(self, permuted: Set[Hashable]) -> bool:
        """Whether permuting these columns of the frame only reorders some of `columns`."""
        return self.separable and all(own <= permuted for own in self.inputs if own & permuted)


# The columns that identify rows, which a formula's `.` leaves out.
Keys: TypeAlias = tuple[Hashable, ...]
Sampler: TypeAlias = Callable[[Rows], Sample]


class Estimates(dict[str, list[Any]]):
    """A built-in statistic's result. It keeps `Kernel.tested`, for `p_value` of a result column."""

    tested: Array | None = None


class Statistic(ABC):
    """A function of a split that the intervals and tests can also run without building frames."""

    undefined_when: str
    # Whether the terms' meaning is read from the whole segment, as a factor's baseline is.
    needs_segment = True

    @abstractmethod
    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable]: ...

    @abstractmethod
    def sampler(self, source: FrameAdapter, keys: Keys) -> Sampler: ...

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
        keys = layout.keys.identifying
        columns = [name for name in self.names(source, keys) if name in source.places] or None
        if self.needs_segment and not layout.design.permutes:
            segment, k = split._located
            source = wrap(source.take(segment.rows, columns))
            counts = np.bincount(segment.own_rows(k, part), None, source.n)
        else:
            source = wrap(split._reader.frame(split._number, part, columns))
            counts = np.ones(source.n, dtype=np.uint8)
        sample = self.sampler(source, keys)(slice(0, source.n))
        kernel = sample.kernel()
        of_counts = kernel.weighted(Units(np.arange(source.n), source.n))
        estimates, std_errors = of_counts(counts[None])[:, 0].tolist()
        result = Estimates(term=sample.terms, estimate=estimates)
        if not np.isnan(std_errors).all():
            result["std_error"] = std_errors
        if layout.design.permutes and layout.scheme.override:
            result.tested = kernel.tested(sample.moves(set(layout.scheme.override.columns)))
        return result


@dataclass(frozen=True, repr=False)
class OfNumbers(Statistic):
    term: str
    columns: tuple[Hashable, ...]
    make: Callable[..., Kernel]
    undefined_when: str
    needs_segment = False

    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable]:
        return list(dict.fromkeys(source.name("statistic", name) for name in self.columns))

    def sampler(self, source: FrameAdapter, keys: Keys) -> Sampler:
        columns = [finite(source, name) for name in self.columns]
        inputs = [{name} for name in self.columns]
        return lambda rows: Sample([self.term], [each[rows] for each in columns], inputs, self.make)

    def __repr__(self) -> str:
        return f"<Statistic {self.term}>"


@dataclass(frozen=True)
class AreaUnderRoc(Statistic):
    truth: Hashable
    score: Hashable
    pos_label: Any
    undefined_when = "one of the two classes has no rows"

    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable]:
        return list(
            dict.fromkeys(source.name("statistic", name) for name in (self.truth, self.score))
        )

    def sampler(self, source: FrameAdapter, keys: Keys) -> Sampler:
        truth, _ = two_levels(source, "truth", self.truth, "pos_label", self.pos_label)
        score, term = finite(source, self.score), f"roc_auc({self.truth}, {self.score})"
        return lambda rows: Sample(
            [term], [truth[rows], score[rows]], [{self.truth}, {self.score}], RocAuc
        )


@dataclass(frozen=True)
class BetweenArms(Statistic):
    statistic: Statistic
    between: Hashable
    treated: Any

    @property
    def undefined_when(self) -> str:  # type: ignore[override]
        return (
            f"an arm of {self.between!r} has no rows, or in one arm {self.statistic.undefined_when}"
        )

    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable]:
        between = source.name("between", self.between)
        return list(dict.fromkeys([between, *self.statistic.names(source, (*keys, between))]))

    def sampler(self, source: FrameAdapter, keys: Keys) -> Sampler:
        arm, (first, second) = two_levels(source, "between", self.between, "treated", self.treated)
        inner = self.statistic.sampler(source, (*keys, self.between))

        def sample(rows: Rows) -> Sample:
            own = inner(rows)
            terms: list[str | None] = [f"{term}: {second} - {first}" for term in own.terms]
            columns, inputs = [arm[rows], *own.columns], [{self.between}, *own.inputs]
            return Sample(terms, columns, inputs, partial(Difference, own.make), own.separable)

        return sample


def finite(source: FrameAdapter, name: Hashable) -> Array:
    values = source.floats(source.name("statistic", name))
    if infinite := np.count_nonzero(np.isinf(values)):
        raise ValueError(
            f"Column {name!r} is infinite in {checks.counted(infinite, 'row')}. Drop those rows, "
            "or make the values missing."
        )
    return values


def two_levels(
    source: FrameAdapter, argument: str, name: Hashable, chooser: str, chosen: Any
) -> tuple[Array, list[str]]:
    """The column as 0, 1 and NaN, and its two values. By default the greater value is 1."""
    column = source.column(source.name(argument, name))
    codes = factorize(column.values, column.missing)
    levels = source.values(
        name, codes.examples()[: len(codes.sizes) - (column.missing is not None)]
    )
    if len(levels) != 2:
        raise ValueError(
            f"`{argument}` column {name!r} must have exactly two values, not {len(levels):,}: "
            f"{checks.listing(levels)}. Filter or recode the data."
        )
    if chosen is not None and chosen not in levels:
        raise ValueError(f"`{chooser}` must be one of {checks.listing(levels)}, not {chosen!r}.")
    order = [1, 0] if chosen == levels[0] else [0, 1]
    return np.array([*order, np.nan])[codes.of_row], [key_text(levels[i]) for i in order]
