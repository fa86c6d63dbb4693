"""The one router. It sends each row to its segment's model, and the rest to any fallback."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import factorize
from tidyresample.arrays.rows import Positions, RowSets, complement, inverse, joined, unique
from tidyresample.fitting.learners.base import Learner
from tidyresample.fitting.learners.training import Sample
from tidyresample.fitting.metrics.responses import (
    Responses,
    Wanted,
    is_unpredicted,
    joined_responses,
    no_predictions,
    take_responses,
)
from tidyresample.frames.columns import key_text

Key: TypeAlias = tuple[Any, ...]  # a segment's value in each of the `by` columns
Known: TypeAlias = Mapping[Hashable, Any]  # a segment's values, by column


class Leaf(NamedTuple):
    """One fitted model, with the segment that it predicts."""

    keys: Known
    fitted: "Fitted"
    is_fallback: bool = False


class Route(Protocol):
    """Where rows are sent: a fitted model, or another router."""

    @property
    def model(self) -> Any:
        """What users see of it."""

    def predict(self, sample: Sample, wanted: Wanted = ()) -> Responses: ...

    def leaves(self, keys: Known) -> Iterator[Leaf]:
        """The models that may predict rows with these keys."""


class Fitted(NamedTuple):
    learner: Learner
    model: Any

    def predict(self, sample: Sample, wanted: Wanted = ()) -> Responses:
        return self.learner.predict(self.model, sample, wanted)

    def leaves(self, keys: Known) -> Iterator[Leaf]:
        yield Leaf(keys, self)


class _Answer(NamedTuple):
    places: Positions  # among a sample's rows
    responses: Responses


@dataclass(eq=False, repr=False)
class Router(Mapping[Any, Any]):
    """The model of each segment, by its key. `fallback` is the model of all rows, or None."""

    by: tuple[Hashable, ...]
    segments: Sequence[Key]
    routes: Sequence[Route]  # one for each segment, though several segments may share one
    default: Route | None = None  # the fallback's

    @property
    def fallback(self) -> Any:
        return None if self.default is None else self.default.model

    @property
    def model(self) -> "Router":
        return self

    def predict(self, sample: Sample, wanted: Wanted = ()) -> Responses:
        """The fallback predicts each row that has no model, or whose model cannot predict it."""
        if not self.by:
            return self.routes[0].predict(sample, wanted)
        answers = [_without_gaps(answer) for answer in self._ask_routes(sample, wanted)]
        rest = complement(joined([answer.places for answer in answers]), len(sample.rows))
        if len(rest):
            answers.append(_Answer(rest, self._fall_back(sample, rest, wanted)))
        order = inverse(joined([answer.places for answer in answers]))
        return take_responses(joined_responses([answer.responses for answer in answers]), order)

    def route_for(self, key: Key) -> Route | None:
        """A segment's own route, if it has one. Keys match as text, whatever their dtype."""
        place = self._places.get(_texts(key))
        return None if place is None else self.routes[place]

    def leaves(self, keys: Known) -> Iterator[Leaf]:
        """The models of the segments that agree with these keys, and then the fallback's.

        If the keys settle the segment and it has a model, the fallback is left out.
        """
        if self.by and set(self.by) <= set(keys):
            if (route := self.route_for(tuple(keys[name] for name in self.by))) is not None:
                yield from route.leaves(keys)
                return
        else:
            for segment, route in zip(self.segments, self.routes, strict=True):
                values = dict(zip(self.by, segment, strict=True))
                if all(key_text(keys[n]) == key_text(values[n]) for n in values if n in keys):
                    yield from route.leaves({**keys, **values})
        if self.default is not None:
            for leaf in self.default.leaves(keys):
                yield leaf._replace(is_fallback=True)

    def __getitem__(self, key: Any) -> Any:
        route = self.route_for(key if isinstance(key, tuple) else (key,))
        if route is None:
            raise KeyError(key)
        return route.model

    def __iter__(self) -> Iterator[Any]:
        return map(shown_key, self.segments)

    def __len__(self) -> int:
        return len(self.segments)

    def __repr__(self) -> str:
        fallback = "" if self.default is None else ", and a fallback"
        return f"<{checks.counted(len(self), 'model')} by {checks.listing(self.by)}{fallback}>"

    @cached_property
    def _places(self) -> dict[tuple[str, ...], int]:
        """The place of each segment's route. Segments that share a route get one place."""
        first_place: dict[int, int] = {}
        return {
            _texts(segment): first_place.setdefault(id(route), place)
            for place, (segment, route) in enumerate(zip(self.segments, self.routes, strict=True))
        }

    def _place_of_rows(self, sample: Sample) -> Positions:
        """The place of each row's route, or -1 if it has none."""
        segments, segment_of_row = sample.task.segments(self.by)
        codes = factorize(segment_of_row[sample.rows])
        occurring = segment_of_row[sample.rows[codes.examples()]]
        places = [self._places.get(segments.texts[i], -1) for i in occurring.tolist()]
        return np.array(places, dtype=np.intp)[codes.of_row]

    def _ask_routes(self, sample: Sample, wanted: Wanted) -> Iterator[_Answer]:
        """Ask each route once. The models of one learner are asked together, which is faster."""
        place_of_row = self._place_of_rows(sample)
        codes = factorize(place_of_row)
        rows_of_route = RowSets.sized(codes.order(), codes.sizes)
        routed = sample.routed_by(self.by)
        models_of: dict[Learner, dict[int, Any]] = defaultdict(dict)
        for code, place in enumerate(place_of_row[codes.examples()].tolist()):
            if place < 0:
                continue
            route = self.routes[place]
            if isinstance(route, Fitted):
                models_of[route.learner][code] = route.model
            else:
                rows = rows_of_route[code]
                yield _Answer(rows, route.predict(routed.part(rows), wanted))
        for learner, models in models_of.items():
            parts = rows_of_route.take(np.array(list(models)))
            responses = learner.predict_each(list(models.values()), routed, parts, wanted)
            yield _Answer(parts.rows, responses)

    def _fall_back(self, sample: Sample, rest: Positions, wanted: Wanted) -> Responses:
        if self.default is None:
            self._name_unrouted(sample)
            return no_predictions(len(rest), len(sample.task.targets))
        sample.fallbacks.append(
            f"The model of all rows predicted {len(rest):,} of "
            f"{checks.counted(len(sample.rows), 'assessment row')}, whose segments were new, "
            "too small or of one class, or whose own model could not."
        )
        return self.default.predict(sample.part(rest), wanted)

    def _name_unrouted(self, sample: Sample) -> None:
        segments, segment_of_row = sample.task.segments(self.by)
        unrouted = unique(segment_of_row[sample.rows[self._place_of_rows(sample) < 0]])
        if len(unrouted):
            keys = checks.listing("/".join(segments.texts[i]) for i in unrouted.tolist())
            sample.unrouted.append(f"No model was fitted for {checks.listing(self.by)} of {keys}.")


def route_of(learner: Learner, model: Any) -> Route:
    """The route to what a learner fitted. A worker sends back copies, which this reunites."""
    if not isinstance(model, Router):
        return Fitted(learner, model)
    routes = [Fitted(learner.leaf, route.model) for route in model.routes]
    default = None if model.default is None else Fitted(learner.leaf, model.fallback)
    return Router(model.by, model.segments, routes, default)


def shown_key(key: Key) -> Any:
    """A key as users write it: None, a value, or a tuple of several."""
    return key if len(key) > 1 else next(iter(key), None)


def _texts(key: Key) -> tuple[str, ...]:
    return tuple(map(key_text, key))


def _without_gaps(answer: _Answer) -> _Answer:
    """The answer, less the rows that its model could not predict."""
    if "predict" not in answer.responses:
        return answer
    predicted = np.flatnonzero(~is_unpredicted(answer.responses))
    if len(predicted) == len(answer.places):
        return answer
    return _Answer(answer.places[predicted], take_responses(answer.responses, predicted))
