"""Plans that give each row one label: v-fold and holdout splits."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from math import floor, isqrt

import numpy as np

from tidyresample.plans.base import Array, Part, Plan, Rows
from tidyresample.plans.codes import stable_order
from tidyresample.plans.quotas import Quotas, allot
from tidyresample.plans.strata import Cells
from tidyresample.plans.streams import Bits, Stream

# From this size, and up to this many parts, a cell is labelled from bytes instead of by a sort.
_LARGE_CELL = 2**13
_FEW_PARTS = 24


def fold_sizes(n: int, v: int) -> Array:
    sizes = np.full(v, n // v)
    sizes[: n % v] += 1
    return sizes


def holdout_sizes(n: int, shares: Sequence[Fraction]) -> Array:
    """Each part takes its share of the rows that are left, rounded down."""
    sizes, left = list[int](), Fraction(1)
    for share in shares:
        sizes.append(floor((n - sum(sizes)) * share / left))
        left -= share
    return np.array([*sizes, n - sum(sizes)])


def label_rows(cells: Cells, part_sizes: Array, stream: Stream, draw: int) -> Array:
    """Each row's part, at random within its cell."""
    bits, v = stream.child(draw).open(), len(part_sizes)
    if len(cells.sizes) == 1:
        quotas = Quotas(np.zeros(v, dtype=np.intp), np.arange(v), part_sizes)
    else:
        quotas = allot(cells.sizes, cells.levels, part_sizes, bits)
    dtype = np.min_scalar_type(v)
    if v > _FEW_PARTS or cells.sizes[-1] < _LARGE_CELL:
        return cells.by_row(_label_by_sorting(quotas, v, bits).astype(dtype))
    n_small = int(np.searchsorted(cells.sizes, _LARGE_CELL))
    small = quotas.cell < n_small
    table = np.zeros((len(cells.sizes) - n_small, v), dtype=np.intp)
    np.add.at(table, (quotas.cell[~small] - n_small, quotas.part[~small]), quotas.rows[~small])
    pieces = [_label_by_sorting(Quotas(*(field[small] for field in quotas)), v, bits).astype(dtype)]
    pieces += [_label_from_bytes(counts, bits) for counts in table]
    return cells.by_row(np.concatenate(pieces))


def _label_by_sorting(quotas: Quotas, v: int, bits: Bits) -> Array:
    cells = quotas.cell.repeat(quotas.rows) if quotas.cell.any() else None
    return bits.shuffled(quotas.part.repeat(quotas.rows), v, cells)


def _label_from_bytes(counts: Array, bits: Bits) -> Array:
    """A uniform shuffle of `counts[p]` copies of each label `p`.

    One random byte labels most rows, aiming a little short of each count. The few rows left over
    make up the difference. No step tells one row from another, so every order is equally likely.
    """
    n, v = int(counts.sum()), len(counts)
    widths = [max(count - 3 * isqrt(count) - 1, 0) * 256 // n for count in counts.tolist()]
    while True:
        draws, labels, beyond = bits.pieces(n, 1), np.zeros(n, dtype=np.uint8), [n]
        for edge in np.cumsum(widths).tolist():
            passed = draws >= edge
            labels += passed.view(np.uint8)
            beyond.append(int(np.count_nonzero(passed)))
        short = counts + np.diff(beyond)
        if short.min() >= 0:
            labels[passed.nonzero()[0]] = bits.shuffled(np.arange(v).repeat(short), v)
            return labels


class Partitions(Plan):
    """Each draw labels the rows. A split assesses one label and analyses the others.

    With `assessed=range(v)` a draw gives v folds; with `range(1, 2)`, one holdout.
    """

    def __init__(
        self,
        label: Callable[[int], Array],
        draws: int,
        assessed: range,
        part_sizes: Array | None = None,
    ) -> None:
        self.label, self.assessed, self.part_sizes = label, assessed, part_sizes
        self.count = draws * len(assessed)
        self.repeats = draws if len(assessed) > 1 else 1
        self._recent: dict[int, _Labelled] = {}

    def rows(self, k: int, part: Part) -> Rows:
        return self.batch(range(k, k + 1), part)[0]

    def batch(self, ks: range, part: Part) -> list[Rows]:
        v, known = len(self.assessed), self._recent
        draws = range(ks[0] // v, ks[-1] // v + 1)
        recent = self._recent = {d: known.get(d) or _Labelled(self.label(d), v) for d in draws}
        return [recent[k // v].rows(self.assessed[k % v], part) for k in ks]

    def sizes(self, ks: range, part: Part) -> Array:
        if self.part_sizes is None:
            return super().sizes(ks, part)
        labels = self.assessed.start + np.arange(ks.start, ks.stop) % len(self.assessed)
        held: Array = self.part_sizes[labels]
        return held if part == "assessment" else self.part_sizes.sum() - held


class _Labelled:
    def __init__(self, labels: Array, v: int) -> None:
        self.labels = labels
        # Scanning all rows for each of many folds would be quadratic.
        self.order = stable_order(labels, v) if v > _FEW_PARTS else None
        self.ends = np.bincount(labels, minlength=v).cumsum() if v > _FEW_PARTS else None

    def rows(self, label: int, part: Part) -> Array:
        if part == "analysis":
            return np.nonzero(self.labels != label)[0]
        if self.order is None or self.ends is None:
            return np.nonzero(self.labels == label)[0]
        return self.order[self.ends[label - 1] if label else 0 : self.ends[label]]
