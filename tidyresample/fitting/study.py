"""What is fitted on a table's splits, and the result column that comes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.fitting.fitted import Fitted
from tidyresample.fitting.metric import Metric
from tidyresample.fitting.problem import Problem
from tidyresample.fitting.responses import Classes
from tidyresample.fitting.training import FitParams
from tidyresample.plans.arrays import Mask, Positions, positions
from tidyresample.table.selection import Selection

FIT = "fit"

Label: TypeAlias = str | None  # None for a lone model


@dataclass(frozen=True, eq=False)
class Candidate:
    """An unfitted estimator or a formula's text, and how it is scored."""

    estimator: Any
    classes: Classes
    metrics: Sequence[Metric] = ()

    @property
    def is_formula(self) -> bool:
        return isinstance(self.estimator, str)


@dataclass(frozen=True, eq=False)
class Study:
    problem: Problem
    candidates: Mapping[Label, Candidate]
    pooled: Mask  # for each segment, whether its splits are scored together
    keep_models: bool = False
    fit_params: FitParams = field(default_factory=FitParams)
    parameters: Mapping[str, list[Any]] = field(default_factory=dict)  # a value for each candidate
    predicts: bool = True  # a final fit has nothing to assess
    assesses_test_set: bool = False

    def describe(self, places: Sequence[int]) -> dict[str, list[Any]]:
        """The `model` and parameter columns for the candidates at these places."""
        names = [
            name or (each.estimator if each.is_formula else type(each.estimator).__name__)
            for name, each in self.candidates.items()
        ]
        columns = {"model": names, **self.parameters}
        return {name: [values[place] for place in places] for name, values in columns.items()}


@dataclass(frozen=True, eq=False, repr=False)
class Fits:
    """Every split's entry in the `fit` column is this one object."""

    study: Study
    numbers: Positions
    fitted: Mapping[Label, Fitted]

    def __repr__(self) -> str:
        return f"<Fits: {checks.counted(len(self.fitted), 'model')}>"


def fits_of(splits: Selection, caller: str, alternative: str = "") -> Fits:
    """The fits of these splits, in their order."""
    fits = next(iter(splits.results.get(FIT, ())), None)
    if not isinstance(fits, Fits):
        known = f" The result columns are {checks.listing(splits.results)}." * bool(splits.results)
        raise ValueError(
            f"`{caller}` needs a table from `fit_resamples` or `tune_grid`{alternative}.{known}"
        )
    numbers = positions(splits.numbers)
    if np.array_equal(numbers, fits.numbers):
        return fits
    order = fits.numbers.argsort()
    places = order[fits.numbers.searchsorted(numbers, sorter=order)]
    fitted = {name: each.take(places) for name, each in fits.fitted.items()}
    return replace(fits, numbers=numbers, fitted=fitted)


OWN_RESULTS = ", or else a function or the name of a result column as its second argument"
