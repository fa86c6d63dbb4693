"""A user's array function as a statistic."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tidyresample.frames.adapter import FrameAdapter
from tidyresample.inference.kernels.base import complete
from tidyresample.inference.statistics.samples import finite, named
from tidyresample.plans.arrays import Array, ranges, unique
from tidyresample.plans.offsets import count_within, offsets_of
from tidyresample.plans.streams import Stream
from tidyresample.running.batched.gathered import Gathered, OfRows, RowFunction
from tidyresample.running.batched.statistic import Keys

_PROBE_ROWS = 1000


@dataclass(frozen=True, repr=False)
class Vectorized(OfRows):
    fn: Callable[..., Any]
    columns: tuple[Hashable, ...]
    undefined_when = "the function gave NaN, or every row has a missing value"
    needs_segment = False

    @property
    def term(self) -> str:
        name = getattr(getattr(self.fn, "func", self.fn), "__name__", "statistic")
        return f"{name.strip('<>')}({', '.join(map(str, self.columns))})"

    def names(self, source: FrameAdapter, keys: Keys) -> Sequence[Hashable]:
        return named(source, *self.columns)

    def function(self, source: FrameAdapter) -> RowFunction:
        columns = [finite(source, name) for name in self.columns]
        has_gaps = any(np.isnan(column).any() for column in columns)
        width = self._checked_width(columns)

        def estimates(gathered: Gathered) -> Array:
            arrays = [gathered.take(*pair) for pair in zip(self.columns, columns, strict=True)]
            sizes = gathered.sets.sizes
            if has_gaps:
                present = complete(arrays)
                arrays = [array[present] for array in arrays]
                sizes = count_within(present, gathered.sets.offsets)
            return self._by_size(arrays, sizes, width)

        terms = [self.term] if width == 1 else [f"{self.term}[{i}]" for i in range(width)]
        return RowFunction(terms, estimates)

    def _by_size(self, arrays: list[Array], sizes: Array, width: int) -> Array:
        """One call for the sets of each size, since an array's rows must be of one length."""
        values = np.full((len(sizes), width), np.nan)
        starts = offsets_of(sizes)
        for size in unique(sizes[sizes > 0]):
            alike = np.flatnonzero(sizes == size)
            rows = slice(None) if len(alike) == len(sizes) else ranges(starts[alike], sizes[alike])
            values[alike] = self._call([array[rows].reshape(-1, size) for array in arrays])
        return values

    def _call(self, arrays: list[Array]) -> Array:
        """The values as (set, term). As in SciPy, several values stand along a first axis."""
        values: Array = np.ma.asarray(self.fn(*arrays, axis=-1), dtype=float).filled(np.nan)
        if values.ndim not in (1, 2) or values.shape[-1] != len(arrays[0]):
            raise self._ignores_axis(f"it gave shape {values.shape} for {arrays[0].shape}")
        return np.asarray(values.reshape(-1, len(arrays[0])).T)

    def _checked_width(self, columns: list[Array]) -> int:
        """The number of terms, after a check that a row's value depends on that row alone."""
        rows = np.flatnonzero(complete(columns))
        if not len(rows):
            return 1
        rows = rows[:: len(rows) // _PROBE_ROWS + 1]
        # Unlike samples, which a sum or a sort across the wrong axis would mix.
        draws = Stream().child("probe").open().below(len(rows), 3 * len(rows)).reshape(3, -1)
        sets = rows[np.vstack([np.arange(len(rows)), draws])]
        with np.errstate(all="ignore"):
            together = self._call([column[sets] for column in columns])
            alone = np.vstack([self._call([c[one[None]] for c in columns]) for one in sets])
        noise = 1e-9 * np.abs(alone[np.isfinite(alone)]).max(initial=0)
        if alone.shape != together.shape or not np.allclose(together, alone, 1e-6, noise, True):
            raise self._ignores_axis("its value for one row changed with the other rows")
        return int(together.shape[1])

    def _ignores_axis(self, evidence: str) -> ValueError:
        return ValueError(
            f"{self.term} must give one value for each row of its arrays, but {evidence}. Pass "
            "`axis` to every reduction in it, with `keepdims=True` for those that it reuses, or "
            "write it as a function of a split."
        )

    def __repr__(self) -> str:
        return f"<Statistic {self.term}>"
