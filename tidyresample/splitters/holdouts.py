"""Random holdouts: one, many, or three-way."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from tidyresample import checks
from tidyresample.frames import wrap
from tidyresample.frames.source import Names
from tidyresample.plans.base import Array, Plan
from tidyresample.plans.listed import Listed
from tidyresample.plans.partitions import Partitions, holdout_sizes, label_rows
from tidyresample.plans.streams import Seed
from tidyresample.plans.windows import Windows
from tidyresample.splitters.build import build
from tidyresample.splitters.piece import Piece
from tidyresample.table.design import FORECASTS, HOLDOUTS
from tidyresample.table.initial import InitialSplit, ThreeWaySplit
from tidyresample.table.labels import Named
from tidyresample.table.layout import Layout, Scheme, Segment
from tidyresample.table.resamples import Resamples
from tidyresample.table.selection import Selection
from tidyresample.table.split import FrameT


def mc_cv(
    data: FrameT,
    prop: float = 0.75,
    times: int = 25,
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    by: Names = None,
    seed: Seed = None,
) -> Resamples[FrameT]:
    """Monte Carlo cross-validation: `times` independent random holdouts.

    Parameters
    ----------
    prop : float
        The share of rows to analyse, usually 0.75 to 0.8. That is `floor(n * prop)` rows.
    times : int
        The number of splits. Raising it keeps the earlier ones.
    strata, breaks, pool, by, seed
        As in `vfold_cv`.

    Examples
    --------
    >>> tr.mc_cv(cars, prop=0.75, times=3, seed=1)[0]
    <Split Resample1: 6 analysis, 2 assessment>
    """
    share, times = checks.share("prop", prop), checks.whole("times", times)
    title = f"Monte Carlo cross-validation ({percent(share)} analysis)"
    scheme = Scheme(title, HOLDOUTS, partial(_plan_holdouts, share, times))
    return build(data, scheme, seed, strata=strata, breaks=breaks, pool=pool, by=by)


def initial_split(
    data: FrameT,
    prop: float = 0.75,
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    seed: Seed = None,
) -> InitialSplit[FrameT]:
    """One random split into training and testing rows. The parameters are those of `mc_cv`.

    The split's `seed`, given or drawn, makes it again.

    Examples
    --------
    >>> train, test = tr.initial_split(cars, strata="gearbox", seed=1)
    >>> len(train), sorted(test["gearbox"])
    (6, ['auto', 'manual'])
    """
    return InitialSplit.of(
        mc_cv(data, prop, 1, strata=strata, breaks=breaks, pool=pool, seed=seed)[0]
    )


def initial_validation_split(
    data: FrameT,
    prop: Sequence[float] = (0.6, 0.2),
    *,
    strata: Names = None,
    breaks: int | None = None,
    pool: float = 0,
    seed: Seed = None,
) -> ThreeWaySplit[FrameT]:
    """One random split into training, validation and testing rows, all three stratified.

    Parameters
    ----------
    prop : two floats
        The shares of training and of validation rows. The rest are for testing.
    strata, breaks, pool, seed
        As in `vfold_cv`.

    Examples
    --------
    >>> tr.initial_validation_split(cars, prop=(0.5, 0.25), seed=1)
    <ThreeWaySplit: 4 training, 2 validation, 2 testing>
    # seed: 1
    """
    planner = partial(_plan_three_way, checks.two_shares("prop", prop))
    scheme = Scheme("Three-way split", HOLDOUTS, planner)
    return ThreeWaySplit(*build(data, scheme, seed, strata=strata, breaks=breaks, pool=pool))


def validation_set(split: ThreeWaySplit[FrameT]) -> Resamples[FrameT]:
    """A table of one split, which analyses the training rows and assesses the validation rows.

    Its `data` holds the training rows and then the validation rows, so nothing that is tuned on
    it can see the testing rows.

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
    reader, rows = split._validating._reader, (split.training_rows, split.validation_rows)
    source = wrap(reader.source.take(np.concatenate(rows)))
    plan = Windows(np.array([[0], [len(rows[0])], [len(rows[0])], [source.n]]))
    stream = reader.layout.segments[0].stream
    segment = Segment(slice(0, source.n), plan, Named(["validation"]), stream)
    roles = reader.layout.roles.handed_down()
    design = reader.layout.design & FORECASTS
    layout = Layout(Scheme("Validation set", design, random=False), roles, [segment], stream=stream)
    return Resamples(Selection.whole(source, layout))


def percent(share: Fraction) -> str:
    return f"{float(100 * share):.4g}%"


def checked_sizes(n: int, shares: Sequence[Fraction]) -> Array:
    sizes = holdout_sizes(n, shares)
    if not sizes.all():
        prop = ", ".join(f"{float(share):g}" for share in shares)
        raise ValueError(
            f"`prop` ({prop}) must leave a row in every part, but it cuts "
            f"{checks.counted(n, 'row')} into {sizes.tolist()}. Change `prop`, or use more rows."
        )
    return sizes


def three_way(labels: Array) -> Plan:
    """Two splits with one analysis set: one assesses the validation rows, one the testing rows."""
    training, validation, testing = (np.flatnonzero(labels == part) for part in range(3))
    return Listed([(training, validation), (training, testing)])


def _labeller(shares: Sequence[Fraction], piece: Piece) -> tuple[Callable[[int], Array], Array]:
    sizes = checked_sizes(piece.n, shares)
    piece.check_strata(least=-(-piece.n // sizes[1:].min()))
    return partial(label_rows, piece.cells(), sizes, piece.stream), sizes


def _plan_holdouts(share: Fraction, times: int, piece: Piece) -> Plan:
    label, sizes = _labeller([share], piece)
    return Partitions(label, times, range(1, 2), sizes)


def _plan_three_way(shares: Sequence[Fraction], piece: Piece) -> Plan:
    return three_way(_labeller(shares, piece)[0](0))
