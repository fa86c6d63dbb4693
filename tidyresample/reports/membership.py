"""Which rows went where: `stack`, `fold_column` and the fingerprints."""

from collections.abc import Hashable, Sequence
from hashlib import blake2b
from typing import Any, cast

import numpy as np

from tidyresample import checks
from tidyresample.arrays.codes import cross, factorize
from tidyresample.arrays.rows import Array, positions, segment_of, unique
from tidyresample.core.selection import Selection
from tidyresample.frames import wrap
from tidyresample.frames.adapter import FrameAdapter
from tidyresample.frames.columns import key_text
from tidyresample.plans.base import Part
from tidyresample.plans.reweighting import Reweighting
from tidyresample.plans.shuffles import Rearrangements
from tidyresample.reports.collect import with_ids
from tidyresample.reports.output import Columns, build_frame, id_columns
from tidyresample.threads import Prefetched

_SPLITS_SAMPLED = 2**17
_ROWS_FOR_A_THREAD = 2**16
_FILTERED = "Some rows are in no fold of this table. Make the fold column before filtering."


def stack(splits: Selection, part: Part, columns: Any) -> Any:
    """One part of every split in one long frame, after the id columns."""
    source = splits.source
    scheme = splits.layout.scheme
    checks.one_of("part", part, ("analysis", "assessment"))
    if part == "assessment":
        scheme.design.require_assessment()
    n_id_columns = len(splits.layout.keys.by) + 1
    if scheme.override is not None and len(splits):
        # Each split changes or adds columns, so its frame cannot come from one gather of the data.
        width = wrap(splits.reader.frame(0, part, columns)).width
        require_room("stack", splits, [part], width + n_id_columns)
        frames = [splits.reader.frame(int(number), part, columns) for number in splits.numbers]
        return with_ids(splits, splits.sizes(part), wrap(source.stacked(frames)))

    names = None if columns is None else source.names("columns", columns, keys=False)
    taken = tuple(names or source.columns)
    require_room("stack", splits, [part], len(taken) + n_id_columns)
    sets = splits.bulk(part)
    # The id columns, less any that are `taken` from the data, can be started in the background.
    ids_beside = Prefetched[tuple[Hashable, ...], tuple[Columns, Columns]](
        lambda taken: id_columns(splits, segment_of(sets.sizes), without=taken)
    )
    source.load(taken)
    if len(sets.rows) >= _ROWS_FOR_A_THREAD:
        ids_beside.start(taken)  # on another thread, while this one gathers the rows
    body = wrap(source.take(sets.rows, names))
    return build_frame(source, *ids_beside(taken), body=body)


def fold_column(splits: Selection, repeat: int) -> Any:
    """A Series with each row's fold in one repeat, counted from 1."""
    chosen = _of_repeat(splits, repeat)
    folds = np.zeros(splits.source.n, dtype=np.int64)
    rows, places = chosen.assessed()
    folds[rows] = chosen.folds()["fold"][places]
    if len(rows) < splits.layout.segments.offsets[-1]:
        raise ValueError(_FILTERED)
    # The rows of segments that `skip_small` left out are in no fold, and so are missing.
    if splits.layout.segments.skipped:
        folds = np.ma.masked_equal(folds, 0)
    return splits.source.as_series("fold", folds)


def with_fold(splits: Selection, name: str, repeat: int) -> Any:
    """The data with a column of folds, which is a query if the engine can work the folds out."""
    source = splits.source
    layout = splits.layout
    if not isinstance(name, str) or name in source.places:
        raise ValueError(
            f'`name` must be the name of a new column, such as "part", not {checks.shown(name)}.'
        )
    hashed = splits.reader.hashed_query
    if hashed is None or layout.scheme.planner is None:
        source.require_eager("`with_fold`, unless the folds are hashed,")
        return source.with_column(source.in_order(), name, fold_column(splits, repeat))
    lacks_folds = len(_of_repeat(splits, repeat)) * layout.plan.repeats < layout.plan.count
    if lacks_folds:
        raise ValueError(_FILTERED)
    return hashed.with_fold(name, repeat)


def _of_repeat(splits: Selection, repeat: int) -> Selection:
    """The folds of one repeat."""
    if not splits.layout.design.partitions:
        raise ValueError(
            f"A fold column needs v-fold splits, where each row is assessed once, not "
            f"{splits.layout.scheme.title}. Use `rs.tidy()` for other schemes."
        )
    repeats = splits.folds()["repeat"]
    chosen = np.flatnonzero(repeats == checks.integer("repeat", repeat))
    if not len(chosen):
        known = checks.listing(unique(repeats).tolist())
        raise ValueError(f"`repeat` must be one of this table's repeats ({known}), not {repeat}.")
    return splits[chosen]


def fingerprint(splits: Selection) -> str:
    """A hash of each split's positions, and of any shuffle or weights that it draws."""
    layout = splits.layout
    digest = blake2b(digest_size=16)
    for number in map(int, splits.numbers):
        arrays = [
            np.sort(positions(splits.reader.rows(number, part))) for part in layout.design.parts
        ]
        if layout.design.keeps_rows:  # so only their draws tell the splits apart
            segment, k = layout.locate(number)
            plan = cast(Rearrangements | Reweighting, layout.plan.segment(segment))
            if k < plan.count:  # the apparent split draws nothing
                arrays.append(plan.draws(range(k, k + 1))[0])
        for array in arrays:
            digest.update(len(array).to_bytes(8, "little"))
            digest.update(array.astype("<i8", copy=False).tobytes())
    return digest.hexdigest()


def fingerprint_by(splits: Selection, columns: Any) -> str:
    """A hash of the values that these columns have in each part of each split."""
    names = splits.source.names("columns", columns)
    if not names or splits.layout.design.keeps_rows:
        raise ValueError(
            "`fingerprint_by` needs the columns that identify rows, and splits that hold rows out. "
            "For permutations and replicate weights, compare `fingerprint`."
        )
    row_hashes = _row_hashes(splits.source, names)
    digest = blake2b(digest_size=16)
    for number in map(int, splits.numbers):
        for part in splits.layout.design.parts:
            # A sum does not depend on the order of the rows.
            total = row_hashes[splits.reader.rows(number, part)].sum()
            digest.update(int(total).to_bytes(8, "little"))
    return digest.hexdigest()


def _row_hashes(source: FrameAdapter, names: Sequence[Hashable]) -> Array:
    """A 64-bit hash of each row's values as text. Each distinct key is hashed once."""
    columns = [source.column(name) for name in names]
    codes = cross([factorize(column.values, column.missing) for column in columns])
    texts = [map(key_text, source.values(name, codes.examples())) for name in names]
    keys = zip(*texts, strict=True)
    hashes = b"".join(blake2b(ascii(key).encode(), digest_size=8).digest() for key in keys)
    return np.frombuffer(hashes, "<u8")[codes.of_row]


def require_room(method: str, splits: Selection, parts: Sequence[Part], width: int) -> None:
    """Refuse a frame of these parts of every split, so many columns wide, if it is too large."""
    most_rows = len(splits) * len(parts) * int(splits.layout.segments.sizes.max())
    if most_rows * width <= checks.MAX_CELLS:
        return
    # That bound is loose, so estimate the size from evenly spaced splits.
    sample = splits[:: len(splits) // _SPLITS_SAMPLED + 1]
    likely_rows = len(splits) * sum(sample.rough_sizes(part).mean() for part in parts)
    if likely_rows * width > checks.MAX_CELLS:
        raise ValueError(
            f"`{method}` makes at most {checks.MAX_CELLS:,} cells, and this table needs more. "
            "Take fewer splits with `rs[:n]`, or summarise each one with `rs.collect`."
        )
