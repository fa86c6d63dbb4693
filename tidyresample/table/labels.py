"""The ids and fold numbers of a plan's splits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from tidyresample.plans.arrays import Positions
from tidyresample.plans.offsets import segment_at
from tidyresample.table.segments import Segments

APPARENT = "Apparent"


@dataclass(frozen=True, eq=False)
class Numbered:
    """`Fold01`, or `north/Repeat1_Fold01`. Worked out on demand, as there may be millions."""

    prefix: str
    segments: Segments
    starts: Positions  # the number of each segment's first split, then the total
    repeats: int = 1
    padded: bool = True

    def id(self, k: int) -> str:
        segment = int(segment_at(self.starts, k))
        first, stop = self.starts[segment : segment + 2].tolist()
        return self.segments.labels[segment] + self._own_id(k - first, stop - first)

    def ids(self, ks: Positions) -> list[str]:
        segments, labels = segment_at(self.starts, ks), self.segments.labels
        counts = self.starts[segments + 1] - self.starts[segments]
        places = list(zip(self.own_numbers(ks).tolist(), counts.tolist(), strict=True))
        own = {place: self._own_id(*place) for place in set(places)}
        return [labels[i] + own[place] for i, place in zip(segments.tolist(), places, strict=True)]

    def find(self, split_id: str) -> int | None:
        label, slash, own = split_id.rpartition("/")
        segment = self.segments.places.get(label + slash)
        match = re.fullmatch(rf"(?:Repeat(\d+)_)?{self.prefix}(\d+)", own)
        if segment is None or match is None:
            return None
        first, stop = self.starts[segment : segment + 2].tolist()
        k: int = (
            first + (int(match[1] or 1) - 1) * ((stop - first) // self.repeats) + int(match[2]) - 1
        )
        return k if first <= k < stop and self.id(k) == split_id else None

    def own_numbers(self, ks: Positions) -> Positions:
        """Each split's number in its segment, from which its seed is made."""
        return ks - self.starts[segment_at(self.starts, ks)]

    def repeat_and_fold(self, ks: Positions) -> Positions:
        each = np.diff(self.starts)[segment_at(self.starts, ks)] // self.repeats
        return np.array(np.divmod(self.own_numbers(ks), each), dtype=np.int64) + 1

    def _own_id(self, k: int, count: int) -> str:
        each = count // self.repeats
        repeat, number = divmod(k, each)
        label = self.prefix + str(number + 1).zfill(len(str(each)) * self.padded)
        if self.repeats == 1:
            return label
        return f"Repeat{str(repeat + 1).zfill(len(str(self.repeats)))}_{label}"


@dataclass(frozen=True, eq=False)
class Named:
    """Ids and numbers that were given. It answers what `Numbered` does."""

    names: Sequence[str]
    numbers: Positions
    folds: Positions | None = None  # a row of repeat numbers and a row of fold numbers

    def id(self, k: int) -> str:
        return self.names[k]

    def ids(self, ks: Positions) -> list[str]:
        return [self.names[k] for k in ks.tolist()]

    def find(self, split_id: str) -> int | None:
        return self._places.get(split_id)

    def own_numbers(self, ks: Positions) -> Positions:
        return self.numbers[ks]

    def repeat_and_fold(self, ks: Positions) -> Positions:
        assert self.folds is not None
        return self.folds[:, ks]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: k for k, name in enumerate(self.names)}


Labels: TypeAlias = Numbered | Named
