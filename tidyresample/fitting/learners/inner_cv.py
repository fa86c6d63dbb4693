"""Making the cross-validation inside an estimator follow the table's design."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

from tidyresample import checks
from tidyresample.arrays.rows import Array
from tidyresample.core.selection import Selection
from tidyresample.fitting.learners.sklearn_parts import (
    is_estimator,
    is_resampler,
    parts_of,
    searched_by,
    sklearn_version,
)
from tidyresample.fitting.task import Fresh
from tidyresample.reports.cv import CrossValidator
from tidyresample.splitters.inner import AnalysisSet

_DEFAULT_FOLDS = 5
_HIDDEN = "{} chooses the rows that it is fitted on. Move it out, or use a step with no `cv`"
_RESAMPLED = "{} changes the rows first. Put that step inside the estimator that has the `cv`"
_IN_A_GRID = "a search sets it from its grid. Search with `tune_grid`, or use a step with no `cv`"
_OLD_ENCODER = "TargetEncoder takes splits only from scikit-learn 1.9. Upgrade scikit-learn"


@dataclass(frozen=True)
class Slot:
    """One `cv` parameter. `obstacle` says why it cannot be given splits, if it cannot."""

    name: str
    cv: Any
    needs_partition: bool
    obstacle: str

    @property
    def is_left_open(self) -> bool:
        """Whether it says at most how many splits to make, and not how."""
        return self.cv is None or isinstance(self.cv, Real)


def find_slots(estimator: Any, path: str = "", obstacle: str = "") -> Iterator[Slot]:
    """Every `cv` in the estimator. An `obstacle` on the `path` to it holds for all its parts."""
    from sklearn.frozen import FrozenEstimator

    if isinstance(estimator, FrozenEstimator):  # it is never fitted again
        return
    parameters = estimator.get_params(deep=False)
    # A string, such as "prefit", turns cross-validation off.
    if "cv" in parameters and not isinstance(parameters["cv"], str):
        reason = obstacle or _refuses_splits(estimator)
        yield Slot(f"{path}cv", parameters["cv"], _needs_partition(estimator), reason)
    for name, part in parts_of(estimator).items():
        hides = ""
        if not _passes_every_row(estimator, name):
            hides = _HIDDEN.format(type(estimator).__name__)
        yield from find_slots(part, f"{path}{name}__", obstacle or hides)
        if is_resampler(part):
            obstacle = obstacle or _RESAMPLED.format(type(part).__name__)
    for name, value in searched_by(estimator):
        if is_estimator(value):
            yield from find_slots(value, f"{path}estimator__{name}__", obstacle or _IN_A_GRID)
        elif name.rpartition("__")[2] == "cv" and not isinstance(value, str):
            yield Slot(f"{path}estimator__{name}", value, False, obstacle or _IN_A_GRID)


def inner_cvs(
    slots: tuple[Slot, ...],
    analysis: AnalysisSet,
    strata: Hashable,
    features: Fresh,
    truth: Array,
    warn: Callable[[str], None],
) -> dict[str, Any]:
    """The `cv` parameters to set in this split."""
    nesting = analysis.split.nesting
    nested = nesting(analysis.split) if nesting else None
    could_leak = not analysis.is_independent
    cvs = {}
    for slot in slots:
        if slot.obstacle:
            if could_leak:
                _report_obstacle(slot, warn)
        elif nested and (not slot.needs_partition or _is_partition(nested)):
            cvs[slot.name] = CrossValidator.of(nested, inner=True)
        elif could_leak and slot.is_left_open:
            cvs[slot.name] = CrossValidator.of(_by_design(slot, analysis, strata), inner=True)
        elif could_leak:
            cvs[slot.name] = _users_splitter(slot.cv, analysis, features, truth, warn)
    return cvs


def _report_obstacle(slot: Slot, warn: Callable[[str], None]) -> None:
    """Splits that the user chose are used, with a warning. Default ones are refused."""
    problem = f"`{slot.name}` cannot follow the table's design, so its splits may leak"
    if slot.is_left_open:
        raise ValueError(
            f"{problem}: {slot.obstacle}. Or choose the splits yourself, with a splitter "
            "such as `cv=KFold(5)`."
        )
    warn(f"{problem}: {slot.obstacle}. The scores are still on held-out rows.")


def _users_splitter(
    cv: Any, analysis: AnalysisSet, features: Fresh, truth: Array, warn: Callable[[str], None]
) -> Any:
    """The splitter, given the table's groups if it takes them. It gets a warning if it leaks."""
    from sklearn.model_selection import check_cv

    if _takes_groups(cv):
        sides = list(cv.split(features(), truth, analysis.groups()))
        cv = CrossValidator(partial(iter, sides), len(sides), len(truth))
    if leak := analysis.leak(check_cv(cv).split(features(), truth)):
        warn(leak)
    return cv


def require_slot(estimator: Any, slots: tuple[Slot, ...]) -> None:
    if all(slot.obstacle for slot in slots):
        why = f"that it can reach: {slots[0].obstacle}" if slots else "at all"
        raise ValueError(
            "A nested table needs an estimator with a `cv` parameter to give the inner splits "
            f"to, and {type(estimator).__name__} has none {why}. Wrap it in GridSearchCV, or use "
            "a plain table."
        )


def _by_design(slot: Slot, analysis: AnalysisSet, strata: Hashable) -> Selection:
    if slot.cv is None or isinstance(slot.cv, Integral):
        v = _DEFAULT_FOLDS if slot.cv is None else checks.integer(slot.name, slot.cv, 2)
        return analysis.folds(v, strata, slot.name, partition=slot.needs_partition)
    share = 1 - checks.proportion(slot.name, slot.cv)
    return analysis.holdout(share, strata, slot.name)


def _is_partition(table: Selection) -> bool:
    splits = table.without_apparent()
    return splits.layout.design.partitions and splits.sizes("assessment").sum() == splits.source.n


def _refuses_splits(estimator: Any) -> str:
    """Why the estimator's own `cv` cannot be a splitter, or else nothing."""
    from sklearn.linear_model import RidgeClassifierCV, RidgeCV
    from sklearn.preprocessing import TargetEncoder

    if isinstance(estimator, TargetEncoder) and sklearn_version() < (1, 9):
        return _OLD_ENCODER
    if isinstance(estimator, RidgeCV | RidgeClassifierCV):
        for option in ("store_cv_results", "alpha_per_target"):
            if getattr(estimator, option, False):
                return f"`{option}` works only by leaving out single rows. Turn it off"
    return ""


def _needs_partition(estimator: Any) -> bool:
    """Whether it builds one out-of-fold prediction for each row."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.ensemble import StackingClassifier, StackingRegressor
    from sklearn.frozen import FrozenEstimator
    from sklearn.preprocessing import TargetEncoder

    if isinstance(estimator, CalibratedClassifierCV):
        return not estimator.ensemble or isinstance(estimator.estimator, FrozenEstimator)
    return isinstance(estimator, StackingClassifier | StackingRegressor | TargetEncoder)


def _passes_every_row(estimator: Any, part: str) -> bool:
    """Whether it fits that part on the very rows that it is given, in their order."""
    from sklearn import (
        compose,
        ensemble,
        feature_selection,
        model_selection,
        multiclass,
        multioutput,
        pipeline,
    )

    if isinstance(estimator, ensemble.StackingClassifier | ensemble.StackingRegressor):
        return part == "final_estimator"
    return isinstance(
        estimator,
        pipeline.Pipeline
        | pipeline.FeatureUnion
        | compose.ColumnTransformer
        | compose.TransformedTargetRegressor
        | ensemble.VotingClassifier
        | ensemble.VotingRegressor
        | feature_selection.SelectFromModel
        | model_selection.FixedThresholdClassifier
        | multiclass.OneVsRestClassifier
        | multioutput.MultiOutputClassifier
        | multioutput.MultiOutputRegressor,
    )


def _takes_groups(cv: Any) -> bool:
    """scikit-learn's splitters declare it. Any other is given them, as `cross_val_score` would."""
    from sklearn import model_selection

    if any(type(cv) is each for each in vars(model_selection).values()):
        return bool(cv.get_metadata_routing().consumes("split", ["groups"]))
    return hasattr(cv, "split")
