"""The standard error of a mean score, allowing for splits that reuse rows."""

import numpy as np

from tidyresample.plans.base import Array
from tidyresample.table.selection import Selection


class Overlap:
    """How much the splits of one segment share their rows."""

    def __init__(self, splits: Selection) -> None:
        design = splits.layout.design
        self.repeats = splits.folds()["repeat"] if design.partitions else None
        self.fewest, self.floor = 0.0, 0.0
        if design.partitions or not len(splits):
            return
        held, fitted = splits.sizes("assessment"), splits.sizes("analysis")
        if design.independent:
            self.floor = held.sum() / fitted.sum()
            return
        distinct = _distinct_rows(splits)
        if not (design.exhaustive or design.forecasts):
            self.floor = held.sum() / fitted.sum() if held.sum() > distinct else 0.0
        else:
            self.fewest = held.mean() / distinct

    def std_error(self, scores: Array) -> float:
        """NaN scores are failed splits."""
        usable = ~np.isnan(scores)
        if usable.sum() < 2 or not np.isfinite(scores[usable]).all():
            return np.nan
        scores = scores[usable]
        if self.repeats is None:
            # With a floor, this is the corrected variance of Nadeau and Bengio (2003).
            return float(
                np.sqrt(scores.var(ddof=1) * (max(1 / len(scores), self.fewest) + self.floor))
            )
        _, repeat, n = np.unique(self.repeats[usable], return_inverse=True, return_counts=True)
        deviations = scores - (np.bincount(repeat, scores) / n)[repeat]
        variances = np.bincount(repeat, deviations**2)[n > 1] / (n * (n - 1))[n > 1]
        return float(np.sqrt(variances.mean())) if len(variances) else np.nan


def _distinct_rows(splits: Selection) -> int:
    segment = splits.layout.locate(int(splits.numbers[0]))[0]
    assessed = np.zeros(segment.n, dtype=bool)
    for _, ks in splits.layout.runs(splits.numbers):
        for k in ks:
            assessed[segment.own_rows(range(k, k + 1), "assessment")[0]] = True
    return int(assessed.sum())
