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
    """Its `counts` are the factors."""

    fixed_size = False
    weights: Array
    unit_of_row: Array

    def __init__(self, count: int, weights: Array, unit_of_row: Array) -> None:
        self.count, self.weights, self.unit_of_row = count, weights, unit_of_row
        self.n_units = int(unit_of_row.max()) + 1

    @abstractmethod
    def draws(self, ks: range) -> Array:
        """For each split and unit, the whole number that its factor is made from."""

    def row_weights(self, k: int) -> Array:
        """Split `count` is the apparent one."""
        return self.weights * (self.row_counts(range(k, k + 1))[0] if k < self.count else 1)

    def sizes(self, ks: Positions, part: Part) -> Positions:
        return np.full(len(ks), len(self.weights) if part == "analysis" else 0)

    def _sets(self, ks: range, part: Part) -> RowSets:
        return RowSets.of([slice(0, size) for size in self.sizes(positions(ks), part).tolist()])


class Dirichlet(Reweighting):
    """The Bayesian bootstrap (Rubin, 1981)."""

    def __init__(self, count: int, weights: Array, unit_of_row: Array, stream: Stream) -> None:
        super().__init__(count, weights, unit_of_row)
        self.stream = stream

    def draws(self, ks: range) -> Array:
        words = self.stream.open(skip=ks.start * self.n_units).words(len(ks) * self.n_units)
        return (words >> np.uint64(12)).view(np.int64).reshape(len(ks), -1)

    def counts(self, ks: range) -> Array:
        exponential = -np.log((self.draws(ks) + 0.5) / 2**52)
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
        sizes, scale = self.cells.sizes, np.sqrt(1 - self.sampled)
        return (1 - scale).repeat(sizes), (scale * sizes / np.maximum(sizes - 1, 1)).repeat(sizes)

    def of_units(self, ks: range, units: Positions) -> Array:
        """How often these units are drawn. Domains share one table of draws."""
        if len(units) < self.cells.n:
            return self._all[ks.start : ks.stop, units]
        return np.concatenate([self._draw(each)[:, units] for each in self._batches(ks)])

    @cached_property
    def _all(self) -> Array:
        table = np.empty((self.count, self.cells.n), dtype=np.uint8)
        for ks in self._batches(range(self.count)):
            table[ks.start : ks.stop] = self._draw(ks)
        return table

    def _batches(self, ks: range) -> list[range]:
        return chunks(ks, _BATCH_DRAWS // self.cells.n)

    def _draw(self, ks: range) -> Array:
        cells = self.cells
        cell = segment_of(cells.sizes - 1)
        words = self.stream.open(skip=ks.start * len(cell)).words(len(ks) * len(cell))
        words = words.reshape(len(ks), len(cell))
        drawn = (words % cells.sizes[cell].astype(np.uint64)).view(np.int64)
        drawn += cells.starts[cell] + np.arange(0, len(ks) * cells.n, cells.n)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=len(ks) * cells.n)
        return counts.astype(np.uint8).reshape(len(ks), -1)


class Domain(Reweighting):
    """Some rows of a survey, each with its unit's number in the whole design."""

    def __init__(self, design: SurveyDraws, weights: Array, units: Positions) -> None:
        self.design, (self.units, own) = design, np.unique(units, return_inverse=True)
        super().__init__(design.count, weights, own)

    @cached_property
    def stratum_sizes(self) -> Positions:
        """How many of its units are in each stratum that has any, in the units' order."""
        sizes = np.diff(self.units.searchsorted(self.design.cells.starts), append=self.n_units)
        return np.asarray(sizes[sizes > 0])

    def draws(self, ks: range) -> Array:
        return self.design.of_units(ks, self.units)

    def counts(self, ks: range) -> Array:
        least, step = (each[self.units] for each in self.design.factors)
        return np.asarray(least + step * self.draws(ks))
