"""A three-way split as a table to tune on, which lacks the testing rows."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from tidyresample.arrays.rows import Positions, RowSets
from tidyresample.core.dependence import Serial
from tidyresample.core.design import FORECASTS
from tidyresample.core.hashed_query import HashedQuery
from tidyresample.core.labels import Named
from tidyresample.core.layout import Layout, Scheme
from tidyresample.core.segment_data import SegmentData
from tidyresample.core.segments import Segments
from tidyresample.core.selection import Selection
from tidyresample.plans.base import Plan
from tidyresample.plans.derived import Listed
from tidyresample.plans.hashing import HashedPartitions, HashedThreeWay
from tidyresample.plans.windows import Windows
from tidyresample.splitters.hashed import plan_hashed
from tidyresample.splitters.inner import AnalysisSet
from tidyresample.table.initial import ThreeWaySplit, validating
from tidyresample.table.resamples import FrameT, Resamples

_LABELS = Named(["validation"], np.arange(1))


def validation_set(split: ThreeWaySplit[FrameT]) -> Resamples[FrameT]:
    """A table of one split, which analyses the training rows and assesses the validation rows.

    Its `data` holds the training rows and then the validation rows, so nothing that is tuned on
    it can see the testing rows.

    Parameters
    ----------
    split : ThreeWaySplit

    Returns
    -------
    Resamples
        One split, whose id is "validation".

    See Also
    --------
    initial_validation_split : Make the three-way split.
    tune_grid : Score each candidate on the validation rows.

    Examples
    --------
    >>> split = tr.initial_validation_split(cars, prop=(0.5, 0.25), seed=1)
    >>> len(tr.validation_set(split).data)
    6
    """
    if not isinstance(split, ThreeWaySplit):
        raise TypeError(
            f"`split` must be a three-way split, not {type(split).__name__}. "
            "Make one with `initial_validation_split`."
        )
    outer = validating(split)
    if outer.reader.hashed_query is not None:
        return Resamples(_hashed(outer.reader.hashed_query))
    source, places = outer.reader.joined([split.training_rows, split.validation_rows])
    plan = _plan(places, n_training=len(split.training_rows))
    dependence = outer.layout.scheme.dependence
    if isinstance(dependence, Serial):  # the rows of the gap are not in the new data
        # Record how many times the gap held, so that horizons and inner splits still count them.
        dependence = replace(dependence, absent_times=AnalysisSet(outer).skipped_times)
    scheme = Scheme("Validation set", outer.layout.design & FORECASTS, dependence=dependence)
    segments = Segments.one(slice(0, source.n), source.n, outer.layout.segments.stream)
    layout = Layout(scheme, outer.layout.keys.handed_down(), segments, plan, _LABELS)
    return Resamples(Selection.of(source, layout))


def _plan(places: Positions, n_training: int) -> Plan:
    """One split. `places` are those of the training and then the validation rows in the data."""
    n = len(places)
    if np.array_equal(places, np.arange(n)):
        return Windows(np.array([[0], [n_training], [n_training], [n]]))
    return Listed(RowSets.of([places[:n_training]]), RowSets.of([places[n_training:]]))


def _hashed(query: HashedQuery) -> Selection:
    """The validation set of a lazy table, whose data and parts are all filters on one hash."""
    outer = query.layout
    three_way = cast(HashedThreeWay, outer.plan)
    # Hashes below `cut` are training rows, and those from there to `top` are validation rows.
    testing_split = HashedPartitions(three_way.keys, three_way.scheme, 1, cut=three_way.top)
    source = query.part_source(testing_split, 0, "analysis")  # all but the testing rows
    segments = Segments.unread(source, (), outer.segments.stream)
    data = SegmentData(source, outer.keys, segments, seed=outer.seed or 0)
    planner = partial(plan_hashed, scheme=three_way.scheme, draws=1, cut=three_way.cut)
    scheme = Scheme("Validation set", outer.design, planner, random=False)
    return Selection.of(source, Layout(scheme, outer.keys, segments, planner(data), _LABELS))
