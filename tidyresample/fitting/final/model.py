"""The deployed model: it reads new rows as its own were read, and routes them by their keys."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np

from tidyresample import checks, hints
from tidyresample.arrays.rows import Array
from tidyresample.fitting.final import formats
from tidyresample.fitting.final.evaluation import metrics_for, scores_by_segment
from tidyresample.fitting.final.winners import Winner
from tidyresample.fitting.learners.routing import Leaf, Router, shown_key
from tidyresample.fitting.learners.training import Sample
from tidyresample.fitting.metrics.metric import Metric
from tidyresample.fitting.metrics.responses import (
    Classes,
    Responses,
    is_unpredicted,
    labels_in,
    prediction_columns,
    probability_names,
)
from tidyresample.fitting.task import Task
from tidyresample.fitting.terms import TermTable
from tidyresample.frames import blank_frame, collected, open_frame, open_table
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.frames.columns import key_text
from tidyresample.frames.engines import open_query
from tidyresample.frames.engines.query import Query
from tidyresample.frames.schema import Schema, require_columns
from tidyresample.keywords import explains_keywords
from tidyresample.reports.output import Ours, build_frame
from tidyresample.table.resamples import FrameT


@dataclass(eq=False, repr=False)
class FinalModel:
    """A fitted model for each segment, from `refit`.

    It pickles without the training data, unless the model is a function, which needs them.

    See Also
    --------
    refit : Make one.
    load : Open one that was pickled.
    """

    __module__ = "tidyresample"  # the name that pickles give it

    _targets: tuple[Hashable, ...]
    _weighted_by: tuple[Hashable, ...]
    _inputs: tuple[Hashable, ...]  # the columns that it predicts from and routes by
    _schema: Schema  # of those, the target and the weights
    _winners: Sequence[Winner]
    _router: Router
    _verdict: str

    @property
    def models(self) -> dict[Any, Any]:
        """The fitted models by segment. A key is a value, a tuple of several, or None for all rows.

        The table's `by` columns come first in a key, and then a workflow's.
        """
        by_key = {}
        for leaf in self._leaves:
            names = list(leaf.keys)
            # A fallback is a segment's model only if its key starts as the others do.
            is_of_a_segment = len(names) >= max(len(self._router.by), 1)
            if not leaf.is_fallback or (is_of_a_segment and names == self._by[: len(names)]):
                by_key[shown_key(tuple(leaf.keys.values()))] = leaf.fitted.model
        return by_key

    @property
    def fallback(self) -> Any:
        """The model of all rows, which predicts a segment that has no model, or else None."""
        of_all_rows = (leaf for leaf in self._leaves if leaf.is_fallback and not leaf.keys)
        return next((leaf.fitted.model for leaf in of_all_rows), None)

    @explains_keywords
    def predict(self, frame: FrameT) -> FrameT:
        """Predict each row of a frame with the model of its segment.

        Columns are read as they were fitted, whatever their library, dtype or missing marker. A row
        with no model and no fallback has a missing prediction, and you are warned.

        Returns
        -------
        frame
            A row for each of `frame`'s, under its pandas index: `prediction`, a
            `probability_<class>` for each class, and any further columns that a function returns.
            The rows of a lazy table have no order, so it comes back as a query with these columns
            after its own. The engine predicts each batch of rows when the query is run.
        """
        if query := open_query(frame):
            return cast(FrameT, self._predict_lazily(query).native)
        source = open_frame(frame, "frame")
        responses = self._respond(Task(self._input_schema.conform(source), self._targets))
        labels = self._classes.labels
        if self._gives_probabilities and "predict_proba" not in responses:
            width = len(probability_names(labels, self._targets))
            responses["predict_proba"] = np.full((source.n, width), np.nan)
        columns = prediction_columns(responses, labels, self._targets)
        series = {name: self._as_series(source, name, values) for name, values in columns.items()}
        return cast(FrameT, source.build(series))

    @explains_keywords
    def score(self, frame: FrameT, *, metrics: Any = None, within: Names = None) -> FrameT:
        """Score the predictions for new rows, such as a test set, with any weights that were used.

        Parameters
        ----------
        frame : frame
            Of a lazy table, only the columns that are needed are collected.
        metrics : name, list or dict, optional
            As in `fit_resamples`. By default, those that the splits were scored by.
        within : name or list of names, optional
            Give a score for each value of these columns. By default they are the table's `by`
            columns, and `within=()` gives one score for all the rows.

        Returns
        -------
        frame
            The `within` columns, `metric` and `estimate`. For a lazy table it is a polars frame.
        """
        table = open_table(frame) if open_query(frame) else open_frame(frame, "frame")
        chosen = metrics_for(
            self._winners, metrics, self._classes, self._targets, self._weighted_by
        )
        by = self._router.by
        if within is not None:
            is_empty = isinstance(within, tuple | list) and not within
            by = () if is_empty else table.names("within", within)
        needed = self._scored_columns(table, chosen, by)
        source = open_frame(collected(frame, lambda _: needed), "frame")

        task = Task(self._schema.only(needed).conform(source), self._targets, self._weighted_by)
        task.truth = self._truth(task)
        responses = self._respond(task, chosen)
        scores = scores_by_segment(task, responses, self._classes, chosen, by, self._router)
        examples = task.segments(by)[0].examples
        keys = {name: source.series(name, examples.repeat(len(chosen))) for name in by}
        names = [metric.name for metric in chosen] * len(examples)
        return cast(FrameT, build_frame(source, keys, Ours(metric=names, estimate=scores.ravel())))

    def tidy(self) -> Any:
        """The coefficients or feature importances of the fitted models.

        Returns
        -------
        frame
            In the library that it was fitted on: the segments' keys, `model`, `term`, `estimate`,
            and `kind`, which is "coefficient" or "importance". A column `fallback` marks the rows
            of any fallback. A classifier adds `class`, and a model of several targets `target`.
        """
        table = TermTable(self._schema, self._targets)
        labels = {winner.learner: winner.label for winner in self._winners}
        for leaf in self._leaves:
            table.add(labels[leaf.fitted.learner] or type(leaf.fitted.model).__name__, leaf)
        table.require_some("Read what you need from the fitted models in `.models`.")
        model, keys, rest = table.columns()
        return build_frame(blank_frame(self._schema.library), keys, model, rest)

    def __repr__(self) -> str:
        models = checks.counted(len({id(model) for model in self.models.values()}), "model")
        if self._by:
            models += f", by {checks.listing(self._by)}"
        if self.fallback is not None:
            models += ", and a fallback"
        return f"<FinalModel of {checks.listing(self._targets)}: {models}>\n{self._verdict}".strip()

    if not TYPE_CHECKING:  # which would then allow any attribute

        def __getattr__(self, name: str) -> NoReturn:
            raise hints.no_attribute(self, name, hints.FINAL_MODEL)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": formats.FORMAT,
            "targets": self._targets,
            "weighted_by": self._weighted_by,
            "inputs": self._inputs,
            "schema": self._schema.state,
            "winners": [winner.state for winner in self._winners],
            "routes": formats.saved_routes(self._router, self._winners),
            "verdict": self._verdict,
        }

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        if state["format"] > formats.FORMAT:
            raise ValueError("This model was saved by a later release. Upgrade tidyresample.")
        if state["format"] == 2:
            state = formats.from_format_2(state)
        self._targets = state["targets"]
        self._weighted_by = state["weighted_by"]
        self._inputs = state["inputs"]
        self._schema = Schema.restored(state["schema"])
        self._winners = list(map(Winner.restored, state["winners"]))
        self._router = formats.restored_routes(state["routes"], self._winners)
        self._verdict = state["verdict"]

    @cached_property
    def _input_schema(self) -> Schema:
        return self._schema.only(self._inputs)

    @cached_property
    def _leaves(self) -> list[Leaf]:
        """The first model that each segment's rows reach."""
        first: dict[Hashable, Leaf] = {}
        for leaf in self._router.leaves({}):
            segment = frozenset((name, key_text(value)) for name, value in leaf.keys.items())
            first.setdefault(segment, leaf)
        return list(first.values())

    @cached_property
    def _by(self) -> list[Hashable]:
        """All the columns that choose a row's model."""
        return list(dict.fromkeys(name for leaf in self._leaves for name in leaf.keys))

    @cached_property
    def _classes(self) -> Classes:
        each = (winner.learner.classes for winner in self._winners)
        return max(each, key=lambda classes: len(classes.labels))

    @cached_property
    def _gives_probabilities(self) -> bool:
        """Whether any model does, so that every batch of rows gets the same columns."""
        fitted = (leaf.fitted for leaf in self._leaves)
        return any(learner.gives_probabilities(model) for learner, model in fitted)

    def _respond(self, task: Task, metrics: Sequence[Metric] = ()) -> Responses:
        sample = Sample(task, np.arange(task.source.n))
        responses = self._router.predict(sample, [metric.methods for metric in metrics])
        if "predict" in responses and (count := np.count_nonzero(is_unpredicted(responses))):
            reasons = [winner.learner.abstains for winner in self._winners]
            if sample.unrouted:
                remedy = "To predict such rows, give `fallback=True` to `refit` or `workflow`."
                reasons = [*sample.unrouted[:1], remedy]
            because = " ".join(dict.fromkeys(filter(None, reasons)))
            checks.warn(f"No prediction for {checks.counted(count, 'row')}. {because}")
        return responses

    def _as_series(self, source: FrameAdapter, name: Hashable, values: Array) -> Any:
        """A column of the result. Classes keep their type even if no row has one."""
        is_of_classes = values.dtype == object and str(name).startswith("prediction")
        if not (is_of_classes and all(value is None for value in values)):
            return source.as_series(str(name), values)
        labels = np.array(self._classes.labels[:1]).repeat(len(values))
        return source.as_series(str(name), np.ma.masked_array(labels, mask=True))

    def _predict_lazily(self, query: Query) -> Query:
        if not all(winner.learner.predicts_in_batches for winner in self._winners):
            raise TypeError(
                "A function must see all the new rows together, and an engine gives them in "
                f"batches. Call `{query.to_polars}` on the table first."
            )
        return query.with_results(self.predict, self._inputs)

    def _scored_columns(
        self, source: FrameAdapter, metrics: Sequence[Metric], by: tuple[Hashable, ...]
    ) -> list[Hashable]:
        require_columns(source, self._inputs, "to predict from")
        require_columns(source, self._weighted_by, "as its weights")
        outcome = self._winners[0].learner.target_columns(Task(source, self._targets))
        require_columns(source, outcome, "as the target")
        scaled = [metric.naive for metric in metrics if metric.naive]
        series = [name for each in scaled for name in source.names("series", each["series"])]
        return list(dict.fromkeys([*self._inputs, *outcome, *self._weighted_by, *by, *series]))

    def _truth(self, task: Task) -> Array:
        truth = self._winners[0].learner.truth(task)
        labels = self._classes.labels
        if labels and (new := set(labels_in(truth.ravel())) - set(labels)):
            raise ValueError(
                f"The target holds {checks.listing(sorted(new))}, but the classes that were fitted "
                f"are {checks.listing(labels)}. Recode or drop those rows."
            )
        return truth
