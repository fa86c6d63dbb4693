"""Fitting each segment's chosen candidate on all of its rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.core.dependence import Serial
from tidyresample.core.layout import Layout
from tidyresample.core.segment_data import SegmentData
from tidyresample.core.segments import Segments
from tidyresample.core.selection import Selection
from tidyresample.fitting.final.choices import NONE, Choice, Texts, choose, segment_texts, verdict
from tidyresample.fitting.final.model import FinalModel
from tidyresample.fitting.final.winners import Winner
from tidyresample.fitting.learners.base import Learner, with_truth
from tidyresample.fitting.learners.function import FunctionLearner
from tidyresample.fitting.learners.routing import Route, Router, route_of
from tidyresample.fitting.learners.segmented import SegmentedLearner
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.scaled import naive_scales
from tidyresample.fitting.results import Candidate, Label, Results, results_of
from tidyresample.fitting.run import run
from tidyresample.fitting.summaries.estimates import assessing
from tidyresample.fitting.task import Task
from tidyresample.frames import collected, open_frame, wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.schema import Schema
from tidyresample.keywords import explains_keywords
from tidyresample.plans.derived import Listed
from tidyresample.running.notes import Note
from tidyresample.running.runner import OnError, Runner, report
from tidyresample.splitters.inner import AnalysisSet
from tidyresample.table.resamples import FrameT, Resamples, splits_of


@explains_keywords
def refit(
    fits: Resamples[FrameT],
    metric: str | None = None,
    *,
    model: Any = None,
    data: Any = None,
    fallback: bool = False,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_error: OnError = "raise",
) -> FinalModel:
    """Fit each segment's best candidate on all of that segment's rows, ready for new data.

    The winner is the one that `select_best` gives. It gets the same features, weights and
    `fit_params` as it did in the splits, so a model that stops early still sets a validation set
    aside. All rows of the table's data are used: keep a test set out of it.

    Parameters
    ----------
    fits : table from `tune_grid` or `fit_resamples`
    metric : str, optional
        What to choose by. By default, the first that every candidate has.
    model : str or frame, optional
        Your own choice: one `model` label, or a frame like `select_best`'s, with the `by` keys and
        a `model` for each. If the frame has other columns of the data, as `within` gives it, each
        of their values gets its own choice, and any other value gets the overall winner.
    data : frame, optional
        Other rows to fit on, such as the training and testing rows together. Their columns are read
        as the table's were. Only the segments of `fits` get models of their own.
    fallback : bool
        On a table with `by`, also fit the candidate that is chosen most often to all the rows. It
        predicts a segment that has no model, because it is new, was skipped or failed, and any row
        that its segment's model cannot.
    n_jobs, progress, on_error
        As in `fit_resamples`. Under "record", a segment that fails has no model.

    Returns
    -------
    FinalModel
        It has `predict`, `score` and `tidy`, and it pickles.

    See Also
    --------
    select_best : See the choice and its score first.
    load : Open a final model that was pickled.

    Examples
    --------
    >>> models = {"flat": "mpg ~ 1", "line": "mpg ~ weight"}
    >>> final = tr.refit(tr.fit_resamples(tr.vfold_cv(cars, v=2, by="gearbox", seed=1), models))
    >>> final.predict(cars.head(2)).round(1)
       prediction
    0        40.5
    1        37.3
    """
    splits = assessing(splits_of(fits, "fits"))
    results = results_of(splits, "refit")
    runner = Runner(n_jobs, progress, on_error)
    by = splits.layout.keys.by
    if results.assesses_test_set and data is None:
        raise ValueError(
            "`fits` is of an initial split, so `refit` would train on its testing rows. Name the "
            "rows to fit on, as in `data=split.training()`. For the model that was just scored, "
            "fit with `keep_models=True`."
        )
    if checks.flag("fallback", fallback) and not by:
        raise ValueError(
            "`fallback` has no effect without `by`, since one model predicts every row. Drop it."
        )
    choice = choose(splits, results, metric, model, may_lack=fallback or on_error == "record")
    described = verdict(splits, results, metric, choice)

    refitting = _Refitting.of(results, splits.apparent(), choice)
    if data is not None:
        refitting = refitting.on_other_rows(data)
    refitting = refitting.prepared()
    router = refitting.fit_segments(runner)
    if fallback:
        router = replace(router, default=refitting.fit_fallback(runner))
    if not router.routes and router.default is None:
        raise ValueError('No segment has a final model. Pass on_error="raise" to see why.')

    task = refitting.task
    schema = refitting.schema()
    winners = refitting.winners()
    inputs = refitting.inputs()
    return FinalModel(task.targets, task.weighted_by, inputs, schema, winners, router, described)


@dataclass(frozen=True)
class _Refitting:
    """The chosen candidates, and the rows that they are to be fitted on."""

    task: Task
    whole: Selection  # for each segment, a split that analyses all of its rows
    choice: Choice
    labels: Mapping[int, Label]  # of the chosen candidates, by number
    candidates: Mapping[int, Candidate]

    @classmethod
    def of(cls, results: Results, whole: Selection, choice: Choice) -> "_Refitting":
        all_labels = list(results.candidates)
        labels = {number: all_labels[number] for number in choice.needed}
        candidates = {number: results.candidates[label] for number, label in labels.items()}
        return cls(results.task, whole, choice, labels, candidates)

    @property
    def learners(self) -> list[Learner]:
        return [candidate.learner for candidate in self.candidates.values()]

    def inputs(self) -> tuple[Hashable, ...]:
        """The columns that new rows need."""
        keys = self.whole.layout.keys
        names = [*keys.by, *self.choice.within]
        for learner in self.learners:
            names += learner.columns(self.task)
            if isinstance(learner.leaf, FunctionLearner):  # it also sees a time in the pandas index
                names += filter(self.task.source.has_key, keys.index)
        return tuple(dict.fromkeys(names))

    def schema(self, *others: Hashable) -> Schema:
        """The types of the inputs, the outcome, the weights and any other columns."""
        task = self.task
        outcome = self.learners[0].target_columns(task)
        names = dict.fromkeys([*self.inputs(), *outcome, *task.weighted_by, *others])
        keys = [*self.whole.layout.keys.by, *self.choice.within]
        for learner in self.learners:
            keys += learner.by if isinstance(learner, SegmentedLearner) else ()
            keys += outcome if learner.classes.labels else ()
        return Schema.of(task.source, list(names), keys)

    def on_other_rows(self, data: Any) -> "_Refitting":
        """The candidates, set to be fitted on `data`, whose other columns they never see."""
        old = self.task
        keys = self.whole.layout.keys
        fit_weights = [name for learner in self.learners for name in learner.fit_weights]
        design = (*keys.identifying, *keys.strata, *keys.clusters)
        schema = self.schema(*filter(old.source.has_key, (*fit_weights, *design)))
        source = open_frame(collected(data), "data")
        for name in schema.types:
            source.name("data", name)
        source = schema.conform(source)
        # In the order that they had, which a formula's `.` and a function both see.
        kept = [name for name in old.source.places if name in schema.types]
        kept += [name for name in schema.types if name not in kept]  # levels of the old index
        source = wrap(source.take(slice(0, source.n), [n for n in kept if n in source.places]))

        task = with_truth(Task(source, old.targets, old.weighted_by), self.learners)
        candidates = {}
        for number, candidate in self.candidates.items():
            classes = candidate.learner.classes
            event = classes.event if classes.event_is_named else None
            learner = candidate.learner.with_classes(task, event)
            candidates[number] = candidate._replace(learner=learner)
        whole = _all_rows(self.whole, source, keys.by)
        return replace(self, task=task, whole=whole, candidates=candidates)

    def prepared(self) -> "_Refitting":
        candidates = {
            number: each._replace(learner=each.learner.prepared(self.task, self.whole, (), True))
            for number, each in self.candidates.items()
        }
        return replace(self, candidates=candidates)

    def fit_segments(self, runner: Runner) -> Router:
        """A router to each segment's model. A segment whose fit failed is left out."""
        whole = self.whole
        segments = segment_texts(whole)
        fitted: list[dict[int, Route]] = [{} for _ in segments]
        notes: list[Note] = []
        for number in self.candidates:
            places = np.flatnonzero([number in self.choice.needed_in(each) for each in segments])
            of_places = self._fit(number, whole[places], runner, notes)
            for place, route in zip(places.tolist(), of_places, strict=True):
                if route is not None:
                    fitted[place][number] = route
        report(whole, notes, "A segment that failed has no final model.")

        keys = []
        routes: list[Route] = []
        for place, segment, models in zip(whole.segment_places(), segments, fitted, strict=True):
            if models and (route := self._route_in(segment, models)) is not None:
                keys.append(whole.layout.segments.key(place))
                routes.append(route)
        return Router(whole.layout.keys.by, keys, routes)

    def fit_fallback(self, runner: Runner) -> Route | None:
        all_rows = _all_rows(self.whole, self.whole.source, ())
        notes: list[Note] = []
        (route,) = self._fit(self.choice.commonest, all_rows, runner, notes)
        report(all_rows, notes, "If it failed, there is no fallback.")
        return route

    def winners(self) -> list[Winner]:
        winners = []
        for number, (learner, metrics, _) in self.candidates.items():
            metrics = [self._with_scales(each) if each.naive else each for each in metrics]
            winners.append(Winner(learner.leaf, self.labels[number] or learner.name, metrics))
        return winners

    def _fit(
        self, number: int, splits: Selection, runner: Runner, notes: list[Note]
    ) -> list[Route | None]:
        """A candidate's model for each of the splits, or None. What is noted joins `notes`."""
        label = self.labels[number]
        learner = self.candidates[number].learner
        not_scored = np.zeros(len(splits.layout.segments), dtype=bool)
        plan = Results(
            self.task, {label: Candidate(learner)}, not_scored, keep_models=True, is_final=True
        )
        results, new_notes = run(plan, splits, runner)
        notes += new_notes
        models = results.outcomes[label].models
        return [None if model is None else route_of(learner, model) for model in models]

    def _route_in(self, segment: Texts, models: Mapping[int, Route]) -> Route | None:
        """A segment's model, or a router to the model that each value in it chose."""
        overall = models.get(self.choice.winners.get(segment, NONE))
        if not self.choice.within:
            return overall
        chosen = self.choice.by_value.get(segment, {})
        routes = {value: models[number] for value, number in chosen.items() if number in models}
        return Router(self.choice.within, list(routes), list(routes.values()), overall)

    def _with_scales(self, metric: Metric) -> Metric:
        """A scaled error that keeps each series' scale, since the final model keeps no rows."""
        assert metric.naive is not None
        series, series_of_row = self.task.series(metric, self.whole.layout.keys.by)
        pieces, scales = naive_scales(metric, self.task.truth, self.whole, series_of_row)
        texts = series.texts or [()]
        keys = [texts[i] for i in (pieces % len(series_of_row)).tolist()]
        by_key = dict(zip(keys, scales.tolist(), strict=True))
        return replace(metric, naive={**metric.naive, "scales": by_key})


def _all_rows(whole: Selection, source: FrameAdapter, by: tuple[Hashable, ...]) -> Selection:
    """A split of all the rows in each segment of `source`, with the design of `whole`.

    Inner splits of those rows then keep the same groups whole, and leave the same gap in time.
    """
    old = whole.layout
    keys = replace(old.keys, by=by, inherited=old.keys.by + old.keys.inherited)
    dependence = old.scheme.dependence
    if isinstance(dependence, Serial) and old.design.forecasts:
        gap = max(AnalysisSet(split).skipped_times for split in whole)
        dependence = replace(dependence, absent_times=gap)
    segments = Segments.read(source, by, old.segments.stream).in_order_of(source, keys.row_id)
    scheme = replace(old.scheme, apparent=True, dependence=dependence)
    data = SegmentData.read(source, keys, segments)
    layout = Layout.of(data, scheme, Listed.empty(len(segments)))
    layout = replace(layout, originals=old.originals if source is whole.source else None)
    return replace(Selection.of(source, layout), nesting=whole.nesting)
