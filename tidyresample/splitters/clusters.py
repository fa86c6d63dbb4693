"""Folds that are clusters of similar rows."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array
from tidyresample.core.dependence import Dependence
from tidyresample.core.design import FOLDS
from tidyresample.core.layout import Scheme
from tidyresample.core.segment_data import SegmentData
from tidyresample.core.spatial import Spatial, coordinates, read_distance
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.base import Plan
from tidyresample.plans.partitions import Partitions
from tidyresample.plans.streams import Seed
from tidyresample.splitters.build import build
from tidyresample.splitters.folds import repeats_text, require_a_row_a_fold
from tidyresample.table.resamples import FrameT, Resamples

MAX_HCLUST_ROWS = 20_000


@explains_keywords
def clustering_cv(
    data: FrameT,
    vars: Names,
    v: int = 10,
    repeats: int = 1,
    cluster_function: Literal["kmeans", "hclust"] | Callable[[Array, int], Any] = "kmeans",
    *,
    buffer: float = 0,
    by: Names = None,
    skip_small: bool = False,
    row_id: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """Cross-validation in which each fold is a cluster, to test a model far from what it saw.

    Parameters
    ----------
    vars : name or list of names
        Numeric columns to cluster on. They are not scaled.
    v : int
        The number of clusters, and so of folds.
    repeats : int
        How many times to cluster afresh.
    cluster_function : {"kmeans", "hclust"} or function
        scikit-learn's k-means or complete linkage, or a function of `(matrix, v)` that returns a
        label for each row. A seed's clusters may change with the version of scikit-learn.
    buffer : float
        Leave out of each analysis set the rows within this distance of an assessed one.
    by, skip_small, row_id, seed
        As in `vfold_cv`.

    Returns
    -------
    Resamples
        `v` splits for each repeat.

    See Also
    --------
    spatial_block_cv : Folds that are made of blocks on a map.
    group_vfold_cv : Folds of groups that a column already names.

    Examples
    --------
    >>> folds = tr.clustering_cv(cars, "weight", v=2, seed=1)
    >>> folds.map(lambda split: split.assessment()["weight"].tolist())
    [[1.0, 1.1, 1.2, 1.3], [1.8, 1.9, 2.0, 2.1]]
    """
    v = checks.integer("v", v, least=2)
    repeats = checks.integer("repeats", repeats)
    checks.split_count(v * repeats)
    if not callable(cluster_function):
        checks.one_of("cluster_function", cluster_function, ("kmeans", "hclust"))
        checks.require_extra("sklearn", "models")
    if cluster_function == "hclust" and repeats > 1:
        raise ValueError(f'`repeats` must be 1 with "hclust", which is not random, not {repeats}.')
    title = f"{v}-cluster cross-validation" + repeats_text(repeats)
    spatial = Spatial(buffer=read_distance("buffer", buffer))
    planner = partial(_plan, v, repeats, cluster_function, spatial)
    dependence = spatial if spatial.buffer else Dependence()
    return build(
        data,
        Scheme(title, FOLDS, planner, "Fold", has_folds=True, dependence=dependence),
        seed,
        by=by,
        row_id=row_id,
        skip_small=skip_small,
        clusters=vars,
    )


def _plan(v: int, repeats: int, method: Any, spatial: Spatial, data: SegmentData) -> Plan:
    """Cluster each segment into `v` folds for each repeat, and then apply any buffer."""
    require_a_row_a_fold(v, data)
    if method == "hclust":
        data.refuse(
            data.sizes > MAX_HCLUST_ROWS,
            lambda i: (
                '"hclust" needs memory for every pair of rows, so it takes at most '
                f'{MAX_HCLUST_ROWS:,}, not {data.sizes[i]:,}. Use "kmeans".'
            ),
        )
    matrix = coordinates(data, "vars")
    if not callable(method):
        points_by_segment = np.split(matrix, data.offsets[1:-1])
        data.refuse_small(
            np.array([_has_fewer_points(points, v) for points in points_by_segment]),
            lambda _: f"`vars` has fewer than `v` = {v} distinct points. Use fewer folds.",
        )
    folds = np.empty((repeats, len(matrix)), dtype=np.min_scalar_type(v))
    for i, (start, stop) in enumerate(pairwise(data.offsets.tolist())):
        for repeat in range(repeats):
            seed = data.segments.streams[i].child(repeat).seed()
            try:
                clusters = _cluster(method, matrix[start:stop], v, seed)
                folds[repeat, start:stop] = _numbered(clusters, stop - start, v)
            except ValueError as error:
                raise ValueError(data.where(i) + str(error)) from error.__cause__
    return spatial.buffered(data, Partitions.given(folds, data.offsets, v))


def neighbourhoods(data: SegmentData, most: int) -> Array:
    """Each row's k-means cluster. There are fewer than `most` only if the points are."""
    matrix = coordinates(data, "vars")
    v = min(most, len(np.unique(matrix, axis=0)))
    clusters = _cluster("kmeans", matrix, v, data.segments.stream.seed())
    return _numbered(clusters, len(matrix), v)


def _has_fewer_points(matrix: Array, v: int) -> bool:
    """Whether it has under `v` distinct rows. Its first rows nearly always settle that."""
    return len(np.unique(matrix[: 100 * v], axis=0)) < v and len(np.unique(matrix, axis=0)) < v


def _cluster(method: Any, matrix: Array, v: int, seed: int) -> Any:
    if callable(method):
        return method(matrix.copy(), v)
    from sklearn.cluster import AgglomerativeClustering, KMeans

    if method == "hclust":
        return AgglomerativeClustering(v, linkage="complete").fit_predict(matrix)
    return KMeans(v, n_init=1, random_state=seed).fit_predict(matrix)


def _numbered(labels: Any, n: int, v: int) -> Array:
    """Number the clusters by their first rows, whatever the method called them."""
    labels = np.asarray(labels)
    distinct, firsts, codes = np.unique(labels, return_index=True, return_inverse=True)
    if labels.shape != (n,) or len(distinct) != v:
        raise ValueError(
            f"`cluster_function` must give {n:,} labels in `v` = {v} clusters, not {labels.size:,} "
            f"in {len(distinct):,}. Change the function, or `v`."
        )
    rank_of_first_row = firsts.argsort().argsort()
    numbers: Array = rank_of_first_row.astype(np.min_scalar_type(v))[codes]
    return numbers
