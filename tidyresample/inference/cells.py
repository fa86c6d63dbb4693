"""From a method's limits to the output's cells: blanking what is unsound, and saying why.

A *row* is one term of one segment. A *unit* is what was drawn: a row of the data, or a group.
"""

from collections.abc import Callable

import numpy as np

from tidyresample.arrays.rows import Array, Mask
from tidyresample.inference.expansion import Expansion
from tidyresample.inference.methods import Method, too_few
from tidyresample.inference.report import Diagnostic, Diagnostics, missing_values, only_in
from tidyresample.statistics.jobs import Job
from tidyresample.statistics.replicates import Replicates

# Replicates expected beyond each limit: under the first there is no limit, and under the second a
# warning. The third is what the messages advise.
_LEAST_IN_A_TAIL, _ENOUGH_IN_A_TAIL, _ADVISED_IN_A_TAIL = 1, 2.5, 25

_INFINITE = "the estimate is infinite, from a division by 0 or a separated fit."
_LONE_UNIT = (
    "it may rest on a stratum of only one row or group, whose variance no bootstrap can show. "
    "Merge any such stratum or segment with a like one. With one treated unit, test with "
    "`p_value`. If the unit is a whole population, say so with `fpc` in `survey_bootstraps`."
)


def interval_cells(
    job: Job,
    terms: Replicates,
    method: Method,
    alphas: Array,
    expansion: Expansion,
    *,
    rests_on_one_unit: Mask,
    must_vary: bool,
) -> tuple[dict[str, Array], Diagnostics]:
    """The output's columns as (row, alpha), and the problems to warn of.

    With `must_vary`, replicates that are all alike show that a function ignored the weights.
    """
    levels = np.column_stack([alphas / 2, 1 - alphas / 2]).ravel()
    answer = method.limits(terms, job, levels, expansion)

    is_infinite = np.isinf(terms.estimate)
    is_refused = rests_on_one_unit & np.isfinite(terms.estimate)
    is_usable = np.isfinite(terms.estimate) & (terms.n >= 2) & ~is_refused
    lowest, highest = terms.range
    is_constant = is_usable & (highest - lowest <= terms.tie_width())
    is_constant &= np.logical_not(answer.hold_if_constant)

    n = np.where(is_constant, terms.n, answer.n)
    n[~is_usable] = 0
    limits = _possible(answer.values, terms)
    limits[is_constant] = np.nan if must_vary else lowest[is_constant, None]
    limits[~_fills_a_tail(n[:, None], alphas.repeat(2))] = np.nan
    std_error = terms.spread * np.sqrt(expansion.variance_factor)
    std_error[is_refused | (is_constant & must_vary)] = np.nan

    def cause(row: int) -> str:
        of_method = method.unusable_when if n[row] < terms.n[row] else ""
        return of_method + terms.cause(row)

    alpha = alphas.min()
    are_few = (n > 0) & ((n + 1) * alpha / 2 < _ENOUGH_IN_A_TAIL)
    problems = {
        "few": Diagnostic(are_few, lambda row: _too_few(n[row], alpha)),
        **only_in(~is_infinite & ~is_refused, missing_values(terms, n, cause)),
        "lone unit": Diagnostic(is_refused, lambda _: _LONE_UNIT),
        "infinite": Diagnostic(is_infinite, lambda _: _INFINITE),
        "constant": Diagnostic(is_constant, _why_constant(job, terms, must_vary)),
        **only_in(is_usable & ~is_constant, answer.problems | _extreme_quantiles(terms, alpha)),
    }
    cells = {
        "estimate": terms.estimate[:, None],
        "lower": limits[:, ::2],
        "upper": limits[:, 1::2],
        "std_error": std_error[:, None],
        "alpha": alphas,
        "method": answer.labels,
        "n": n[:, None].astype(np.int64),
    }
    return cells, problems


def require_enough(n: int, alpha: float) -> None:
    """Refuse a number of replicates that cannot give limits at this level."""
    if not _fills_a_tail(n, alpha):
        raise ValueError(
            f"{_too_few(n, alpha)} With so few, not one is expected beyond each limit."
        )


def _possible(limits: Array, terms: Replicates) -> Array:
    """The limits, cut off at the values that each term can take."""
    lowest = terms.per_row([estimand.lowest for estimand in terms.estimands])
    highest = terms.per_row([estimand.highest for estimand in terms.estimands])
    return np.asarray(limits.clip(lowest[:, None], highest[:, None]))


def _extreme_quantiles(terms: Replicates, alpha: float) -> Diagnostics:
    """The quantiles that lie beyond the whole sample too often for any limit that is within it.

    All n values fall below the q quantile with probability q ** n, whatever their distribution.
    """
    q = terms.per_row([estimand.quantile for estimand in terms.estimands])
    nearer_end = np.maximum(q, 1 - q)
    chance = nearer_end**terms.sample_sizes

    def sentence(row: int) -> str:
        side, limit = ("below", "upper") if q[row] > 0.5 else ("above", "lower")
        if q[row] == 0.5:
            side, limit = "on a given side of", "lower or upper"
        problem = (
            f"there is no valid {limit} limit, as {chance[row]:.0%} of samples of "
            f"{terms.sample_sizes[row]:,.0f} lie wholly {side} this quantile."
        )
        if nearer_end[row] == 1:
            return f"{problem} Use a quantile further from the end."
        needed = np.ceil(np.log(alpha / 2) / np.log(nearer_end[row]))
        return f"{problem} It needs {needed:,.0f} rows or more."

    return {"quantile": Diagnostic(~np.isnan(q) & (chance > alpha / 2), sentence)}


def _why_constant(job: Job, terms: Replicates, must_vary: bool) -> Callable[[int], str]:
    """A function that words the warning for a row whose replicates are all alike."""

    def sentence(row: int) -> str:
        if terms.estimands[row % terms.n_terms].is_share and terms.estimate[row] in (0, 1):
            return "the replicates do not vary. For a share of 0 or 1, use `int_t`."
        if not must_vary:
            return "the replicates do not vary, so the interval has no width."
        assert job.layout.scheme.override is not None
        return (
            "the replicates do not vary. The statistic must weight the rows by the column "
            f"{job.layout.scheme.override.columns[0]!r}, which is all that differs between them."
        )

    return sentence


def _fills_a_tail(n: Array | int, alpha: Array | float) -> Mask:
    """Whether, of `n` replicates, at least one is expected beyond each limit."""
    return np.asarray(np.round(n * alpha / 2, 9) >= _LEAST_IN_A_TAIL)


def _too_few(n: int, alpha: float) -> str:
    return too_few(n, f"alpha={alpha:g}", 2 * _ADVISED_IN_A_TAIL / alpha)
