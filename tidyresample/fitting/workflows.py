"""A model with settings of its own, and the learner that any model becomes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NoReturn, get_args

from tidyresample import checks, hints
from tidyresample.core.selection import Selection
from tidyresample.fitting.learners.base import Learner
from tidyresample.fitting.learners.estimator import EncodedLearner, EstimatorLearner
from tidyresample.fitting.learners.fit_params import VALIDATION, FitParams, Params
from tidyresample.fitting.learners.formula import FormulaLearner
from tidyresample.fitting.learners.formula_encoder import encoded
from tidyresample.fitting.learners.function import FunctionLearner, Mode, takes_two_frames
from tidyresample.fitting.learners.segmented import SegmentedLearner
from tidyresample.fitting.learners.sklearn_parts import is_estimator
from tidyresample.frames import is_frame, is_series
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.frames.formulas import check_formula
from tidyresample.keywords import explains_keywords

# The settings that each kind of model has no use for.
_UNUSED = {
    "an estimator": ("mode",),
    "a formula": ("features", "formula", "fit_params", "mode"),
    "a function": ("formula", "fit_params"),
}


@dataclass(frozen=True)
class Workflow:
    """A model with settings of its own, as `workflow` returns it.

    See Also
    --------
    workflow : Make one.
    """

    model: Any
    features: Names = None
    formula: str | None = None
    by: Names = None
    min_rows: int = 1
    fit_params: Params | None = None
    fit_weights: Names = None
    mode: Mode | None = None
    fallback: bool | None = None

    if not TYPE_CHECKING:  # which would then allow any attribute

        def __getattr__(self, name: str) -> NoReturn:
            raise hints.no_attribute(self, name, hints.WORKFLOW)

    def __repr__(self) -> str:
        arguments = [repr(self.model)]
        for setting in fields(self)[1:]:
            if (value := getattr(self, setting.name)) is not setting.default:
                arguments.append(f"{setting.name}={value!r}")
        return f"workflow({', '.join(arguments)})"


@explains_keywords
def workflow(
    model: Any,
    *,
    features: Names = None,
    formula: str | None = None,
    by: Names = None,
    min_rows: int = 1,
    fallback: bool | None = None,
    fit_params: Params | None = None,
    fit_weights: Names = None,
    mode: Mode | None = None,
) -> Workflow:
    """Give one model settings of its own, such as a fit for each segment.

    Parameters
    ----------
    model : estimator, formula or function
        A scikit-learn estimator, a formula such as "y ~ x", or a function of `(train, new)`.
    features : name or list of names, optional
        In place of those that `fit_resamples` is given.
    formula : str, optional
        Make an estimator's features from the terms of a formula, whose outcome is the target.
    by : name or list of names, optional
        Fit a model to each segment of each analysis set. A kept model then maps each segment's
        key to its model, and has the model of all rows as `.fallback`.
    min_rows : int
        A segment with fewer rows, or with only one class, gets no model of its own.
    fallback : bool, optional
        Whether the same model, fitted to all the rows, predicts a segment that has no model, and
        any row that its segment's model cannot. `notes()` counts those rows. Without it, they have
        no prediction. It is on for estimators and formulas. It is off for functions, because a
        forecaster of one series gives nonsense on all of them at once.
    fit_params : dict or function, optional
        In place of those that `fit_resamples` is given.
    fit_weights : column name, optional
        Weights for the fit and not for the scores, as those that balance classes should be. They
        multiply any `weights`, and no model sees the column as a feature.
    mode : {"classification", "regression"}, optional
        What a function does. By default it classifies if the target is not numeric.

    Returns
    -------
    Workflow
        It goes wherever an estimator goes.

    See Also
    --------
    fit_resamples : Fit and score it.
    select_best : Choose between it and other models, for each segment if you like.

    Examples
    --------
    >>> models = {"pooled": "mpg ~ weight", "each": tr.workflow("mpg ~ weight", by="gearbox")}
    >>> fits = tr.fit_resamples(tr.vfold_cv(cars, v=4, strata="gearbox", seed=1), models)
    >>> tr.select_best(fits)["model"].tolist()
    ['each']
    """
    kind = _kind_of(model)
    for name, value in {"features": features, "by": by, "fit_weights": fit_weights}.items():
        if is_series(value) or is_frame(value):
            raise TypeError(f"`{name}` takes the names of columns, and not their values.")
    min_rows = checks.integer("min_rows", min_rows)
    if fallback is not None:
        fallback = checks.flag("fallback", fallback)
    if by is None and (min_rows > 1 or fallback is not None):
        name = "min_rows" if min_rows > 1 else "fallback"
        raise ValueError(f"`{name}` has no effect without `by`. Name the segments, or drop it.")
    if mode is not None:
        checks.one_of("mode", mode, get_args(Mode))
    if formula is not None:
        check_formula(formula)
    flow = Workflow(model, features, formula, by, min_rows, fit_params, fit_weights, mode, fallback)
    for name in _UNUSED[kind]:
        if getattr(flow, name) is not None:
            raise ValueError(f"`{name}` has no effect on {kind}. Leave it out.")
    if formula is not None and features is not None:
        raise ValueError("`features` has no effect on a model with a `formula`. Leave it out.")
    return flow


def as_workflow(model: Any) -> Workflow:
    return model if isinstance(model, Workflow) else workflow(model)


def read_learners(
    models: Sequence[Any], splits: Selection, features: Names, weights: Names, params: FitParams
) -> list[Learner]:
    """A learner for each model. The other arguments hold for those with no setting of their own."""
    source = splits.source
    flows = [as_workflow(model) for model in models if not isinstance(model, Learner)]
    _require_use(flows, features, params)
    # Weights that balance classes give the target away, so they are hidden from every model.
    weighted = (flow for flow in flows if flow.fit_weights is not None)
    hidden = tuple(dict.fromkeys(source.name("fit_weights", flow.fit_weights) for flow in weighted))
    reserved = (*splits.layout.keys.identifying, *source.names("weights", weights), *hidden)
    defaults = _Defaults(source, features, params, reserved, hidden)
    return [
        model if isinstance(model, Learner) else _learner_of(as_workflow(model), defaults)
        for model in models
    ]


@dataclass(frozen=True)
class _Defaults:
    """What all the models of one call have in common."""

    source: FrameAdapter
    features: Names
    params: FitParams
    reserved: tuple[Hashable, ...]
    hidden: tuple[Hashable, ...]


def _learner_of(flow: Workflow, defaults: _Defaults) -> Learner:
    model = flow.model
    by = defaults.source.names("by", flow.by)
    features = defaults.features if flow.features is None else flow.features
    params = defaults.params
    if flow.fit_params is not None:
        params = FitParams.read(flow.fit_params, float(params.validation))
    if params.arguments and not is_estimator(model):
        raise ValueError(
            f"{_kind_of(model).capitalize()} takes no `fit_params`. Give them to the estimator "
            "alone, with `tr.workflow(estimator, fit_params=...)`."
        )
    common: Any = {
        "reserved": defaults.reserved + by,
        "fit_weights": defaults.source.names("fit_weights", flow.fit_weights),
    }
    learner: Learner
    if flow.formula is not None:
        pipeline = encoded(model, flow.formula)
        learner = EncodedLearner(pipeline, None, params, text=flow.formula, **common)
    elif is_estimator(model):
        learner = EstimatorLearner(model, features, params, **common)
    elif isinstance(model, str):
        learner = FormulaLearner(model, **common)
    else:
        learner = FunctionLearner(model, features, flow.mode, defaults.hidden, **common)
    if not by:
        return learner
    has_fallback = flow.fallback
    if has_fallback is None:
        has_fallback = not isinstance(learner, FunctionLearner)
    return SegmentedLearner(learner, by, flow.min_rows, has_fallback, **common)


def _require_use(flows: Sequence[Workflow], features: Names, params: FitParams) -> None:
    """Refuse an argument that none of the models would use."""
    if features is not None and all(flow.formula or isinstance(flow.model, str) for flow in flows):
        raise ValueError("A formula names its own features. Leave `features` out.")
    validates = any(callable(flow.fit_params or params.arguments) for flow in flows)
    if params.validation != VALIDATION and not validates:
        raise ValueError(
            "`validation` has no effect unless `fit_params` is a function of the validation set, "
            "(X_valid, y_valid). Pass one, or drop `validation`."
        )


def _kind_of(model: Any) -> str:
    if isinstance(model, str):
        return "a formula"
    if is_estimator(model):
        return "an estimator"
    if isinstance(model, type) and hasattr(model, "fit"):
        raise TypeError(
            f"A model must be an estimator, and not its class. Call it: `{model.__name__}()`."
        )
    if callable(model) and not isinstance(model, type) and takes_two_frames(model):
        return "a function"
    raise TypeError(
        'A model must be a scikit-learn estimator such as Ridge(), a formula such as "y ~ x", a '
        f"function of (train, new), or a `workflow` of one of those, not {checks.shown(model)}. To "
        "run a function of a split, pass it to `rs.assign` or `collect_metrics`."
    )
