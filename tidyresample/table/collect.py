"""Stacking the results of all splits into one frame."""

from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames import wrap
from tidyresample.frames.source import Source
from tidyresample.plans.base import Array
from tidyresample.table import records
from tidyresample.table.run import Function, Runner
from tidyresample.table.selection import Selection, named_apart


def collect(splits: Selection, runner: Runner, fn_or_name: Function | str) -> Any:
    source = splits.source
    if isinstance(fn_or_name, str):
        results = [
            records.read(value, fn_or_name) for value in splits.column("fn_or_name", fn_or_name)
        ]
    else:  # read where it is made, so that a malformed result is that split's failure
        checks.function("fn_or_name", fn_or_name)
        made = runner.values(splits, "fn_or_name", lambda split: records.read(fn_or_name(split)))
        results = [result or {} for result in made]
    lines = np.array([records.length(result) for result in results], dtype=np.intp)
    filled = [result for result, n in zip(results, lines, strict=True) if n] or results[:1]
    if any(isinstance(result, Source) for result in filled):
        body = source.stacked([_own_frame(source, result) for result in filled])
    else:
        body = source.build(_joined([records.as_lists(result) for result in filled]))
    return with_ids(splits, lines, wrap(body))


def with_ids(splits: Selection, lines: Array, body: Source) -> Any:
    """Put the id columns before `body`, which has so many `lines` for each split."""
    source = splits.source
    keys, ids = splits.id_columns(lines)
    ours = wrap(source.build(keys))
    keys = {name: keys[name] for name in keys if not _repeats(ours, body, name)}
    keys = named_apart(keys, body.columns)
    left = source.build(keys | named_apart(ids, [*keys, *body.columns]))
    return source.beside(left, body.frame) if body.width else left


def _repeats(keys: Source, body: Source, name: Hashable) -> bool:
    if name not in body.places:
        return False
    rows = np.arange(body.n)
    same = keys.series(name).equals(body.series(name))
    return bool(same or keys.values(name, rows) == body.values(name, rows))


def _own_frame(source: Source, result: records.Lists | Source) -> Any:
    if isinstance(result, Source) and type(result) is type(source):
        return result.frame
    return source.build(records.as_lists(result))


def _joined(results: Sequence[records.Lists]) -> records.Lists:
    names = dict.fromkeys(chain.from_iterable(results))
    return {
        name: list(chain.from_iterable(r.get(name) or [None] * records.length(r) for r in results))
        for name in names
    }
