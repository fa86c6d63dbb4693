"""Split ids within one segment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from tidyresample.plans.base import Array

APPARENT = "Apparent"


@dataclass(frozen=True)
class Numbered:
    """`Fold01`, or `Repeat1_Fold01`. Worked out on demand, as there may be millions."""

    prefix: str
    each: int
    repeats: int = 1
    padded: bool = True

    def id(self, k: int, segment: str = "") -> str:
        repeat, number = divmod(k, self.each)
        label = self.prefix + str(number + 1).zfill(len(str(self.each)) * self.padded)
        if self.repeats == 1:
            return segment + label
        return f"{segment}Repeat{str(repeat + 1).zfill(len(str(self.repeats)))}_{label}"

    def find(self, label: str) -> int | None:
        match = re.fullmatch(rf"(?:Repeat(\d+)_)?{self.prefix}(\d+)", label)
        if match is None:
            return None
        k = (int(match[1] or 1) - 1) * self.each + int(match[2]) - 1
        return k if 0 <= k < self.each * self.repeats and self.id(k) == label else None

    def repeat_and_fold(self, ks: Array) -> tuple[Array, Array]:
        return ks // self.each + 1, ks % self.each + 1


@dataclass(frozen=True, eq=False)
class Named:
    """Ids that were given, with their repeat and fold numbers if they are folds."""

    ids: Sequence[str]
    folds: Array | None = None  # a line for each id

    def id(self, k: int, segment: str = "") -> str:
        return self.ids[k]

    def find(self, label: str) -> int | None:
        return None

    def repeat_and_fold(self, ks: Array) -> tuple[Array, Array]:
        assert self.folds is not None
        return self.folds[ks, 0], self.folds[ks, 1]


Labels: TypeAlias = Numbered | Named
