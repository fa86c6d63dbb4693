"""What is true of every split in a table. Callers read these traits, and never a scheme's name."""

from dataclasses import dataclass, fields
from typing import Self

from tidyresample.plans.base import PARTS, Part


@dataclass(frozen=True)
class Design:
    """A trait is only ever claimed, so hand-made splits have none. Saved tables store the names."""

    permutes: bool = False  # values are shuffled, and no row is held out
    partitions: bool = False  # each repeat assesses every row exactly once
    independent: bool = False  # each split is a separate random draw
    exhaustive: bool = False  # every set of a few rows is left out in turn
    replicates: bool = False  # each analysis set is a bootstrap sample
    reweights: bool = False  # a replicate is every row with a new weight, and none is held out
    ordered: bool = False  # the rows are a sequence in time
    forecasts: bool = False  # every assessed time comes after every analysed time
    purged: bool = False  # rows whose labels overlap the assessed ones are in neither part
    hashed: bool = False  # a row's side follows from its key, so sizes are approximate

    def __and__(self, other: Self) -> Self:
        """The traits that both designs have."""
        shared = set(self.traits()) & set(other.traits())
        return type(self)(**dict.fromkeys(shared, True))

    def traits(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name)]

    @property
    def parts(self) -> tuple[Part, ...]:
        """The parts that a split has. One that keeps all its rows has no assessment set."""
        return ("analysis",) if self.keeps_rows else PARTS

    @property
    def keeps_rows(self) -> bool:
        """Whether every split analyses all rows, and differs only in some columns."""
        return self.permutes or self.reweights

    @property
    def always_assesses(self) -> bool:
        """Whether every assessment set is sure to hold a row."""
        if self.hashed:
            return False
        is_holdout = self.independent and not self.replicates
        return self.partitions or self.exhaustive or self.forecasts or is_holdout

    def require_assessment(self) -> None:
        if self.permutes:
            raise ValueError(
                "Permutations have no assessment set. Use `analysis()` and `p_value`, or a scheme "
                "that holds rows out, such as `vfold_cv`."
            )
        if self.reweights:
            raise ValueError(
                "Replicate weights have no assessment set. Use `analysis()` and `int_pctl`, or a "
                "scheme that holds rows out, such as `group_vfold_cv`."
            )


FOLDS = Design(partitions=True)
HOLDOUTS = Design(independent=True)
LEAVE_OUT = Design(exhaustive=True)
BOOTSTRAP = Design(independent=True, replicates=True)
BLOCK_BOOTSTRAP = Design(independent=True, replicates=True, ordered=True)
REWEIGHTED = Design(independent=True, replicates=True, reweights=True)
PERMUTATIONS = Design(permutes=True)
FORECASTS = Design(ordered=True, forecasts=True)
PURGED = Design(partitions=True, ordered=True, purged=True)
