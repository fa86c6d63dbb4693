"""Splits whose analysis sets keep their distance from the assessed rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tidyresample.arrays.rows import Array, Mask, Positions, Rows, RowSets, positions
from tidyresample.plans.base import Part, Plan
from tidyresample.threads import in_threads, thread_count

_POINTS_FOR_A_THREAD = 2**13


class Buffered(Plan):
    """Another plan, less each analysis row that is within `reach` of an assessed one.

    `points` is (row, coordinate). `dropped` holds places within each of `plan`'s analysis sets.
    """

    def __init__(self, plan: Plan, points: Array, reach: float) -> None:
        self.plan = plan
        self.count = plan.count
        self.starts = plan.starts
        self.repeats = plan.repeats

        # Each split's search for near rows is a task, so that large ones can run in threads.
        def search_for(k: int) -> Callable[[], Mask]:
            analysed = points[plan.rows(k, "analysis")]
            assessed = points[plan.rows(k, "assessment")]
            return partial(are_near, analysed, assessed, reach)

        n_segments = len(plan.starts) - 1
        threads = thread_count(None) if len(points) > _POINTS_FOR_A_THREAD * n_segments else 1
        masks = in_threads(map(search_for, range(plan.count)), threads)
        self.dropped = RowSets.of([np.flatnonzero(is_near) for is_near in masks])

    def rows(self, k: int, part: Part) -> Rows:
        rows = self.plan.rows(k, part)
        return np.delete(positions(rows), self.dropped[k]) if part == "analysis" else rows

    def sizes(self, split_numbers: Positions, part: Part) -> Positions:
        sizes = self.plan.sizes(split_numbers, part)
        return sizes - self.dropped.sizes[split_numbers] if part == "analysis" else sizes


def are_near(points: Array, others: Array, reach: float) -> Mask:
    """Whether each of `points` is within `reach` of any of `others`."""
    from scipy.spatial import cKDTree  # type: ignore[import-untyped]

    tree = cKDTree(others, balanced_tree=False)
    # The bound is exclusive, and a point exactly at the buffer's distance is within it.
    distances, _ = tree.query(points, distance_upper_bound=reach * (1 + 1e-12))
    return np.asarray(distances < np.inf)
