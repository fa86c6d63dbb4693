"""Statistics that the intervals and tests run on many replicates at once.

Each is also an ordinary function of a split, which gives `term`, `estimate` and, where there is a
formula for it, `std_error`. All skip the rows in which one of their columns is missing.

A `std_error` comes from the delta method. It does not assume equal variances or normal data, it
treats a table's groups as the units, and it ignores strata. On a table of replicate weights, all
but `vectorized` use the weights, and a quantile is then Hyndman and Fan's type 2.
"""

from collections.abc import Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING, Any

from tidyresample import checks
from tidyresample.frames import is_series
from tidyresample.frames.expressions import is_expression
from tidyresample.statistics import moments
from tidyresample.statistics.base import Statistic
from tidyresample.statistics.coefficients import Coefficients
from tidyresample.statistics.columns import AreaUnderRoc, OfMoments, of_quantile
from tidyresample.statistics.differences import Difference
from tidyresample.statistics.gathered import Vectorized
from tidyresample.statistics.named import as_statistic

if TYPE_CHECKING:
    from tidyresample.frames.expressions import Expr

__all__ = [
    "corr",
    "difference",
    "mean",
    "median",
    "ols",
    "quantile",
    "ratio",
    "roc_auc",
    "std",
    "vectorized",
]

_NO_VALUES = "every value is missing"


def __dir__() -> list[str]:
    return __all__


def mean(x: Hashable, *, weights: Hashable = None) -> Statistic:
    """The mean of column `x`, which is a share if it holds only 0s and 1s, or booleans.

    Parameters
    ----------
    weights : column name, optional
        Sampling weights, none negative or missing. Rows are still drawn with equal chances, and
        each takes its weight along.

    Returns
    -------
    Statistic
        One term, with a `std_error`.

    See Also
    --------
    int_t : its best interval, which for a share is Wilson's
    stats.difference : compares it between two arms

    Examples
    --------
    >>> tr.stats.mean("mpg")(tr.apparent(cars)[0])["estimate"]
    [31.25]
    """
    _require_names(x, weights)
    if weights is None:
        return _of_sums(moments.mean, (x,), _NO_VALUES)
    term = f"mean({x}, weights={weights})"
    make = partial(moments.WeightedMean, moments.ratio)
    reason = f"{_NO_VALUES} or has no weight"
    return OfMoments(term, (x,), make, reason, (weights,), formula=moments.ratio)


def std(x: Hashable) -> Statistic:
    """The standard deviation of column `x`, dividing by n - 1.

    Returns
    -------
    Statistic
        One term, with a `std_error`.

    See Also
    --------
    int_t : its best interval, which is built on the log scale

    Examples
    --------
    >>> round(tr.stats.std("mpg")(tr.apparent(cars)[0])["estimate"][0], 2)
    7.11
    """
    return _of_sums(moments.std, (x,), "there are fewer than two values")


def median(x: Hashable) -> Statistic:
    """The median of column `x`.

    Returns
    -------
    Statistic
        One term, with no `std_error`.

    See Also
    --------
    stats.quantile : any other quantile
    int_bca : an interval that needs no standard error

    Examples
    --------
    >>> tr.stats.median("mpg")(tr.apparent(cars)[0])["estimate"]
    [31.0]
    """
    _require_names(x)
    return of_quantile(f"median({x})", x, 0.5, _NO_VALUES)


def quantile(x: Hashable, q: float) -> Statistic:
    """The `q` quantile of column `x`, by linear interpolation.

    Its intervals warn if `q` is so near 0 or 1 that the sample may well not reach it.

    Returns
    -------
    Statistic
        One term, with no `std_error`.

    See Also
    --------
    stats.median : the quantile at 0.5
    int_bca : an interval that needs no standard error

    Examples
    --------
    >>> tr.stats.quantile("mpg", 0.25)(tr.apparent(cars)[0])["estimate"]
    [25.75]
    """
    if not (checks.is_number(q) and 0 <= q <= 1):
        raise ValueError(f"`q` must be one number from 0 to 1, not {checks.shown(q)}.")
    _require_names(x)
    return of_quantile(f"quantile({x}, {q:g})", x, float(q), _NO_VALUES)


def ratio(numerator: Hashable, denominator: Hashable) -> Statistic:
    """The ratio of two columns' means, such as revenue for each visit.

    Returns
    -------
    Statistic
        One term, with a `std_error`.

    See Also
    --------
    stats.difference : compares one column between two arms

    Examples
    --------
    >>> round(tr.stats.ratio("mpg", "weight")(tr.apparent(cars)[0])["estimate"][0], 2)
    20.16
    """
    return _of_sums(
        moments.ratio, (numerator, denominator), "every value is missing, or both means are 0"
    )


def corr(x: Hashable, y: Hashable) -> Statistic:
    """Pearson's correlation of columns `x` and `y`.

    Returns
    -------
    Statistic
        One term, with a `std_error`.

    See Also
    --------
    int_t : its best interval, which is built on Fisher's scale
    p_value : tests it, on permutations of one column

    Examples
    --------
    >>> round(tr.stats.corr("mpg", "weight")(tr.apparent(cars)[0])["estimate"][0], 3)
    -0.978
    """
    return _of_sums(moments.corr, (x, y), "a column is constant or missing")


def roc_auc(truth: Hashable, score: Hashable, *, pos_label: Any = None) -> Statistic:
    """The area under the ROC curve, with ties counted as half.

    A high `score` predicts `pos_label`, which by default is the greater of `truth`'s two values.

    Returns
    -------
    Statistic
        One term, with no `std_error`.

    See Also
    --------
    int_bca : an interval that needs no standard error

    Examples
    --------
    >>> tr.stats.roc_auc("gearbox", "mpg")(tr.apparent(cars)[0])["estimate"]
    [0.6875]
    """
    _require_names(truth, score)
    return AreaUnderRoc(truth, score, pos_label)


def ols(formula: str, *, weights: Hashable = None) -> Statistic:
    """The least-squares coefficients of a formulaic formula, with HC1 or CR1 standard errors.

    The design matrix is built once for each segment, so a term means the same in each replicate.
    A `.` stands for every other column but the table's keys: `by`, `group` and `index`.

    Parameters
    ----------
    weights : column name, optional
        Weighted least squares. No weight may be negative or missing, and `.` leaves them out.

    Returns
    -------
    Statistic
        A term for each coefficient, the intercept included, each with a `std_error`.

    See Also
    --------
    reg_intervals : intervals for a regression in one call

    Examples
    --------
    >>> tr.stats.ols("mpg ~ weight")(tr.apparent(cars)[0])["term"]
    ['Intercept', 'weight']
    """
    _require_names(weights)
    return Coefficients(formula, "ols", weights=() if weights is None else (weights,))


def vectorized(fn: Callable[..., Any], *columns: Hashable) -> Statistic:
    """Any array function, called as `fn(*arrays, axis=-1)` on many replicates at once.

    Each array holds one column as floats, with a row for each replicate. `fn` gives a value for
    each row, or several stacked along a first axis, as for `scipy.stats.bootstrap`. A function
    that mixes the rows is refused. It is called from several threads, unless `n_jobs` is 1.

    Returns
    -------
    Statistic
        A term for each value that `fn` gives, with no `std_error`.

    See Also
    --------
    int_pctl : also takes any function of a split

    Examples
    --------
    >>> import numpy as np
    >>> tr.stats.vectorized(np.ptp, "mpg")(tr.apparent(cars)[0])
    {'term': ['ptp(mpg)'], 'estimate': [20.0]}
    """
    checks.function("fn", fn, "np.mean")
    if not columns:
        raise TypeError('Name the columns to pass to `fn`, as in vectorized(np.mean, "x").')
    _require_names(*columns)
    return Vectorized(fn, columns)


def difference(
    statistic: "Statistic | Expr", between: Hashable, *, treated: Any = None, relative: bool = False
) -> Statistic:
    """A statistic in one arm less the same statistic in the other. The term says which way.

    Parameters
    ----------
    statistic : another of `tr.stats`, or a polars expression
    between : column name
        A column with two values.
    treated : optional
        The arm to subtract from. By default the greater value: 1, True, or the later in the
        alphabet.
    relative : bool
        Divide by the other arm's value, which gives the lift: 0.1 is 10% more.

    Returns
    -------
    Statistic
        A term for each of those of `statistic`, with a `std_error` if that has one.

    See Also
    --------
    int_t : an interval for the difference
    p_value : tests it, on permutations of `between`

    Examples
    --------
    >>> gap = tr.stats.difference(tr.stats.median("mpg"), between="gearbox")
    >>> gap(tr.apparent(cars)[0])
    {'term': ['median(mpg): manual - auto'], 'estimate': [4.0]}
    """
    _require_names(between)
    inner = as_statistic(statistic)
    if isinstance(inner, Statistic):
        return Difference(inner, between, treated, checks.flag("relative", relative))
    raise TypeError(
        '`statistic` must be one of `tr.stats`, such as tr.stats.mean("x"), or a polars '
        f"expression, not {checks.shown(statistic)}."
    )


def _require_names(*columns: Hashable) -> None:
    if any(
        is_expression(each) or not isinstance(each, Hashable) or is_series(each) for each in columns
    ):
        raise TypeError(
            "A statistic takes column names, which name its terms. Add the column first, or use a "
            "polars expression as the statistic, such as `cs.numeric().mean()`."
        )


def _of_sums(
    formula: moments.Formula, columns: tuple[Hashable, ...], undefined_when: str
) -> Statistic:
    _require_names(*columns)
    term = f"{formula.__name__}({', '.join(map(str, columns))})"
    make = partial(moments.Moments, formula)
    return OfMoments(term, columns, make, undefined_when, formula=formula)
