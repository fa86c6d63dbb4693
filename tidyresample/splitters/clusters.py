"""Folds that are clusters of similar rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames import wrap
from tidyresample.frames.source import Names
from tidyresample.plans.base import Array, Plan
from tidyresample.plans.partitions import Partitions
from tidyresample.plans.streams import Seed
from tidyresample.splitters.build import build
from tidyresample.splitters.folds import repeated, require_a_row_a_fold
from tidyresample.splitters.piece import Piece
from tidyresample.table.design import FOLDS
from tidyresample.table.layout import Scheme
from tidyresample.table.resamples import Resamples
from tidyresample.table.split import FrameT

MAX_HCLUST_ROWS = 20_000


def clustering_cv(
    data: FrameT,
    vars: Names,
    v: int = 10,
    repeats: int = 1,
    cluster_function: str | Callable[[Array, int], Any] = "kmeans",
    *,
    by: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """Cross-validation in which each fold is a cluster, to test a model far from what it saw.

    Parameters
    ----------
    vars : name or list of names
        Numeric columns to cluster on. They are not scaled.
    cluster_function : {"kmeans", "hclust"} or function
        scikit-learn's k-means or complete linkage, or a function of `(matrix, v)` that returns a
        label for each row. A seed's clusters may change with the version of scikit-learn.
    v, repeats, by, seed
        As in `vfold_cv`.

    Examples
    --------
    >>> folds = tr.clustering_cv(cars, "weight", v=2, seed=1)
    >>> folds.map(lambda split: split.assessment()["weight"].tolist())
    [[1.0, 1.1, 1.2, 1.3], [1.8, 1.9, 2.0, 2.1]]
    """
    v, repeats = checks.whole("v", v, least=2), checks.whole("repeats", repeats)
    checks.split_count(v * repeats)
    if not callable(cluster_function):
        checks.one_of("cluster_function", cluster_function, ("kmeans", "hclust"))
        checks.extra("sklearn", "models")
    if cluster_function == "hclust" and repeats > 1:
        raise ValueError(f'`repeats` must be 1 with "hclust", which is not random, not {repeats}.')
    title = f"{v}-cluster cross-validation" + repeated(repeats)
    planner = partial(_plan, v, repeats, cluster_function)
    return build(
        data, Scheme(title, FOLDS, planner, "Fold", has_folds=True), seed, by=by, clusters=vars
    )


def _plan(v: int, repeats: int, method: Any, piece: Piece) -> Plan:
    require_a_row_a_fold(v, piece)
    if method == "hclust" and piece.n > MAX_HCLUST_ROWS:
        raise ValueError(
            '"hclust" needs memory for every pair of rows, so it takes at most '
            f'{MAX_HCLUST_ROWS:,}, not {piece.n:,}. Use "kmeans".'
        )
    matrix = _matrix(piece)
    seeds = (piece.stream.child(repeat).seed() for repeat in range(repeats))
    draws = [_numbered(_cluster(method, matrix, v, seed), piece.n, v) for seed in seeds]
    return Partitions(draws.__getitem__, repeats, range(v))


def neighbourhoods(piece: Piece, most: int) -> Array:
    """Each row's k-means cluster. There are fewer than `most` only if the points are."""
    matrix = _matrix(piece)
    v = min(most, len(np.unique(matrix, axis=0)))
    return _numbered(_cluster("kmeans", matrix, v, piece.stream.seed()), piece.n, v)


def _matrix(piece: Piece) -> Array:
    names = piece.roles.clusters
    if not names:
        raise TypeError("`vars` must name the columns to cluster on, not None.")
    columns = []
    for name in names:
        own = wrap(piece.source.build({name: piece.source.series(name, piece.rows)}))
        columns.append(own.floats(name))
        if bad := np.count_nonzero(~np.isfinite(columns[-1])):
            raise ValueError(
                f"`vars` column {name!r} is missing or infinite in {checks.counted(bad, 'row')}. "
                "Drop those rows, or fill the column in."
            )
    return np.column_stack(columns)


def _cluster(method: Any, matrix: Array, v: int, seed: int) -> Any:
    if callable(method):
        return method(matrix.copy(), v)
    from sklearn.cluster import AgglomerativeClustering, KMeans

    if len(np.unique(matrix[: 100 * v], axis=0)) < v and len(np.unique(matrix, axis=0)) < v:
        raise ValueError(f"`vars` has fewer than `v` = {v} distinct points. Use fewer folds.")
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
    numbers: Array = firsts.argsort().argsort().astype(np.min_scalar_type(v))[codes]
    return numbers
