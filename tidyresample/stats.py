"""Statistics that the intervals and tests run on many replicates at once.

Each is also an ordinary function of a split, which gives `term`, `estimate` and, where there is a
formula for it, `std_error`. All skip the rows in which one of their columns is missing.
"""

from collections.abc import Hashable
from functools import partial
from typing import Any

from tidyresample import checks
from tidyresample.inference.coefficients import Coefficients
from tidyresample.inference.kernels import moments
from tidyresample.inference.kernels.ranks import Quantile
from tidyresample.inference.statistic import AreaUnderRoc, BetweenArms, OfNumbers, Statistic

__all__ = ["corr", "difference", "mean", "median", "ols", "quantile", "ratio", "roc_auc", "std"]

_NO_VALUES = "every value is missing"


def mean(x: Hashable) -> Statistic:
    """The mean of column `x`.

    Examples
    --------
    >>> tr.stats.mean("mpg")(tr.apparent(cars)[0])["estimate"]
    [31.25]
    """
    return _of_sums(moments.mean, (x,), _NO_VALUES)


def std(x: Hashable) -> Statistic:
    """The standard deviation, dividing by n - 1. Its `std_error` is the one for normal data."""
    return _of_sums(moments.std, (x,), "there are fewer than two values")


def median(x: Hashable) -> Statistic:
    """The median. It has no `std_error`."""
    return OfNumbers(f"median({x})", (x,), partial(Quantile, 0.5), _NO_VALUES)


def quantile(x: Hashable, q: float) -> Statistic:
    """The `q` quantile, by linear interpolation. It has no `std_error`."""
    if not (checks.is_number(q) and 0 <= q <= 1):
        raise ValueError(f"`q` must be one number from 0 to 1, not {q!r}.")
    return OfNumbers(f"quantile({x}, {q:g})", (x,), partial(Quantile, float(q)), _NO_VALUES)


def ratio(numerator: Hashable, denominator: Hashable) -> Statistic:
    """The ratio of two columns' means, such as revenue for each visit."""
    return _of_sums(
        moments.ratio, (numerator, denominator), "every value is missing, or both means are 0"
    )


def corr(x: Hashable, y: Hashable) -> Statistic:
    """Pearson's correlation."""
    return _of_sums(moments.corr, (x, y), "a column is constant or missing")


def roc_auc(truth: Hashable, score: Hashable, *, pos_label: Any = None) -> Statistic:
    """The area under the ROC curve, with ties counted as half. It has no `std_error`.

    A high `score` predicts `pos_label`, which by default is the greater of `truth`'s two values.
    """
    return AreaUnderRoc(truth, score, pos_label)


def ols(formula: str) -> Statistic:
    """The least-squares coefficients of a formulaic formula, with classical standard errors.

    The design matrix is built once for each segment, so a term means the same in each replicate.
    A `.` stands for every other column but the table's keys: `by`, `group` and `index`.
    """
    return Coefficients(formula, "ols")


def difference(statistic: Statistic, between: Hashable, *, treated: Any = None) -> Statistic:
    """A statistic in one arm less the same statistic in the other. The term says which way.

    Parameters
    ----------
    statistic : another of `tr.stats`
    between : column name
        A column with two values.
    treated : optional
        The arm to subtract from. By default the greater value: 1, True, or the later in the
        alphabet.

    Examples
    --------
    >>> gap = tr.stats.difference(tr.stats.median("mpg"), between="gearbox")
    >>> gap(tr.apparent(cars)[0])
    {'term': ['median(mpg): manual - auto'], 'estimate': [4.0]}
    """
    if not isinstance(statistic, Statistic):
        raise TypeError(
            f'`statistic` must be one of `tr.stats`, such as tr.stats.mean("x"), not {statistic!r}.'
        )
    return BetweenArms(statistic, between, treated)


def _of_sums(
    formula: moments.Formula, columns: tuple[Hashable, ...], undefined_when: str
) -> Statistic:
    term = f"{formula.__name__}({', '.join(map(str, columns))})"
    return OfNumbers(term, columns, partial(moments.Moments, formula), undefined_when)
