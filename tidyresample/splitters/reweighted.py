"""Bootstraps whose replicates are weights: for surveys, and the Bayesian one."""

from collections.abc import Hashable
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
        As in `bootstraps`.

    Examples
    --------
    >>> sample = cars.assign(stands_for=[10, 10, 10, 10, 30, 30, 30, 30])
    >>> boots = tr.survey_bootstraps(sample, "stands_for", strata="gearbox", seed=1)
    >>> tr.int_t(boots, tr.stats.mean("mpg"))[["estimate", "std_error"]].round(1)
       estimate  std_error
    0      28.2        2.5
    """
    source = open_frame(data)
    names, units = source.names("strata", strata), source.names("group", group)
    population = None if fpc is None else source.name("fpc", fpc)
    planner = partial(_plan_survey, checks.integer("times", times), population)
    scheme = _scheme("Survey bootstrap", planner, source, weights, apparent)
    group = list(dict.fromkeys(names + units)) if units else None
    survey = names if fpc is None else (*names, population)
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

    Each replicate gives the rows Dirichlet weights with a mean of 1. They are used as those of
    `survey_bootstraps` are, and `int_pctl` gives credible intervals.

    Parameters
    ----------
    weights : column name, optional
        Weights to multiply, in whose column the product stands. Without it, the column `weight` is
        added, which takes a trailing underscore if the data has one.
    group : name or list of names, optional
        Give all rows of a group the same factor.
    times, apparent, by, seed
        As in `bootstraps`.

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
    taken = dict.fromkeys([*source.columns, *source.index_levels()])
    names = source.names("weights", weights, keys=False) or headings(taken, Ours(weight=None))[1]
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
    assert isinstance(plan, Reweighting)
    return [plan.row_weights(k)]


def _weights(data: SegmentData) -> Array:
    return (
        data.source.weights(data.keys.weights[0]) if data.keys.weights else np.ones(data.source.n)
    )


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
    source, keys, stream = data.source, replace(data.keys, by=()), data.segments.stream
    for name in keys.strata:
        source.column(name).require_complete("strata", name)
    whole = SegmentData.read(source, keys, Segments.read(source, (), stream))
    cells = whole.cells if whole.groups is None else cells_of_groups(whole, whole.groups)
    units = Multinomial(cells, 0, stream, whole.groups.of_row if whole.groups else None).units_of(
        source.n
    )
    stratum = cells.cell_of_slot()[units]

    def refuse(rows: Mask, problem: str) -> None:
        if rows.any():
            key = (
                f"{n!r} is {key_text(source.values(n, np.flatnonzero(rows)[:1])[0])}"
                for n in keys.strata
            )
            raise ValueError(
                f"The stratum where {', '.join(key)} {problem}"
                if keys.strata
                else f"The sample {problem}"
            )

    sizes, sampled = cells.sizes[stratum], np.zeros(len(cells.sizes))
    if fpc is not None:
        source.column(fpc).require_complete("fpc", fpc)
        population = source.floats(fpc)
        refuse(
            ~(population >= sizes),
            f"has more sampling units than `fpc` column {fpc!r} says that its population has. Give "
            "the population's count of units, and not a share.",
        )
        sampled[stratum] = sizes / population
        refuse(
            sampled[stratum] != sizes / population,
            f"has several values of `fpc` column {fpc!r}. Give it one.",
        )
    refuse(
        (sizes == 1) & (sampled[stratum] < 1),
        "has one sampling unit, which shows no variance. Merge it with a like stratum. If the "
        "unit was certain to be chosen, give it an `fpc` of 1.",
    )
    if data.keys.by and times * cells.n > _MOST_SHARED_DRAWS:
        raise ValueError(
            f"Domains keep the draws of the whole design, and {times:,} replicates of {cells.n:,} "
            "units would take over 1 GB. Lower `times`."
        )
    design = SurveyDraws(cells, sampled, times, stream)
    return data.by_segment(times, partial(_domain, design, data.segments, _weights(data), units))


def _domain(
    design: SurveyDraws, segments: Segments, weights: Array, units: Positions, i: int
) -> Plan:
    rows = segments.rows(i)
    return Domain(design, weights[rows], units[rows])
