"""A model for each segment, to which new rows are routed by their keys."""

import pickle
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, cast

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Array, Positions, RowSets, inverse
from tidyresample.core.segments import Segments
from tidyresample.fitting.learners.base import Learner
from tidyresample.fitting.learners.estimator import EncodedLearner, EstimatorLearner
from tidyresample.fitting.learners.formula import FormulaLearner
from tidyresample.fitting.learners.function import FunctionLearner
from tidyresample.fitting.learners.segmented import POOLED, Routes, SegmentedLearner
from tidyresample.fitting.metrics.batched import with_kernel
from tidyresample.fitting.metrics.catalogue import restored_metric, saved_metric
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import (
    Classes,
    Predictions,
    Responses,
    Wanted,
    is_unpredicted,
    joined_responses,
    labels_in,
    prediction_columns,
)
from tidyresample.fitting.metrics.scaled import with_scales
from tidyresample.fitting.task import Sample, Task
from tidyresample.frames import open_frame
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.engines import open_query
from tidyresample.frames.engines.query import Query
from tidyresample.frames.schema import Schema, kind_of_value, require_columns
from tidyresample.reports.output import Ours, build_frame
from tidyresample.table.resamples import FrameT

FORMAT = 2
_LEARNERS = {
    each.kind: each
    for each in (
        EncodedLearner,
        EstimatorLearner,
        FormulaLearner,
        FunctionLearner,
        SegmentedLearner,
    )
}


@dataclass(eq=False)
class Winner:
    """A candidate that won somewhere."""

    learner: Learner
    # Pickled metrics are opened only to score, since they may be code.
    stored: Sequence[Metric] | bytes

    @property
    def metrics(self) -> Sequence[Metric]:
        if isinstance(self.stored, bytes):
            return list(map(restored_metric, pickle.loads(self.stored)))
        return self.stored

    @property
    def state(self) -> dict[str, Any]:
        import cloudpickle  # which can pickle a lambda

        metrics = self.stored
        if not isinstance(metrics, bytes):
            metrics = cloudpickle.dumps(list(filter(_pickles, map(saved_metric, metrics))))
        return {"learner": cloudpickle.dumps(self.learner.state), "metrics": metrics}

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> "Winner":
        return cls(_learner(pickle.loads(state["learner"])), state["metrics"])


def _learner(state: Mapping[str, Any]) -> Learner:
    inner: Any = {"inner": _learner(state["inner"])} if "inner" in state else {}
    return _LEARNERS[state["kind"]](**state["fields"], **inner, classes=Classes(**state["classes"]))


def _pickles(metric: Mapping[str, Any]) -> bool:
    import cloudpickle

    try:
        cloudpickle.dumps(metric)
    except (TypeError, pickle.PicklingError) as error:
        checks.warn(f"The metric {metric['name']!r} is left out of the pickle: {error}")
        return False
    return True


class _RoutedRows(NamedTuple):
    """The segments of a new frame that one candidate won, with their models and rows."""

    winner: Winner
    segments: Positions
    models: list[Any]
    rows: RowSets


@dataclass(eq=False, repr=False)
class FinalModel:
    """A fitted model for each segment, from `refit`.

    It pickles without the training data, unless the model is a function, which needs them.
    """

    __module__ = "tidyresample"  # the name that pickles give it

    _targets: tuple[Hashable, ...]
    _weighted_by: tuple[Hashable, ...]
    _schema: Schema
    _by: tuple[Hashable, ...]
    _keys: Sequence[Any]
    _models: Array  # for each key
    _won: Positions  # for each key, the number of its winner
    _winners: Mapping[int, Winner]
    _verdict: str

    @property
    def models(self) -> dict[Any, Any]:
        """The fitted models by key: a value, a tuple for several `by` columns, or None for none.

        A fallback's key is "<pooled>".
        """
        return dict(zip(self._keys, self._models, strict=True))

    def predict(self, frame: FrameT) -> FrameT:
        """A `prediction` for each row, in order, and a `probability_<class>` for each class.

        Each row goes to the model of its `by` keys, and a key that has no model is an error unless
        there is a fallback. A pandas frame's index is kept.

        The rows of a lazy table have no order, so it comes back as a query with these columns
        after its own. The engine predicts each batch of rows when the query is run.
        """
        if query := open_query(frame):
            return cast(FrameT, self._predict_lazily(query).native)
        source = open_frame(frame, "frame")
        shares, task = self._route(source)[1], Task(self._schema.conform(source), self._targets)
        responses = joined_responses([self._respond(task, share) for share in shares])
        order = inverse(np.concatenate([share.rows.rows for share in shares]))
        labels = max((share.winner.learner.classes.labels for share in shares), key=len)
        columns = prediction_columns(
            {name: each[order] for name, each in responses.items()}, labels, self._targets
        )
        result: FrameT = source.build(
            {name: source.as_series(str(name), values) for name, values in columns.items()}
        )
        return result

    def score(self, frame: FrameT) -> FrameT:
        """Each segment's scores on new rows, such as a test set: `by` keys, `metric`, `estimate`.

        The metrics and any weights are those that the splits were scored with. Of a lazy
        table, only the columns that are needed are collected, and the result is a polars frame.
        """
        query = open_query(frame)
        source = open_frame(
            query.keep(self._scored_columns(query.columns)).collect() if query else frame, "frame"
        )
        (segments, shares), rows = self._route(source), []
        for share in shares:
            for place, (name, scores) in enumerate(self._score(source, share)):
                own = zip(share.segments.tolist(), scores.tolist(), strict=True)
                rows += [(segment, place, name, score) for segment, score in own]
        if not rows:
            raise ValueError("There is no metric to score by. Give `fit_resamples` some `metrics`.")
        places, _, names, scores = zip(*sorted(rows), strict=True)
        examples = segments.examples[list(places)]
        keys = {name: source.series(name, examples) for name in self._by}
        body = Ours(metric=list(names), estimate=np.array(scores))
        result: FrameT = build_frame(source, keys, body)
        return result

    def __repr__(self) -> str:
        by, count = (
            f", by {checks.listing(self._by)}" if self._by else "",
            checks.counted(len(self._keys), "model"),
        )
        return (
            f"<FinalModel of {checks.listing(self._targets)}: {count}{by}>\n{self._verdict}".strip()
        )

    if not TYPE_CHECKING:  # which would then allow any attribute

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(
                f"A final model has no `{name}`. `predict` gives predictions and probabilities, "
                "`.models` holds the fitted models, and `pickle.dump` saves it."
            )

    def __getstate__(self) -> dict[str, Any]:
        state = {each.name.removeprefix("_"): getattr(self, each.name) for each in fields(self)}
        winners = {number: winner.state for number, winner in self._winners.items()}
        return state | {"format": FORMAT, "schema": self._schema.state, "winners": winners}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        if state["format"] > FORMAT:
            raise ValueError("This model was saved by a later release. Upgrade tidyresample.")
        vars(self).update({each.name: state[each.name.removeprefix("_")] for each in fields(self)})
        self._schema = Schema.restored(state["schema"])
        self._winners = {number: Winner.restored(each) for number, each in state["winners"].items()}

    @cached_property
    def _routes(self) -> Routes:
        return Routes(self._by, self._keys)

    def _predict_lazily(self, query: Query) -> Query:
        if not all(winner.learner.predicts_in_batches for winner in self._winners.values()):
            raise TypeError(
                "A function must see all the new rows together, and an engine gives them in "
                f"batches. Call `{query.to_polars}` on the table first."
            )
        example = self.predict(query.first_row())
        for name in example.columns:
            query.require_new(name)
        return query.appended(self.predict, example)

    def _scored_columns(self, columns: Sequence[Hashable]) -> list[Hashable]:
        """A formula's outcome is code, which holds the names of its columns."""
        scaled = [
            each.naive for own in self._winners.values() for each in own.metrics if each.naive
        ]
        named, code = (
            {*self._schema.kinds, *self._by, *self._weighted_by},
            repr([self._targets, [each["series"] for each in scaled]]),
        )
        return [
            name for name in columns if name in named or name in self._targets or str(name) in code
        ]

    def _route(self, source: FrameAdapter) -> tuple[Segments, list[_RoutedRows]]:
        task, shares = Task(source), []
        segments, (_, places, rows) = (
            task.segments(self._by)[0],
            self._routes.find(Sample(task, np.arange(source.n))),
        )
        if (places < 0).any():
            self._require_like_keys(source)
        places[places < 0] = self._routes.pooled
        if len(unknown := np.flatnonzero(places < 0)):
            raise ValueError(
                f"No model was fitted for {checks.listing(self._by)} of "
                f"{checks.listing(segments.labels[i][:-1] for i in unknown)}, which "
                f"{checks.counted(segments.sizes[unknown].sum(), 'row')} of `frame` would need. "
                "Such a segment is new, was skipped as too small, or failed. Filter out the rows "
                "whose key is not in `.models`, or refit with `fallback=True`."
            )
        for number, winner in self._winners.items():
            if len(own := np.flatnonzero(self._won[places] == number)):
                shares.append(
                    _RoutedRows(winner, own, list(self._models[places[own]]), rows.take(own))
                )
        return segments, shares

    def _require_like_keys(self, source: FrameAdapter) -> None:
        """A key of another kind, such as 1 for "01", is not a new segment."""
        keys = [key if len(self._by) > 1 else (key,) for key in self._keys if key != POOLED]
        for name, values in zip(self._by, zip(*keys, strict=True), strict=False):
            fitted, given = (
                set(map(kind_of_value, values)) - {None},
                kind_of_value(source.first_value(name)),
            )
            if fitted and given and given not in fitted:
                kind = fitted.pop()
                raise TypeError(
                    f"Column {name!r} held {kind} when the model was fitted, but here it holds "
                    f"{given}, and some match no segment. Convert it to {kind}."
                )

    def _respond(self, task: Task, share: _RoutedRows, wanted: Wanted = ()) -> Responses:
        learner = share.winner.learner
        responses = learner.predict_each(
            share.models, Sample(task, share.rows.rows), share.rows, wanted
        )
        if learner.abstains and (missing := np.count_nonzero(is_unpredicted(responses))):
            checks.warn(f"No prediction for {checks.counted(missing, 'row')}. {learner.abstains}")
        return responses

    def _scaled(
        self, held: Predictions, metric: Metric, task: Task, rows: Positions
    ) -> Predictions:
        (series, of_row), known = task.series(metric, self._by), (metric.naive or {})["scales"]
        found = {i: known[key] for i, key in enumerate(series.texts or [()]) if key in known}
        return with_scales(
            held, of_row[rows[held.places]], np.array(list(found)), np.array(list(found.values()))
        )

    def _score(self, source: FrameAdapter, share: _RoutedRows) -> Iterator[tuple[str, Array]]:
        learner, metrics = share.winner.learner, share.winner.metrics
        require_columns(source, self._weighted_by, "as its weights")
        known = Task(source, self._targets, self._weighted_by)
        known.truth, labels = learner.truth(known), learner.classes.labels
        if labels and (new := set(labels_in(known.truth.ravel())) - set(labels)):
            raise ValueError(
                f"The target holds {checks.listing(sorted(new))}, but the classes that were fitted "
                f"are {checks.listing(labels)}. Recode or drop those rows."
            )
        task = Task(self._schema.conform(source), self._targets)
        responses = self._respond(task, share, [metric.methods for metric in metrics])
        held = known.predictions(share.rows, responses, learner.classes)
        for metric in (with_kernel(each, learner.classes, len(self._targets)) for each in metrics):
            if not metric.takes_model:
                own = learner.scored_rows(held)
                own = self._scaled(own, metric, known, share.rows.rows) if metric.naive else own
                yield metric.name, metric.scores(own, len(share.models))
                continue
            sets = zip(
                share.models,
                share.rows,
                np.split(held.places, share.rows.offsets[1:-1]),
                strict=True,
            )
            scores = (
                metric.score_model(model, learner.features(Sample(task, rows)), held.take(places))
                for model, rows, places in sets
            )
            yield metric.name, np.fromiter(scores, float)
