"""Bootstrap intervals for regression coefficients, in one call."""

from typing import Any, Literal, cast

from tidyresample import checks
from tidyresample.frames import open_table
from tidyresample.frames.adapter import Names
from tidyresample.inference.bca import BCa
from tidyresample.inference.intervals import Alpha, intervals, read_alphas
from tidyresample.inference.methods import Method, Percentile
from tidyresample.inference.studentized import Studentized
from tidyresample.inference.wild import wild_intervals
from tidyresample.keywords import explains_keywords
from tidyresample.plans.streams import Seed
from tidyresample.running.runner import Runner
from tidyresample.splitters.bootstraps import bootstraps
from tidyresample.splitters.grouped import group_bootstraps
from tidyresample.statistics.coefficients import Coefficients, Model
from tidyresample.table.resamples import FrameT, splits_of

_METHODS: dict[str, Method] = {
    "t": Studentized(),
    "percentile": Percentile(),
    "bca": BCa(),
    "student-t": Studentized(),
    "BCa": BCa(),
}


@explains_keywords
def reg_intervals(
    data: FrameT,
    formula: str,
    model: Model = "ols",
    method: Literal["wild", "t", "percentile", "bca", "student-t", "BCa"] | None = None,
    times: int = 1001,
    alpha: Alpha = 0.05,
    *,
    intercept: bool = False,
    expand: bool = True,
    strata: Names = None,
    group: Names = None,
    by: Names = None,
    seed: Seed = None,
) -> FrameT:
    """Bootstrap a regression, and give an interval for each coefficient.

    Rows that lack a value for some term are skipped. A replicate counts for each term that its
    rows determine, so a rare level costs only its own terms. In a separated logit or Poisson fit
    the coefficients that diverge are infinite.

    Parameters
    ----------
    formula : str
        A formulaic formula, such as "np.log(price) ~ area + kind". A `.` stands for every other
        column but `group` and `by`.
    model : {"ols", "logit", "poisson"}
        For "logit" on a text outcome, the event is the class that sorts last.
    method : {"wild", "t", "percentile", "bca"}, optional
        By default "wild" for least squares, and "t" for the others. "wild" is the restricted wild
        bootstrap-t with Webb's weights, by `group` if there is one (Roodman, MacKinnon, Nielsen and
        Webb, 2019). It holds for unequal variances and few groups, and adds a `p_value`. Its rows
        stay fixed, so `strata` makes no difference, and its `std_error` is that of `stats.ols`.
        The others draw rows or groups. The labels "student-t" and "BCa" work too.
    intercept : bool
        Report the intercept too. It is fitted either way, unless the formula drops it.
    expand : bool
        Widen the intervals for few rows or groups, or small strata. The wild bootstrap needs no
        widening. False gives the textbook limits.
    strata, group, by : name or list of names, optional
        Draw within each stratum, draw whole groups, and give each segment its own regression.
    times, alpha, seed
        The number of replicates, 0.05 for 95% intervals, and the random seed.

    Returns
    -------
    frame
        A row for each segment, term and `alpha`, with the `by` keys, `term`, `estimate`, `lower`,
        `upper`, `std_error`, `alpha`, `method` and `n` (usable replicates). The wild bootstrap adds
        `p_value`.

    See Also
    --------
    int_t : intervals for any other model, from a function that fits it
    plot_intervals : draws the result

    Examples
    --------
    >>> fit = tr.reg_intervals(cars, "mpg ~ weight", seed=1)
    >>> fit[["term", "estimate", "lower", "upper"]].round(1)
         term  estimate  lower  upper
    0  weight     -15.7  -18.1  -12.0
    """
    if isinstance(data, str) and not isinstance(formula, str):
        raise TypeError(f"The data comes first, as in `reg_intervals(data, {data!r})`.")
    statistic = Coefficients(formula, model, checks.flag("intercept", intercept))
    expand = checks.flag("expand", expand)
    if method is None:
        method = "wild" if model == "ols" else "t"
    checks.one_of("method", method, ["wild", *_METHODS])
    if method == "wild":
        if model != "ols":
            raise ValueError(
                f'The wild bootstrap is for least squares. For {model!r}, use method="t".'
            )
        open_table(data).names("strata", strata)  # refuses an unknown column, though it is unused
        strata = None
    options: dict[str, Any] = {"times": times, "strata": strata, "by": by, "seed": seed}
    if group is None:
        boots = bootstraps(data, **options)
    else:
        boots = group_bootstraps(data, group, **options)
    if method == "wild":
        return cast(FrameT, wild_intervals(splits_of(boots), statistic, read_alphas(alpha)))
    return cast(FrameT, intervals(boots, statistic, alpha, _METHODS[method], expand, Runner()))
