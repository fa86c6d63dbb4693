"""Folds that are made of square blocks on a map."""

from dataclasses import replace
from functools import partial

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import lengths_of
from tidyresample.core.design import FOLDS
from tidyresample.core.layout import Scheme
from tidyresample.core.segment_data import KeyColumns, SegmentData
from tidyresample.core.segments import Segments
from tidyresample.core.spatial import Spatial, read_distance
from tidyresample.frames import open_table
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.keywords import explains_keywords
from tidyresample.plans.base import Plan
from tidyresample.plans.streams import Seed, Stream
from tidyresample.splitters.build import make_table, open_with_keys
from tidyresample.splitters.folds import repeats_text
from tidyresample.splitters.grouped import plan_group_folds
from tidyresample.table.resamples import FrameT, Resamples

_BLOCKS_ACROSS = 10


@explains_keywords
def spatial_block_cv(
    data: FrameT,
    coords: Names,
    v: int = 5,
    repeats: int = 1,
    *,
    size: float | None = None,
    buffer: float = 0,
    lonlat: bool = False,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    by: Names = None,
    skip_small: bool = False,
    row_id: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """Cross-validation that assesses whole blocks of a map, to test a model away from its rows.

    Square blocks are dealt at random to folds of about equal numbers of rows. Inner splits and
    saved tables keep the blocks and the buffer. The coordinates remain features, unless you name
    others.

    Parameters
    ----------
    coords : list of two names
        The x and y columns.
    v : int
        The number of folds.
    repeats : int
        How many times to deal the same blocks afresh.
    size : float, optional
        The side of a block. It should be about as far as you will predict from the nearest data.
        By default it is a tenth of the map's width, to two digits. With `by` it is required.
        Edges lie at its multiples, and a row on an edge is in the block that starts there.
    buffer : float
        Leave out of each analysis set the rows within this distance of an assessed one.
    lonlat : bool
        The columns are longitude and latitude in degrees, and the two lengths are kilometres.
    strata : name or list of names, optional
        Columns whose classes, or quartiles, each fold should hold in about the same shares.
    breaks, pool, by, skip_small, row_id, seed
        As in `vfold_cv`.

    Returns
    -------
    Resamples
        `v` splits for each repeat.

    See Also
    --------
    clustering_cv : Folds that are clusters of nearby rows.
    plot_splits : A map of each split.

    Examples
    --------
    >>> plots = cars.assign(x=[0, 1, 2, 3] * 2, y=[0] * 4 + [5] * 4)
    >>> tr.spatial_block_cv(plots, ["x", "y"], v=4, size=2, buffer=1, seed=1)[0]
    <Split Fold1: 5 analysis, 2 assessment>
    """
    v = checks.integer("v", v, least=2)
    repeats = checks.integer("repeats", repeats)
    checks.split_count(v * repeats)
    if len(open_table(data).names("coords", coords)) != 2:
        raise ValueError(
            f'`coords` must name two columns, as in ["x", "y"], not {checks.shown(coords)}.'
        )
    # The size of 1 is a stand-in, as the default size needs the coordinates to be read first.
    spatial = Spatial(1, read_distance("buffer", buffer), checks.flag("lonlat", lonlat))
    if size is None and by is not None:
        raise TypeError(
            "`size` is required with `by`, so that no segment's blocks depend on another's."
        )
    if size is not None and read_distance("size", size) == 0:
        raise ValueError("`size` must be above 0. Leave it out for a tenth of the map's width.")
    source, keys = open_with_keys(
        data,
        FOLDS,
        clusters=coords,
        strata=strata,
        breaks=breaks,
        pool=pool,
        by=by,
        skip_small=skip_small,
        row_id=row_id,
    )
    if size is None:
        size = _default_size(source, keys, spatial)
    spatial = replace(spatial, size=float(size))
    title = f"{v}-fold spatial block cross-validation" + repeats_text(repeats)
    planner = partial(_plan, v, repeats, spatial)
    scheme = Scheme(title, FOLDS, planner, "Fold", has_folds=True, dependence=spatial)
    return make_table(source, scheme, keys, seed)


def _default_size(source: FrameAdapter, keys: KeyColumns, spatial: Spatial) -> float:
    """A tenth of the map's width to two digits, or 1 if all rows are at one point."""
    source.load(keys.strata + keys.clusters)
    whole_map = SegmentData(source, keys, Segments.read(source, (), Stream()))
    width = np.ptp(spatial.points(whole_map), axis=0).max()
    return float(f"{width / _BLOCKS_ACROSS:.2g}") or 1


def _plan(v: int, repeats: int, spatial: Spatial, data: SegmentData) -> Plan:
    """Deal the map's blocks to folds as if they were groups, and then apply any buffer."""
    data.groups = spatial.groups(data)
    assert data.groups is not None
    n_blocks = lengths_of(data.groups.starts)
    data.refuse_small(
        n_blocks < data.capped(v),
        lambda i: (
            f"`v` = {v} needs as many blocks, but the rows lie in {n_blocks[i]:,} of `size` "
            f"{spatial.size:g}. Use smaller blocks or fewer folds."
        ),
    )
    if repeats > 1:
        data.refuse_small(
            n_blocks == v,
            lambda _: (
                f"`repeats` must be 1 when each of the {v} blocks is a fold, as every repeat would "
                f"be the same, not {repeats}. Use smaller blocks or fewer folds."
            ),
        )
    return spatial.buffered(data, plan_group_folds(v, repeats, "observations", data))
