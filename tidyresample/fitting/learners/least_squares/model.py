"""A formula's rows as a least squares problem, and the fitted model that users see."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tidyresample.arrays.codes import factorize, factorize_within
from tidyresample.arrays.rows import Array, Mask, Positions, Rows, RowSets, lengths_of, ranges
from tidyresample.core.segments import codes_of
from tidyresample.fitting.learners.least_squares.solutions import Observations, Solutions
from tidyresample.fitting.task import Task
from tidyresample.frames import open_frame
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.formulas import Encoder, Formula
from tidyresample.running.results import HasCoefficients

GetEncoder: TypeAlias = Callable[[], Encoder]  # made on demand, as scores alone do not need one
_FEW_LEVELS = 30


@dataclass(eq=False, repr=False, slots=True)
class LeastSquaresFit(HasCoefficients):
    """A formula that was fitted by least squares, as `keep_models` and `refit` keep it.

    See Also
    --------
    fit_resamples : Fit a formula on each split.
    reg_intervals : Intervals for a formula's coefficients.
    """

    __module__ = "tidyresample"  # the name that pickles give it

    _encoder: Encoder
    _solutions: Solutions  # of all the fits that were made with this one
    _place: int

    @property
    def coefficients(self) -> dict[str, float]:
        """Each term's estimate, which is NaN if the rows did not determine it."""
        solution = self._solutions[np.array([self._place])]
        estimates = solution.coefficients(0).tolist()
        terms = zip(self._encoder.terms, estimates, solution.absent[0], strict=True)
        return {term: estimate for term, estimate, is_absent in terms if not is_absent}

    def predict(self, frame: Any) -> Array:
        """Predict the rows of a frame.

        Returns
        -------
        array
            A prediction for each row, which is NaN if the row cannot be predicted.
        """
        source = self._encoder.schema.conform(open_frame(frame, "frame"))
        return predict_each([self], source, RowSets.of([slice(0, source.n)]))

    def __repr__(self) -> str:
        return f"<LeastSquaresFit: {self._encoder.text}>"

    def __getstate__(self) -> dict[str, Any]:
        shared = {"encoder": self._encoder.state, "solutions": vars(self._solutions)}
        return {"format": 1, "place": self._place, **shared}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self._encoder = Encoder.restored(state["encoder"])
        self._solutions = Solutions(**state["solutions"])
        self._place = state["place"]


def predict_each(models: Sequence[LeastSquaresFit], source: FrameAdapter, sets: RowSets) -> Array:
    """Each model's predictions for its own set of rows. Those fitted together predict together."""
    predicted = np.empty(len(sets.rows))
    # Models that were fitted together share one array of slopes, in which each has its place.
    places = np.array([model._place for model in models])
    batches = factorize(np.array([id(model._solutions.slopes) for model in models]))
    for members in batches.members():
        first = models[members[0]]
        sizes = sets.sizes[members]
        lines = ranges(sets.offsets[members], sizes)
        matrix = first._encoder.matrix(source, sets.rows[lines])
        predicted[lines] = first._solutions.predict(matrix, places[members].repeat(sizes))
    return predicted


def observe(formula: Formula, task: Task, rows: Rows) -> tuple[Observations, GetEncoder]:
    """The formula's design and outcome for these rows, and what makes the design of others."""
    matrix, encoder = formula.predictor_matrix(rows)
    table = np.empty((len(matrix), matrix.shape[1] + 1))
    table[:, :-1] = matrix
    table[:, -1] = task.truth[rows]
    row_sums = np.einsum("ij->i", table)  # a quick way to find the rows with any NaN
    usable = ~np.isnan(row_sums)
    weights = None if task.weights is None else task.weights[rows]
    if weights is not None:
        usable &= weights > 0
    return Observations(table, usable, weights, formula.has_intercept), encoder


def has_own_levels(formula: Formula, rows: Rows, offsets: Positions) -> bool:
    """Whether a factor has far more levels in all the segments than in a typical one.

    One design for all of them would then be far wider than each one's own.
    """
    if len(offsets) <= 2:  # one segment
        return False
    for name in formula.class_columns():
        levels = codes_of([formula.source.column(name)[rows]])
        levels_in_segment = lengths_of(factorize_within(levels, offsets).starts)
        if len(levels.sizes) > max(_FEW_LEVELS, 3 * levels_in_segment.mean()):
            return True
    return False


def lack_a_baseline(solutions: Solutions, encoder: GetEncoder) -> Mask:
    """The fits whose rows may lack a factor's baseline level.

    Such a fit can predict, but its coefficients are undetermined until it gets a design of its own
    levels. To lack any other level only makes that level's term absent.
    """
    is_determined = (solutions.estimable | solutions.absent).all(axis=1)
    return np.asarray(~is_determined & encoder().has_classes)
