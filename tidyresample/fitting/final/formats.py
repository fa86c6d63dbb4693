"""A final model's routes as plain values, and the upgrade of a pickle from format 2 to format 3.

A fitted model is saved as its winner's number and itself. A router is saved as a dict.
"""

import pickle
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from tidyresample.fitting.final.winners import Winner
from tidyresample.fitting.learners.routing import Fitted, Route, Router
from tidyresample.frames.column_types import ColumnType, kind_of_values, time_type_of
from tidyresample.frames.schema import Schema

FORMAT = 3
_POOLED = "<pooled>"  # the key of a fallback in format 2


def saved_routes(router: Router, winners: Sequence[Winner]) -> Any:
    numbers = {winner.learner: number for number, winner in enumerate(winners)}
    saved: dict[int, Any] = {}  # by id, so that a route which segments share is saved once

    def save(route: Route | None) -> Any:
        if id(route) not in saved and isinstance(route, Router):
            routes = list(map(save, route.routes))
            saved[id(route)] = _saved_router(route.by, route.segments, routes, save(route.default))
        elif id(route) not in saved and isinstance(route, Fitted):
            saved[id(route)] = numbers[route.learner], route.model
        return saved.get(id(route))

    return save(router)


def restored_routes(state: Any, winners: Sequence[Winner]) -> Any:
    restored: dict[int, Route] = {}

    def restore(saved: Any) -> Any:
        if id(saved) not in restored and isinstance(saved, dict):
            routes = list(map(restore, saved["routes"]))
            fallback = restore(saved["fallback"])
            restored[id(saved)] = Router(saved["by"], saved["segments"], routes, fallback)
        elif id(saved) not in restored and isinstance(saved, tuple):
            number, model = saved
            restored[id(saved)] = Fitted(winners[number].learner, model)
        return restored.get(id(saved))

    return restore(state)


def from_format_2(old: Mapping[str, Any]) -> dict[str, Any]:
    """Format 2 listed keys, models and winners side by side, with any fallback among them."""
    number_of = {won: number for number, won in enumerate(old["winners"])}
    learners = {won: pickle.loads(state["learner"]) for won, state in old["winners"].items()}
    routes: dict[Any, Any] = {}
    for key, model, won in zip(old["keys"], old["models"], old["won"].tolist(), strict=True):
        if "inner" in learners[won]:
            fitted = {segment: (number_of[won], each) for segment, each in model.items()}
            routes[key] = _router_of_format_2(learners[won]["fields"]["by"], fitted)
        else:
            routes[key] = number_of[won], model
    router = _router_of_format_2(old["by"], routes)
    schema = Schema.restored(old["schema"])
    types = {**schema.types, **_key_types(router, schema)}
    return {
        "format": 3,
        "targets": old["targets"],
        "weighted_by": old["weighted_by"],
        "inputs": tuple(types),
        "schema": Schema(schema.library, types).state,
        "winners": list(old["winners"].values()),
        "routes": router,
        "verdict": old["verdict"],
    }


def _router_of_format_2(by: tuple[Hashable, ...], routes: dict[Any, Any]) -> dict[str, Any]:
    fallback = routes.pop(_POOLED, None) if by else None
    segments = [key if len(by) > 1 else (key,) for key in routes] if by else [()]
    return _saved_router(by, segments, list(routes.values()), fallback)


def _key_types(router: Mapping[str, Any], schema: Schema) -> dict[Hashable, ColumnType]:
    """Format 2 kept no types for the table's `by` columns, but its keys show them."""
    types = {}
    for place, name in enumerate(router["by"]):
        distinct = dict.fromkeys(segment[place] for segment in router["segments"])
        keys = [key for key in distinct if key is not None]
        if name not in schema.types:
            types[name] = ColumnType(kind_of_values(keys), time=time_type_of(keys), keys=keys)
    return types


def _saved_router(
    by: tuple[Hashable, ...], segments: Sequence[Any], routes: list[Any], fallback: Any
) -> dict[str, Any]:
    return {"by": by, "segments": list(segments), "routes": routes, "fallback": fallback}
