"""Bootstraps whose replicates are weights: for surveys, and the Bayesian one."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import Codes
from tidyresample.arrays.rows import Array, Mask, Positions, Rows
from tidyresample.core.design import REWEIGHTED
from tidyresample.core.layout import ColumnOverride, Planner, Scheme
from tidyresample.core.segment_data import SegmentData
from tidyresample.core.segments import Segments
from tidyresample.frames import open_frame
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.frames.columns import key_text
from tidyresample.keywords import explains_keywords
from tidyresample.plans.base import Part, Plan
from tidyresample.plans.bootstraps import Multinomial
from tidyresample.plans.reweighting import Dirichlet, Domain, Reweighting, SurveyDraws
from tidyresample.plans.streams import Seed
from tidyresample.reports.output import Ours, headings
from tidyresample.splitters.bootstraps import cells_of_groups
from tidyresample.splitters.build import build
from tidyresample.table.resamples import FrameT, Resamples

_MOST_SHARED_DRAWS = 10**9


@explains_keywords
def survey_bootstraps(
    data: FrameT,
    weights: Names,
    times: int = 1000,
    *,
    strata: Names = None,
    group: Names = None,
    fpc: Names = None,
    apparent: bool = False,
    by: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """Replicate weights for a stratified or clustered sample (Rao, Wu and Yue, 1992).

    In each replicate, `analysis()` has every row, with the replicate's weight in the weight column.
    That weight can be 0. There is no assessment set. The statistics in `tr.stats` use the weight
    without being told. Your own function, an expression or `stats.vectorized` must read the column.

    Parameters
    ----------
    weights : column name, or None
        The sampling weights. None gives equal weights, in a new `weight` column.
    strata : name or list of names, optional
        The strata of the design, which are never binned. Each needs two or more units, unless
        its `fpc` is 1, which makes it a census with no variance.
    group : name or list of names, optional
        The primary sampling units, whose ids may start again in each stratum. By default, the rows.
    fpc : column name, optional
        How many such units each stratum has in the population, if they were drawn without
        replacement.
    by : name or list of names, optional
        Domains, which share the draws of the whole design. Use this, and do not filter the data.
        The units times `times` may then be a billion at most.
    times, apparent, seed
        The number of replicates, whether to add a last split with the sampling weights as they
        are, and the random seed.

    Returns
    -------
    Resamples
        `times` splits for each domain.

    See Also
    --------
    int_t : intervals on the design's degrees of freedom, and Wilson's for a share
    bayesian_bootstraps : replicate weights for a sample with no design

    Examples
    --------
    >>> sample = cars.assign(stands_for=[10, 10, 10, 10, 30, 30, 30, 30])
    >>> boots = tr.survey_bootstraps(sample, "stands_for", strata="gearbox", seed=1)
    >>> tr.int_t(boots, tr.stats.mean("mpg"))[["estimate", "std_error"]].round(1)
       estimate  std_error
    0      28.2        2.5
    """
    source = open_frame(data)
    strata_names = source.names("strata", strata)
    unit_names = source.names("group", group)
    population = None if fpc is None else source.name("fpc", fpc)
    planner = partial(_plan_survey, checks.integer("times", times), population)
    scheme = _scheme("Survey bootstrap", planner, source, weights, apparent)
    # A unit's id may start again in each stratum, so the strata are part of its key.
    group = list(dict.fromkeys(strata_names + unit_names)) if unit_names else None
    survey = strata_names if fpc is None else (*strata_names, population)
    return build(
        data, scheme, seed, weights=weights, strata=strata, group=group, by=by, survey=survey
    )


@explains_keywords
def bayesian_bootstraps(
    data: FrameT,
    times: int = 1000,
    *,
    weights: Names = None,
    group: Names = None,
    apparent: bool = False,
    by: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """The Bayesian bootstrap (Rubin, 1981), in which no replicate loses a rare level or event.

    Each replicate gives the rows Dirichlet weights with a mean of 1. `analysis()` has every row,
    with its weight in a column. The statistics in `tr.stats` use it without being told, and your
    own function must read it.

    Parameters
    ----------
    weights : column name, optional
        Weights to multiply, in whose column the product stands. Without it, the column `weight` is
        added, which takes a trailing underscore if the data has one.
    group : name or list of names, optional
        Give all rows of a group the same factor.
    by : name or list of names, optional
        Give each segment its own replicates.
    times, apparent, seed
        The number of replicates, whether to add a last split in which every factor is 1, and the
        random seed.

    Returns
    -------
    Resamples
        `times` splits for each segment, with no assessment sets.

    See Also
    --------
    int_pctl : credible intervals from the replicates
    bootstraps : draws rows, and leaves some out

    Examples
    --------
    >>> boots = tr.bayesian_bootstraps(cars[["mpg"]], seed=1)
    >>> boots[0].analysis().head(1).round(2)
       mpg  weight
    0   41    0.42
    """
    planner = partial(_plan_dirichlet, checks.integer("times", times))
    scheme = _scheme("Bayesian bootstrap", planner, open_frame(data), weights, apparent)
    return build(data, scheme, seed, weights=weights, group=group, by=by)


def _scheme(
    title: str, planner: Planner, source: FrameAdapter, weights: Names, apparent: bool
) -> Scheme:
    """A scheme that writes its replicate weights into the `weights` column, or into a new one."""
    names: Sequence[Hashable] = source.names("weights", weights, keys=False)
    if not names:
        taken = dict.fromkeys([*source.columns, *source.index_levels()])
        _, names = headings(taken, Ours(weight=None))
    override = ColumnOverride(tuple(names), _written)
    return Scheme(
        title,
        REWEIGHTED,
        planner,
        "Bootstrap",
        apparent=checks.flag("apparent", apparent),
        override=override,
    )


def _written(
    source: FrameAdapter, rows: Rows, plan: Plan, groups: Codes | None, k: int, part: Part
) -> list[Any]:
    """The weight column of split k, as a `ColumnOverride` gives it."""
    assert isinstance(plan, Reweighting)
    return [plan.row_weights(k)]


def _weights(data: SegmentData) -> Array:
    if not data.keys.weights:
        return np.ones(data.source.n)
    return data.source.weights(data.keys.weights[0])


def _plan_dirichlet(times: int, data: SegmentData) -> Plan:
    return data.by_segment(
        times, partial(_dirichlet, times, data.segments, _weights(data), data.groups)
    )


def _dirichlet(
    times: int, segments: Segments, weights: Array, groups: Codes | None, i: int
) -> Plan:
    units = groups.segment(i).of_row if groups else np.arange(segments.sizes[i])
    return Dirichlet(times, weights[segments.rows(i)], units, segments.streams[i])


def _plan_survey(times: int, fpc: Hashable, data: SegmentData) -> Plan:
    """The draws are made for the whole design, and each of the data's segments is a domain."""
    source = data.source
    stream = data.segments.stream
    for name in data.keys.strata:
        source.column(name).require_complete("strata", name)
    whole = SegmentData.read(source, replace(data.keys, by=()), Segments.read(source, (), stream))
    cells = whole.cells if whole.groups is None else cells_of_groups(whole, whole.groups)
    groups = whole.groups.of_row if whole.groups else None
    unit_of_row = Multinomial(cells, 0, stream, groups).units_of(source.n)
    stratum_of_row = cells.cell_of_slot()[unit_of_row]

    sampled = np.zeros(len(cells.sizes))
    if fpc is not None:
        sampled = _sampled_shares(whole, fpc, cells.sizes, stratum_of_row)
    _refuse_stratum(
        whole,
        ((cells.sizes == 1) & (sampled < 1))[stratum_of_row],
        "has one sampling unit, which shows no variance. Merge it with a like stratum. If the "
        "unit was certain to be chosen, give it an `fpc` of 1.",
    )
    if data.keys.by and times * cells.n > _MOST_SHARED_DRAWS:
        raise ValueError(
            f"Domains keep the draws of the whole design, and {times:,} replicates of {cells.n:,} "
            "units would take over 1 GB. Lower `times`."
        )
    design = SurveyDraws(cells, sampled, times, stream)
    domain = partial(_domain, design, data.segments, _weights(data), unit_of_row)
    return data.by_segment(times, domain)


def _sampled_shares(
    data: SegmentData, fpc: Hashable, sizes: Positions, stratum_of_row: Positions
) -> Array:
    """For each stratum, its units in the sample over those in the population."""
    data.source.column(fpc).require_complete("fpc", fpc)
    population = data.source.floats(fpc)
    _refuse_stratum(
        data,
        ~(population >= sizes[stratum_of_row]),
        f"has more sampling units than `fpc` column {fpc!r} says that its population has. Give "
        "the population's count of units, and not a share.",
    )
    share_of_row = sizes[stratum_of_row] / population
    shares = np.zeros(len(sizes))
    shares[stratum_of_row] = share_of_row
    _refuse_stratum(
        data,
        shares[stratum_of_row] != share_of_row,
        f"has several values of `fpc` column {fpc!r}. Give it one.",
    )
    return shares


def _refuse_stratum(data: SegmentData, rows: Mask, problem: str) -> None:
    """If any row is marked, raise an error that names the first one's stratum."""
    if not rows.any():
        return
    if not data.keys.strata:
        raise ValueError(f"The sample {problem}")
    first = np.flatnonzero(rows)[:1]
    values = {name: data.source.values(name, first)[0] for name in data.keys.strata}
    where = ", ".join(f"{name!r} is {key_text(value)}" for name, value in values.items())
    raise ValueError(f"The stratum where {where} {problem}")


def _domain(
    design: SurveyDraws, segments: Segments, weights: Array, units: Positions, i: int
) -> Plan:
    rows = segments.rows(i)
    return Domain(design, weights[rows], units[rows])
