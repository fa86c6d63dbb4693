"""Stacking the results of all splits into one frame."""

from collections.abc import Hashable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from tidyresample import checks
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.plans.arrays import Positions
from tidyresample.plans.offsets import segment_of
from tidyresample.reports.output import Ours, build_frame, id_columns, repeated
from tidyresample.running import records
from tidyresample.running.batched import collected
from tidyresample.running.batched.members import StatisticLike, as_function, is_several, members
from tidyresample.running.batched.statistic import Statistic
from tidyresample.running.runner import Runner
from tidyresample.table.selection import Selection


def collect(splits: Selection, runner: Runner, fn_or_name: StatisticLike[Any]) -> Any:
    source, function = splits.source, as_function(fn_or_name)
    if is_several(function) or isinstance(function, Statistic):
        statistics = members(function, "fn_or_name")
        if found := collected.in_batches(splits, statistics, runner):
            terms = repeated(source, found.terms, found.term_of_line)
            body = source.build(collected.as_columns(terms, found.values))
            return with_ids(splits, found.counts, wrap(body))
        function = partial(collected.of_split, statistics)
    if isinstance(function, str):
        results = [records.read(value, function) for value in splits.column("fn_or_name", function)]
    else:  # read where it is made, so that a malformed result is that split's failure
        checks.function("fn_or_name", function)
        made = runner.values(splits, "fn_or_name", lambda split: records.read(function(split)))
        results = [result or {} for result in made]
    lines = np.array([records.length(result) for result in results], dtype=np.intp)
    filled = [result for result, n in zip(results, lines, strict=True) if n] or results[:1]
    if any(isinstance(result, FrameAdapter) for result in filled):
        body = source.stacked([_own_frame(source, result) for result in filled])
    else:
        body = source.build(_joined([records.as_lists(result) for result in filled]))
    return with_ids(splits, lines, wrap(body))


def with_ids(splits: Selection, counts: Positions, body: FrameAdapter) -> Any:
    """Put the id columns before `body`, which has so many rows for each split."""
    keys, ids = id_columns(splits, segment_of(counts))
    ours = wrap(splits.source.build(keys))
    new = Ours((name, keys[name]) for name in keys if not _repeats(ours, body, name))
    return build_frame(splits.source, new, ids, body=body)


def _repeats(keys: FrameAdapter, body: FrameAdapter, name: Hashable) -> bool:
    if name not in body.places:
        return False
    rows = np.arange(body.n)
    same = keys.series(name).equals(body.series(name))
    return bool(same or keys.values(name, rows) == body.values(name, rows))


def _own_frame(source: FrameAdapter, result: records.Lists | FrameAdapter) -> Any:
    if isinstance(result, FrameAdapter) and isinstance(source, type(result)):
        return result.frame
    return source.build(records.as_lists(result))


def _joined(results: Sequence[records.Lists]) -> records.Lists:
    names = dict.fromkeys(chain.from_iterable(results))
    return {
        name: list(chain.from_iterable(r.get(name) or [None] * records.length(r) for r in results))
        for name in names
    }
