"""Finding the estimates that rest on a stratum of one unit.

Such a unit is in every replicate, so the replicates show none of its variance. A jackknife shows
what it may be: each lone unit is left out in turn, and the squared changes are added up.

A *unit* is what is drawn, a row of the data or a group. A *row* of replicates is one term of one
segment.
"""

from dataclasses import replace

import numpy as np

from tidyresample.arrays.rows import Array, Mask
from tidyresample.inference.expansion import TOLERATED_WIDENING, is_hand_made
from tidyresample.plans.bootstraps import MOST_BLOCKS, Bootstraps, Draws
from tidyresample.plans.stacks import StackedDraws
from tidyresample.running.runner import Runner
from tidyresample.statistics.evaluation import Evaluation
from tidyresample.statistics.jobs import Job
from tidyresample.statistics.replicates import Replicates


def rests_on_lone_units(evaluation: Evaluation, job: Job, terms: Replicates) -> Mask:
    """The rows whose estimate needs the lone units, or whose interval they would widen by 6%."""
    if job.layout.design.reweights or is_hand_made(job):  # a survey has refused them already
        return np.zeros(terms.n_rows, dtype=bool)
    # A plan's `cells` are its strata, with the smallest first.
    has_lone_units = np.array([plan.cells.sizes[0] == 1 for plan in job.plans])
    suspects = has_lone_units.repeat(terms.n_terms)
    if not suspects.any() or any(each.column for each in evaluation.statistics):
        return suspects  # a result column cannot be worked out again without them
    variances = _unseen_variances(evaluation, job.numbers[0, has_lone_units])
    unseen = np.array(
        [variances.get((i, term), np.nan) for i in job.segments.tolist() for term in terms.terms]
    )
    is_negligible = unseen <= (TOLERATED_WIDENING**2 - 1) * terms.spread**2
    return np.asarray(suspects & ~is_negligible)


def _unseen_variances(
    evaluation: Evaluation, split_numbers: Array
) -> dict[tuple[int, object], float]:
    """The jackknife's sum for each segment and term, given one split of each segment."""
    splits = replace(evaluation.splits, numbers=split_numbers, results={})
    quiet = Runner(1, progress=False, on_error="record")
    variances = {}
    for job, terms in Evaluation(splits, evaluation.statistics, quiet).values(_with_jackknife):
        assert job.jackknife
        squares = terms.by_segment((terms.extra - terms.estimate[:, None]) ** 2)
        for i, segment in enumerate(job.segments.tolist()):
            sums = squares[i, :, : job.jackknife.plans[i].count].sum(axis=1)
            for term, variance in zip(terms.terms, sums.tolist(), strict=True):
                variances[segment, term] = variance
    return variances


def _with_jackknife(job: Job) -> Job:
    plans = list(map(_WithoutLoneUnits, job.plans, job.stack.sizes.tolist()))
    return replace(job, jackknife=StackedDraws(job.stack, plans))


class _WithoutLoneUnits(Draws):
    """Split k leaves out lone unit k, or several if they are very many. A last unit is the rest."""

    fixed_size = False

    def __init__(self, plan: Bootstraps, n_rows: int) -> None:
        n_lone = int((plan.cells.sizes == 1).sum())  # they come first, as strata go by size
        units = plan.units_of(n_rows)
        self.count = min(n_lone, MOST_BLOCKS)
        self.n_units = self.count + 1
        self.unit_of_row = np.where(units < n_lone, units % self.count, self.count)

    def counts(self, split_numbers: range) -> Array:
        is_kept: Array = np.array(split_numbers)[:, None] != np.arange(self.n_units)
        return is_kept.view(np.uint8)
