"""Plans that assess some rows and analyse the rest: folds, holdouts and leave-p-out."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property, partial
from math import comb
from typing import TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import factorize, stable_order
from tidyresample.arrays.rows import (
    Array,
    Positions,
    Rows,
    RowSets,
    complement,
    floor_share,
    joined,
    lengths_of,
    offsets_of,
    ranges,
    segment_at,
    shifted,
    spread,
    unique,
)
from tidyresample.plans.base import Part, Plan

# From segments and draws to the label of each of their rows, end to end.
Labeller: TypeAlias = Callable[[Positions, Positions], Array]

_FEW_FOLDS = 24  # up to here a scan for each fold beats one sort of the rows by fold
_LONG_SEGMENT = 500  # from here a scan for each split beats one pass for them all
_BATCH_ROWS = 2**20


def fold_sizes(n: Array | int, v: int) -> Array:
    """The sizes of the folds, along a new last axis. The larger folds come first."""
    # Adding v - 1 down to 0 before dividing gives one more row to the first n % v folds.
    sizes: Array = (np.asarray(n)[..., None] + np.arange(v - 1, -1, -1)) // v
    return sizes


def holdout_sizes(n: Array | int, shares: Sequence[Fraction]) -> Array:
    """The sizes of parts with these shares of n rows, and of the rest, along a new last axis.

    Each part in turn takes its share of the rows that are left, rounded down.
    """
    sizes = np.empty((*np.shape(n), len(shares) + 1), dtype=np.intp)
    rows_left = n
    share_left = Fraction(1)
    for part, share in enumerate(shares):
        sizes[..., part] = floor_share(rows_left, share / share_left)
        rows_left = rows_left - sizes[..., part]
        share_left -= share
    sizes[..., -1] = rows_left
    return sizes


class Partitions(Plan):
    """Each draw labels a segment's rows. A split assesses one label and analyses the others.

    A draw makes `folds` splits, which assess the labels from `first_label` on. So v-fold has v
    folds from label 0, and a holdout has one, from label 1. If the sizes of those assessment sets
    are known, `held` lists them for one segment after another.

    A pair is one draw of one segment, and has the number `segment * draws + draw`.
    """

    def __init__(
        self,
        label: Labeller,
        offsets: Positions,
        draws: int,
        folds: Positions | int,
        held: Positions | None = None,
        first_label: int = 0,
    ) -> None:
        self.label = label
        self.offsets = offsets
        self.lengths = lengths_of(offsets)
        self.draws = draws
        self.held = held
        self.first_label = first_label
        self.folds = np.broadcast_to(folds, len(self.lengths))
        self.first_fold = offsets_of(self.folds)
        self.count = int(self.first_fold[-1]) * draws
        checks.split_count(self.count)
        self.starts = self.first_fold * draws
        self.repeats = 1 if first_label else draws  # holdouts are not repeats of folds
        self._recent: _Labelled | None = None

    @classmethod
    def given(
        cls,
        labels: Array,
        offsets: Positions,
        folds: Positions | int,
        held: Positions | None = None,
    ) -> "Partitions":
        """The partitions in a (draw, row) table of labels, whose rows run through all segments."""
        return cls(partial(_look_up, labels, offsets), offsets, len(labels), folds, held)

    def rows(self, k: int, part: Part) -> Rows:
        """One part of split k: the rows that have its label, or all the others."""
        segment = int(segment_at(self.starts, k))
        draw, fold = divmod(k - int(self.starts[segment]), int(self.folds[segment]))
        pair = segment * self.draws + draw
        label = fold + self.first_label
        labelled = self._labelled(np.array([pair]))
        place = int(labelled.pairs.searchsorted(pair))
        if part == "assessment" and self.folds[segment] > _FEW_FOLDS:
            return labelled.by_label[labelled.first_set[place] + label]
        return labelled.scan(place, label, part)

    def bulk(self, split_numbers: Positions, part: Part) -> RowSets:
        """One part of each split: by a scan for each, or for small or many folds in one pass."""
        segments, pairs, labels = self._locate(split_numbers)
        labelled = self._labelled(unique(pairs))
        places = labelled.pairs.searchsorted(pairs)
        are_long = self.lengths[segments].sum() >= _LONG_SEGMENT * len(split_numbers)
        has_few_folds = self.folds[segments].max(initial=0) <= _FEW_FOLDS
        if are_long and (part == "analysis" or has_few_folds):
            splits = zip(places.tolist(), labels.tolist(), strict=True)
            return RowSets.of([labelled.scan(place, label, part) for place, label in splits])
        if part == "assessment":
            return labelled.by_label.take(labelled.first_set[places] + labels)
        return labelled.analysis_sets(places, labels)

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        """The rows in one part of each split. Labels are drawn only if `held` is not known."""
        segments, pairs, labels = self._locate(split_numbers)
        if self.held is not None:
            held = self.held[self.first_fold[segments] + labels - self.first_label]
        else:
            held = np.empty(len(split_numbers), dtype=np.intp)
            for batch, labelled in self._in_batches(pairs):
                set_sizes = np.bincount(labelled.set_of_row())
                held[batch] = set_sizes[labelled.set_of(pairs[batch], labels[batch])]
        return held if part == "assessment" else self.lengths[segments] - held

    def assessed(self, split_numbers: Positions) -> tuple[Positions, Positions]:
        """Every assessed row, and the place of its split in `split_numbers`.

        A set is the rows of one label in one pair. Each row is looked up by its set, so nothing is
        sorted.
        """
        has_duplicates = len(factorize(split_numbers).sizes) < len(split_numbers)
        if has_duplicates:  # a split that is listed twice has two places
            return super().assessed(split_numbers)
        _, pairs, labels = self._locate(split_numbers)
        rows = []
        places = []
        for batch, labelled in self._in_batches(pairs):
            place_of_set = np.full(labelled.first_set[-1], -1)  # -1 if no split here assesses it
            place_of_set[labelled.set_of(pairs[batch], labels[batch])] = batch
            place_of_row = place_of_set[labelled.set_of_row()]
            kept = slice(None) if place_of_set.min() >= 0 else place_of_row >= 0
            rows.append(labelled.rows()[kept])
            places.append(place_of_row[kept])
        return joined(rows), joined(places)

    def _locate(self, split_numbers: Positions) -> tuple[Positions, Positions, Positions]:
        """Each split's segment, its pair, and the label that it assesses."""
        segments = segment_at(self.starts, split_numbers)
        draws, folds = np.divmod(split_numbers - self.starts[segments], self.folds[segments])
        return segments, segments * self.draws + draws, folds + self.first_label

    def _in_batches(self, pairs: Positions) -> Iterator[tuple[Positions, "_Labelled"]]:
        """Some places in `pairs`, and those pairs' labels, a bounded number of rows at a time."""
        if not len(pairs):
            return
        distinct, distinct_of_place = np.unique(pairs, return_inverse=True)
        rows_so_far = self.lengths[distinct // self.draws].cumsum()
        batch_of_distinct = rows_so_far // _BATCH_ROWS
        for batch in factorize(batch_of_distinct[distinct_of_place]).members():
            yield batch, self._labelled(unique(pairs[batch]))

    def _labelled(self, pairs: Positions) -> "_Labelled":
        """Labels for at least these pairs, which ascend. The latest are used again if they can."""
        labelled = self._recent  # read once, since another thread may replace it
        if labelled is None or not labelled.covers(pairs):
            labelled = self._recent = _Labelled(self, pairs)
        return labelled


class _Labelled:
    """The `labels` of the rows of some (segment, draw) pairs, end to end.

    The pair at place i has its labels from `offsets[i]`, and its segment's rows from `starts[i]`.
    A set is the rows of one label in one pair. That pair's sets are numbered from `first_set[i]`.
    """

    def __init__(self, plan: Partitions, pairs: Positions) -> None:
        segments, draws = np.divmod(pairs, plan.draws)
        self.pairs = pairs
        self.labels = plan.label(segments, draws)
        self.starts = plan.offsets[segments]
        self.lengths = plan.lengths[segments]
        self.offsets = offsets_of(self.lengths)
        self.first_set = offsets_of(plan.folds[segments] + plan.first_label)

    def covers(self, pairs: Positions) -> bool:
        """Whether there are some pairs here, and all of these are among them."""
        if not len(self.pairs) or not len(pairs):
            return False
        nearest = self.pairs.take(self.pairs.searchsorted(pairs), mode="clip")
        return bool((nearest == pairs).all())

    def rows(self) -> Positions:
        """The row that each entry of `labels` is for."""
        return ranges(self.starts, self.lengths)

    def scan(self, place: int, label: int, part: Part) -> Rows:
        """One side of the split that assesses this label of the pair at this place."""
        labels = self.labels[self.offsets[place] : self.offsets[place + 1]]
        in_part = labels == label if part == "assessment" else labels != label
        return shifted(in_part.nonzero()[0], self.starts[place])

    def analysis_sets(self, places: Positions, labels: Positions) -> RowSets:
        """For each place and label, that pair's rows with other labels, found in one pass."""
        lengths = self.lengths[places]
        bounds = offsets_of(lengths)
        row_labels = self.labels[ranges(self.offsets[places], lengths)]
        assessed_labels = labels.astype(row_labels.dtype).repeat(lengths)
        kept = (row_labels != assessed_labels).nonzero()[0]
        offsets = kept.searchsorted(bounds)
        # Turn places among all the splits' labels into rows of the data.
        kept += (self.starts[places] - bounds[:-1]).repeat(lengths_of(offsets))
        return RowSets(kept, offsets)

    def set_of_row(self) -> Positions:
        """The set that each entry of `labels` is in."""
        return np.asarray(spread(self.first_set[:-1], self.lengths) + self.labels)

    def set_of(self, pairs: Positions, labels: Positions) -> Positions:
        """The number of the set that has each label in each pair."""
        return self.first_set[self.pairs.searchsorted(pairs)] + labels

    @cached_property
    def by_label(self) -> RowSets:
        """The rows of every set, from one sort. A scan for each of many folds is quadratic."""
        set_of_row = self.set_of_row()
        n_sets = int(self.first_set[-1])
        rows = self.rows()[stable_order(set_of_row, n_sets)]
        return RowSets.sized(rows, np.bincount(set_of_row, minlength=n_sets))


def _look_up(labels: Array, offsets: Positions, segments: Positions, draws: Positions) -> Array:
    """The `Labeller` that reads a (draw, row) table of labels."""
    starts = draws * labels.shape[1] + offsets[segments]
    return labels.ravel()[ranges(starts, offsets[segments + 1] - offsets[segments])]


def count_subsets(n: int, p: int) -> int:
    """The number of ways to choose p of n rows. Too many for a table are refused."""
    # C(n, 40) is past the limit already, and a larger one takes long to work out.
    checks.split_count(comb(n, min(p, n - p, 40)))
    return comb(n, p)


class Subsets(Plan):
    """Split k assesses the k-th subset of p rows, in lexicographic order."""

    def __init__(self, n: int, p: int) -> None:
        self.n, self.p = n, p
        self.count = count_subsets(n, p)

    def rows(self, k: int, part: Part) -> Rows:
        # Only the smaller side is ever unranked. Complements come in the opposite order.
        if 2 * self.p <= self.n:
            smaller_side = "assessment"
            subset = self._subset(self.p, from_last=self.count - 1 - k)
        else:
            smaller_side = "analysis"
            subset = self._subset(self.n - self.p, from_last=k)
        return subset if part == smaller_side else complement(subset, self.n)

    def bulk(self, split_numbers: Positions, part: Part) -> RowSets:
        if self.p == 1 and part == "assessment":  # split k assesses row k
            return RowSets(split_numbers, np.arange(len(split_numbers) + 1))
        return super().bulk(split_numbers, part)

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        return np.full(len(split_numbers), self.p if part == "assessment" else self.n - self.p)

    def _subset(self, size: int, from_last: int) -> Array:
        """The subset of this size that has `from_last` others after it in lexicographic order.

        In the combinatorial number system, that rank is C(a, size) + C(b, size - 1) + ... for just
        one choice of a > b > ..., which are the numbers of rows that come after each member.
        """
        last_row = self.n - 1
        members = []
        for n_left in range(size, 1, -1):
            # The largest m for which C(m, n_left) is within the rank.
            rows_after = bisect_right(range(self.n), from_last, key=lambda m: comb(m, n_left)) - 1
            from_last -= comb(rows_after, n_left)
            members.append(last_row - rows_after)
        return np.array([*members, last_row - from_last])
