"""Finding the work that candidates have in common: leading steps, and fits that hold submodels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tidyresample.fitting.digests import Digester, Unknowable
from tidyresample.fitting.learners.base import Learner, Sharing
from tidyresample.fitting.learners.estimator import EstimatorLearner
from tidyresample.fitting.learners.sklearn_parts import final_step, is_routing
from tidyresample.fitting.learners.submodels import nesting_of


def with_shared_work(learners: Sequence[Learner]) -> list[Learner]:
    """The learners, each told what it has in common with another."""
    if len(learners) == 1:
        return list(learners)
    digester = Digester(lasting=False)
    offers = [_offered(learner.leaf, digester) for learner in learners]
    users_of_step = Counter(key for offer in offers for key in offer.steps)
    values_in_family: dict[str, set[Any]] = defaultdict(set)
    for offer in offers:
        values_in_family[offer.family].add(offer.value)

    told = []
    for learner, offer in zip(learners, offers, strict=True):
        sharing = Sharing(tuple(key for key in offer.steps if users_of_step[key] > 1))
        values = values_in_family[offer.family]
        if len(values) > 1:
            sharing = offer._replace(values=tuple(sorted(values)))
        told.append(learner.with_leaf(replace(learner.leaf, sharing=sharing)))
    return told


def _offered(learner: Learner, digester: Digester) -> Sharing:
    """Keys for all that it could share. Each is equal only if all before it is fitted alike."""
    if not isinstance(learner, EstimatorLearner) or learner.params.names_steps:
        return Sharing()
    leading_steps = _leading_steps(learner.estimator)
    if leading_steps is None:
        return Sharing()
    validation = learner.params.validation if learner.params.validates else None
    classifies = bool(learner.classes.labels)
    keys = [digester((learner.names, learner.form, learner.fit_weights, validation, classifies))]
    with suppress(Unknowable):
        for step in leading_steps:
            keys.append(digester((keys[-1], step)))
        last = final_step(learner.estimator)
        nesting = nesting_of(last)
        # Arguments to `fit` can stop a booster early, and a model that is seen must be whole.
        if nesting and not (learner.params.arguments or learner.is_shown):
            settings = last.get_params(deep=False)
            value = settings.pop(nesting.parameter)
            return Sharing(tuple(keys[1:]), digester((keys[-1], type(last), settings)), value)
    return Sharing(tuple(keys[1:]))


def _leading_steps(estimator: Any) -> list[Any] | None:
    """The steps before its last, or None if they cannot be fitted apart from it."""
    from sklearn.pipeline import Pipeline

    if not isinstance(estimator, Pipeline):
        return []
    # A subclass may fit its steps in a way of its own, though imbalanced-learn's does not.
    is_plain = type(estimator) is Pipeline or hasattr(type(estimator), "fit_resample")
    if estimator.memory or is_routing() or not is_plain:
        return None
    return [step for _, step in estimator.steps[:-1]]
