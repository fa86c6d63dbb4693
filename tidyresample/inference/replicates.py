"""One term's replicates. NaN is unusable, and infinity is a value like any other."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from tidyresample.inference.jobs import Values
from tidyresample.plans.arrays import Array

# A sentence for each kind of problem that a term has.
Problems: TypeAlias = dict[str, str]


@dataclass(frozen=True)
class Replicates:
    estimate: float
    std_error: float
    estimates: Array
    std_errors: Array
    extra: Array

    @classmethod
    def of(cls, values: Values, place: int) -> "Replicates":
        estimate, std_error = values.whole[:, place].tolist()
        estimates, std_errors = values.replicates[:, :, place]
        return cls(estimate, std_error, estimates, std_errors, values.extra[:, place])

    @cached_property
    def usable(self) -> Array:
        usable: Array = self.estimates[~np.isnan(self.estimates)]
        return usable

    @cached_property
    def spread(self) -> float:
        """The bootstrap's standard error."""
        if len(self.usable) < 2:
            return np.nan
        return np.inf if np.isinf(self.usable).any() else float(self.usable.std(ddof=1))

    def tie_width(self, roundings: int = 8) -> float:
        """Values this close to the estimate equal it but for rounding.

        A difference of large numbers carries their rounding error, which its own size does not
        show. So a millionth of the replicates' usual distance from the estimate is a tie too.
        """
        if not np.isfinite(self.estimate):
            return 0.0
        return float(roundings * np.finfo(float).eps * abs(self.estimate) + 1e-6 * self._distance)

    @cached_property
    def _distance(self) -> float:
        distances = np.abs(self.usable[np.isfinite(self.usable)] - self.estimate)
        if not len(distances):
            return 0.0
        rank = len(distances) * 9 // 10  # a few huge replicates must not make the rest tie
        return float(np.partition(distances, rank)[rank])

    def problems(self, n_used: int, cause: str) -> Problems:
        """What is missing, if only `n_used` of the replicates could be used."""
        if np.isnan(self.estimate):
            return {"estimate": f"there is no estimate on the whole data, as {cause}."}
        if lost := len(self.estimates) - n_used:
            counts = f"{lost:,} of {len(self.estimates):,} replicates"
            return {"unusable": f"{counts} are unusable and left out, as {cause}."}
        return {}


def quantiles(values: Array, levels: Array) -> Array:
    """Linear quantiles. Beside an infinite value they are infinite, where NumPy's are NaN."""
    ranks, ordered = levels * (len(values) - 1), np.sort(values)
    low, high = ordered[np.floor(ranks).astype(int)], ordered[np.ceil(ranks).astype(int)]
    with np.errstate(invalid="ignore"):
        between = low + (high - low) * (ranks % 1)
    return np.asarray(np.select([np.isinf(low), np.isinf(high)], [low, high], between))
