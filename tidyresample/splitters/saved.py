"""A table, or an initial split, made again from its `tidy()` frame."""

from dataclasses import replace
from typing import Any, NoReturn

from tidyresample.core.segment_data import KeyColumns
from tidyresample.frames import open_frame
from tidyresample.frames.adapter import Names
from tidyresample.keywords import explains_keywords
from tidyresample.splitters.listed import select_listed
from tidyresample.storage import loading
from tidyresample.table.initial import InitialSplit, ThreeWaySplit
from tidyresample.table.resamples import Resamples


@explains_keywords
def from_tidy(
    data: Any, table: Any, row_id: Names = None, *, group: Names = None, index: Names = None
) -> Any:
    """Rebuild what `tidy()` saved, after a trip through CSV, Parquet or another library.

    If lines of `table` were lost, repeated or edited, or `data` has changed in a way that matters
    to the splits, that is an error.

    Parameters
    ----------
    data : pandas or polars DataFrame
        The frame that was split.
    table : pandas or polars DataFrame
        What `tidy` returned, with its lines and columns in any order.
    row_id : column name, optional
        Find rows by this column, which `tidy(row_id=...)` saved, instead of by position.
    group, index : column names, optional
        What the splitter was given, for a table without a `design` column, as release 0.1.0 saved.

    Returns
    -------
    Resamples, InitialSplit or ThreeWaySplit
        The kind that was saved, with its ids, rows, seeds and design, so that it gives the answers
        that the original gave. Result columns do not come back.

    See Also
    --------
    Resamples.tidy : The frame to save.
    manual_rset : A table of splits that were made some other way.

    Examples
    --------
    >>> folds = tr.vfold_cv(cars, v=4, seed=1)
    >>> tr.from_tidy(cars, folds.tidy()).fingerprint == folds.fingerprint
    True
    """
    source = open_frame(data)
    saved = open_frame(table, "table")
    stated = KeyColumns(group=source.names("group", group), index=source.names("index", index))
    loaded = loading.load(source, saved, row_id, stated)
    splits = select_listed(loaded.listing, loaded.scheme, loaded.data)
    if loaded.nested:
        splits = replace(splits, nesting=_refuse_inner)
    if loaded.shape == "three-way":
        return ThreeWaySplit(splits)
    if loaded.shape == "initial":
        return InitialSplit(splits.split(0))
    return Resamples(splits)


def _refuse_inner(split: Any) -> NoReturn:
    """Stands in for the function that makes `split.inner`, which a saved table has lost."""
    raise ValueError(
        "A saved table does not hold the `inside` function. Nest it again, with "
        "`nested_cv(data, outside=table, inside=...)`, which gives the same inner splits."
    )
