"""Permutation tests.

A *row* is one term of one segment. It has an `estimate` from the real data, and `estimates` from
the shuffles.
"""

from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Mask
from tidyresample.inference.report import Diagnostic, Diagnostics, Report, missing_values, only_in
from tidyresample.keywords import explains_keywords
from tidyresample.running.runner import OnError, Runner
from tidyresample.statistics.evaluation import with_std_errors
from tidyresample.statistics.jobs import count_drawn
from tidyresample.statistics.replicates import Replicates, count_usable, moments
from tidyresample.table.resamples import FrameT, Resamples, StatisticLike, evaluation_of, splits_of

Alternative: TypeAlias = Literal["two-sided", "less", "greater"]

_ROUNDINGS = 100  # values this near each other are tied, as in SciPy
# The permutations that each tail needs to give a p-value of 0.05.
_LEAST_PERMUTATIONS = {"two-sided": 39, "less": 19, "greater": 19}
_PLAINLY_APART = 5  # standard errors of the shuffled estimates' mean
_LEAST_ON_EACH_SIDE = 0.025


@explains_keywords
def p_value(
    perms: Resamples[FrameT],
    statistic: StatisticLike[FrameT],
    alternative: Alternative = "two-sided",
    *,
    null: float = 0,
    adjust: Literal["max_t"] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FrameT:
    """How often shuffled data gives a statistic as extreme as the real data does.

    The real data counts as one permutation, so a p-value is never 0. A table with too few
    permutations to give a p-value of 0.05 is refused.

    If the statistic has a `std_error`, the method is "studentized": it compares the estimate less
    `null`, over that (Janssen 1997; Chung and Romano 2013), which tests that there is no effect.
    Otherwise the method is "plain": it compares the estimates, which tests that the shuffled
    columns are unrelated to all the others. A difference in spread alone can then give a small
    p-value.

    A term that the shuffle does not test has no p-value. In a regression, from `tr.stats.ols` or
    a function that returns a fitted statsmodels model, permuting a predictor tests its own terms,
    and permuting the outcome tests all but the intercept. Bare coefficients do not show what is
    tested, so return only those of the permuted predictor. Any with an intercept are refused.

    Parameters
    ----------
    perms : table from `permutations` or `sign_flips`
    statistic : statistic, expression, function or result column, or a list or dict of them
        One of `tr.stats`, a polars expression that gives one value, or a function of a split.
    alternative : {"two-sided", "less", "greater"}
        A two-sided studentized test of an estimate that is 0 without an effect compares absolute
        values. Any other two-sided test gives twice the smaller of the one-sided p-values.
    null : float
        The statistic's value when there is no effect, such as 1 for an odds ratio. It does not
        shift the data, so it cannot test an effect of some other size. If the shuffled estimates
        are plainly not around it, the test is refused. Strata that differ can move them, so there
        their own mean is used (Strasser and Weber 1999).
    adjust : {"max_t"}, optional
        Adjust the p-values for testing all of a segment's terms, so that the chance of any false
        rejection is at most the level (Westfall and Young's step-down method). It allows for
        correlation between the terms, and their scales do not matter.
    n_jobs, progress, on_error
        As in `int_pctl`.

    Returns
    -------
    frame
        A row for each segment and term, with the `by` keys, `term`, `estimate`, `p_value`, `method`
        and `n` (usable permutations).

    See Also
    --------
    permutations : shuffles a column, as a randomised experiment did
    sign_flips : for paired differences
    plot_distribution : draws the shuffled values

    Examples
    --------
    >>> perms = tr.permutations(cars, "mpg", times=999, seed=1)
    >>> tr.p_value(perms, tr.stats.corr("weight", "mpg")).round(3)
                    term  estimate  p_value       method    n
    0  corr(weight, mpg)    -0.978    0.001  studentized  999
    """
    splits = splits_of(perms, "perms")
    checks.one_of("alternative", alternative, get_args(Alternative))
    if not (checks.is_number(null) and np.isfinite(float(null))):
        raise ValueError(f"`null` must be one finite number, not {checks.shown(null)}.")
    if adjust is not None:
        checks.one_of("adjust", adjust, ["max_t"])
    n_drawn = count_drawn(splits)
    if not splits.layout.design.permutes or not n_drawn:
        raise ValueError(
            f"`perms` must hold permutations, not {checks.counted(n_drawn, 'split')} of this kind: "
            f"{splits.layout.scheme.title}. Make it with `permutations` or `sign_flips`."
        )
    evaluation = evaluation_of(splits, statistic, Runner(n_jobs, progress, on_error))
    if evaluation.times < _LEAST_PERMUTATIONS[alternative]:
        raise ValueError(_too_few(evaluation.times, alternative))

    test = _Test(alternative, float(null), bool(splits.layout.keys.strata), adjust is not None)
    report = Report(evaluation)
    for job, values in evaluation.values(with_std_errors):
        if values.terms:
            with np.errstate(all="ignore"):
                report.add(job, values.terms, *_cells(values, test))
    frame: FrameT = report.frame(answer="p_value")
    return frame


class _Test(NamedTuple):
    alternative: Alternative
    null: float
    is_stratified: bool
    is_adjusted: bool


def _cells(values: Replicates, test: _Test) -> tuple[dict[str, Array], Diagnostics]:
    """The output's columns as (row, 1), and the problems to warn of."""
    centre, is_off_centre = _centre(values, test)
    terms, is_studentized = values.studentized(centre)
    is_tested = values.per_row(values.tested)
    n = np.where(is_tested & ~np.isnan(terms.estimate), terms.n, 0)
    are_few = n < _LEAST_PERMUTATIONS[test.alternative]

    # No effect in any arrangement is a result, where any other constant is a mistake.
    all_tie = np.minimum(*values.as_low_and_as_high(_ROUNDINGS)) == values.n
    is_unchanged = all_tie & ~are_few & (values.estimate != test.null)
    # A plain test does not use `null`, so only one that was passed can be wrong.
    is_off_centre &= (is_studentized | (test.null != 0)) & ~are_few & ~is_unchanged

    n_as_low, n_as_high = terms.as_low_and_as_high(_ROUNDINGS)
    if test.alternative == "two-sided":
        least_size = np.abs(terms.estimate) - terms.tie_width(_ROUNDINGS)
        n_as_large = np.count_nonzero(np.abs(terms.estimates) >= least_size[:, None], axis=1)
        n_doubled = 2 * (np.minimum(n_as_low, n_as_high) + 1)
        # About another centre, such as a ratio's, the t statistics are far from symmetric.
        n_as_extreme = np.where(is_studentized & (centre == 0), n_as_large + 1, n_doubled)
    else:
        n_as_extreme = 1 + (n_as_low if test.alternative == "less" else n_as_high)
    p_values = np.minimum(n_as_extreme / (n + 1), 1)
    p_values[are_few | is_unchanged | is_off_centre] = np.nan

    problems = {
        **only_in(is_tested, missing_values(terms, n, values.cause)),
        "few": Diagnostic(are_few & (n > 0), lambda row: _too_few(n[row], test.alternative)),
        "untested": Diagnostic(
            is_unchanged | ~values.tested.any(),
            lambda _: "shuffling does not change it, or does not test it. Check `permute`.",
        ),
        "null": Diagnostic(is_off_centre, lambda row: _off_centre(values.estimates[row], test)),
    }
    cells = {
        "estimate": values.estimate,
        "p_value": max_t(terms, p_values, test.alternative) if test.is_adjusted else p_values,
        "method": np.where(is_studentized, "studentized", "plain"),
        "n": np.where(is_unchanged | is_off_centre, 0, n).astype(np.int64),
    }
    return {name: column[:, None] for name, column in cells.items()}, problems


def _centre(values: Replicates, test: _Test) -> tuple[Array, Mask]:
    """Each row's value when there is no effect, and the rows for which `null` is plainly not it.

    The real estimate counts as one of the shuffles, which keeps the test exact.
    """
    estimates = np.column_stack([values.estimate, values.estimates])
    mean, deviation = moments(estimates)
    tolerance = _PLAINLY_APART * deviation / np.sqrt(values.n + 1) + values.tie_width(_ROUNDINGS)
    misses_null = np.abs(mean - test.null) > tolerance
    is_around_zero = misses_null & (np.abs(mean) <= tolerance)
    if test.is_stratified:
        # Strata that differ can move the shuffles off `null`, so their own mean stands in.
        return np.where(misses_null, mean, test.null), is_around_zero
    # The mean of a skewed statistic, such as a ratio, misses even the right `null`.
    n_below = np.count_nonzero(estimates < test.null, axis=1)
    n_above = np.count_nonzero(estimates > test.null, axis=1)
    is_to_one_side = np.minimum(n_below, n_above) < _LEAST_ON_EACH_SIDE * (n_below + n_above)
    return np.full(values.n_rows, test.null), is_around_zero | (misses_null & is_to_one_side)


def _off_centre(shuffled: Array, test: _Test) -> str:
    return (
        f"the shuffled estimates are not around null={test.null:g}, as their median is "
        f"{np.nanmedian(shuffled):.3g}. Pass as `null` the statistic's value when there is no "
        "effect, such as 0 for a difference or 1 for a ratio."
    )


def _too_few(n: int, alternative: Alternative) -> str:
    return (
        f"{checks.counted(n, 'permutation')} are too few for this test, which needs at least "
        f"{_LEAST_PERMUTATIONS[alternative]}. Raise `times` to 999 or more."
    )


def max_t(terms: Replicates, p_values: Array, alternative: Alternative) -> Array:
    """Step-down adjusted p-values (Westfall and Young, 1993), for the rows that have a p-value.

    Each term is standardised by all its values, the real one among them, which keeps the test
    exact.
    """
    values = np.column_stack([terms.estimate, terms.estimates])
    mean, deviation = moments(values)
    deviation = np.where(deviation > 0, deviation, 1)
    scores = (values - np.nan_to_num(mean)[:, None]) / deviation[:, None]
    if alternative == "two-sided":
        scores = np.abs(scores)
    elif alternative == "less":
        scores = -scores
    scores[np.isnan(p_values)] = np.nan
    observed = scores[:, 0] - terms.tie_width(_ROUNDINGS) / deviation

    # As (segment, step), the rows from the least extreme to the most. Each is held against the
    # largest score of those so far.
    order = terms.by_segment(observed).argsort(axis=1)
    order += np.arange(0, terms.n_rows, terms.n_terms)[:, None]
    largest = np.fmax.accumulate(scores[order], axis=1)
    adjusted = (largest >= observed[order, None]).sum(axis=2) / count_usable(largest)
    adjusted[:, 0] = 0  # the last term left is tested alone
    adjusted = np.maximum(adjusted, p_values[order])
    # No term may have a smaller p-value than a more extreme one.
    by_row = np.empty(terms.n_rows)
    by_row[order] = np.fmax.accumulate(adjusted[:, ::-1], axis=1)[:, ::-1]
    return np.where(np.isnan(p_values), np.nan, by_row)
