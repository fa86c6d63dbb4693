"""Replicates that keep every row, and multiply the weights of each unit by a factor of mean 1."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tidyresample.arrays.rows import Array, Positions, RowSets, chunks, positions, segment_of
from tidyresample.plans.base import Part
from tidyresample.plans.bootstraps import Draws
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Stream

_BATCH_DRAWS = 2**20


class Reweighting(Draws):
    """A plan whose `counts` are real factors, which multiply the `weights` of each unit's rows."""

    fixed_size = False
    weights: Array
    unit_of_row: Array

    def __init__(self, count: int, weights: Array, unit_of_row: Array) -> None:
        self.count, self.weights, self.unit_of_row = count, weights, unit_of_row
        self.n_units = int(unit_of_row.max()) + 1

    @abstractmethod
    def draws(self, split_numbers: range) -> Array:
        """For each split and unit, the whole number that its factor is made from."""

    def row_weights(self, k: int) -> Array:
        """Each row's weight in split k. Split `count` is the apparent one."""
        factors = self.row_counts(range(k, k + 1))[0] if k < self.count else 1
        return self.weights * factors

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        return np.full(len(split_numbers), len(self.weights) if part == "analysis" else 0)

    def _sets(self, split_numbers: range, part: Part) -> RowSets:
        return RowSets.of(
            [slice(0, size) for size in self.sizes(positions(split_numbers), part).tolist()]
        )


class Dirichlet(Reweighting):
    """The Bayesian bootstrap (Rubin, 1981)."""

    def __init__(self, count: int, weights: Array, unit_of_row: Array, stream: Stream) -> None:
        super().__init__(count, weights, unit_of_row)
        self.stream = stream

    def draws(self, split_numbers: range) -> Array:
        """Uniform numbers of 52 bits, which a float holds exactly."""
        bits = self.stream.open(skip=split_numbers.start * self.n_units)
        words = bits.words(len(split_numbers) * self.n_units)
        return (words >> np.uint64(12)).view(np.int64).reshape(len(split_numbers), -1)

    def counts(self, split_numbers: range) -> Array:
        """Exponential draws over their mean, which are Dirichlet with a mean of 1."""
        uniform = (self.draws(split_numbers) + 0.5) / 2**52
        exponential = -np.log(uniform)
        return np.asarray(exponential / exponential.mean(axis=1, keepdims=True))


@dataclass(eq=False)
class SurveyDraws:
    """From each stratum of n units, n - 1 are drawn with replacement (Rao, Wu and Yue, 1992)."""

    cells: Cells
    sampled: Array  # for each stratum, the share of its population that is in the sample
    count: int
    stream: Stream

    @cached_property
    def factors(self) -> tuple[Array, Array]:
        """For each unit, its factor if it is not drawn, and what each draw adds to that."""
        sizes = self.cells.sizes
        scale = np.sqrt(1 - self.sampled)  # 0 for a census, whose units always have a factor of 1
        return (1 - scale).repeat(sizes), (scale * sizes / np.maximum(sizes - 1, 1)).repeat(sizes)

    def of_units(self, split_numbers: range, units: Positions) -> Array:
        """How often these units are drawn. Domains share one table of draws."""
        if len(units) < self.cells.n:
            return self._all[split_numbers.start : split_numbers.stop, units]
        return np.concatenate([self._draw(each)[:, units] for each in self._batches(split_numbers)])

    @cached_property
    def _all(self) -> Array:
        """How often every unit is drawn in every split."""
        table = np.empty((self.count, self.cells.n), dtype=np.uint8)
        for split_numbers in self._batches(range(self.count)):
            table[split_numbers.start : split_numbers.stop] = self._draw(split_numbers)
        return table

    def _batches(self, split_numbers: range) -> list[range]:
        return chunks(split_numbers, _BATCH_DRAWS // self.cells.n)

    def _draw(self, split_numbers: range) -> Array:
        """How often each unit is drawn, as (split, unit)."""
        cells = self.cells
        stratum_of_draw = segment_of(cells.sizes - 1)
        n_splits = len(split_numbers)
        n_draws = len(stratum_of_draw)
        words = self.stream.open(skip=split_numbers.start * n_draws).words(n_splits * n_draws)
        choices = cells.sizes[stratum_of_draw].astype(np.uint64)
        drawn = (words.reshape(n_splits, n_draws) % choices).view(np.int64)
        # The units are numbered on through the splits, so that one count serves them all.
        drawn += cells.starts[stratum_of_draw] + cells.n * np.arange(n_splits)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=n_splits * cells.n)
        return counts.astype(np.uint8).reshape(n_splits, -1)


class Domain(Reweighting):
    """Some rows of a survey, each with its unit's number in the whole design."""

    def __init__(self, design: SurveyDraws, weights: Array, units: Positions) -> None:
        self.design = design
        self.units, unit_of_row = np.unique(units, return_inverse=True)
        super().__init__(design.count, weights, unit_of_row)

    @cached_property
    def stratum_sizes(self) -> Positions:
        """How many of its units are in each stratum that has any, in the units' order."""
        sizes = np.diff(self.units.searchsorted(self.design.cells.starts), append=self.n_units)
        return np.asarray(sizes[sizes > 0])

    def draws(self, split_numbers: range) -> Array:
        return self.design.of_units(split_numbers, self.units)

    def counts(self, split_numbers: range) -> Array:
        if_not_drawn, per_draw = self.design.factors
        draws = self.draws(split_numbers)
        return np.asarray(if_not_drawn[self.units] + per_draw[self.units] * draws)
