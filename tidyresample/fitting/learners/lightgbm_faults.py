"""Two faults of LightGBM 4.7, which would crash a fit or stop it at the wrong tree."""

import sys
import warnings
from typing import Any

import numpy as np

from tidyresample.fitting.learners.sklearn_parts import parts_of, steps_of


def takes_frame_to_lightgbm(estimator: Any) -> bool:
    """Whether LightGBM gets the features as they are. A polars categorical then aborts Python."""
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):
        return takes_frame_to_lightgbm(next(iter(steps_of(estimator).values()), None))
    if _is_a(estimator, "LGBMModel"):
        return True
    parts = parts_of(estimator).values() if hasattr(estimator, "get_params") else ()
    return any(map(takes_frame_to_lightgbm, parts))


def fit_with_coded_labels(
    model: Any, features: Any, target: Any, arguments: dict[str, Any]
) -> None:
    """Call `fit`. LightGBM codes the classes in `eval_set`, but reads `eval_y` as codes already."""
    if not (_is_a(model, "LGBMClassifier") and {"eval_X", "eval_y"} <= arguments.keys()):
        model.fit(features, target, **arguments)
        return
    classes = np.unique(np.asarray(target)).tolist()
    if classes == list(range(len(classes))):
        model.fit(features, target, **arguments)
        return
    others = dict(arguments)
    xs = others.pop("eval_X")
    ys = others.pop("eval_y")
    pairs = list(zip(xs, ys, strict=True)) if isinstance(xs, tuple) else [(xs, ys)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
        model.fit(features, target, eval_set=pairs, **others)


def _is_a(estimator: Any, name: str) -> bool:
    """LightGBM is never imported here. If the user has not, this is none of its classes."""
    return "lightgbm" in sys.modules and isinstance(
        estimator, getattr(sys.modules["lightgbm"], name)
    )
