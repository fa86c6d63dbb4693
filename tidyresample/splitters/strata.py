"""The strata rule, for users to look at."""

from typing import Any

import numpy as np

from tidyresample.frames import is_frame, is_series, open_frame
from tidyresample.frames.adapter import Names
from tidyresample.plans.codes import cross
from tidyresample.plans.streams import Stream
from tidyresample.splitters.build import read_keys
from tidyresample.table.segments import Segments, distinct_texts
from tidyresample.table.strata import level_names, levels_of


def make_strata(x: Any, breaks: int | None = None, *, pool: float = 0, strata: Names = None) -> Any:
    """The stratum that the splitters would put each row in, as a Series of text.

    - Text, categorical and boolean columns are classes. So are numbers with at most 5 distinct
      values, and whole numbers that look like labels: at most 20 values that average 5 rows
      each, or at most 1,000 values that all have 5 rows.
    - Other numbers, dates and times are cut at their quartiles. A value that is tied across cut
      points is a stratum of its own.
    - Missing values are a stratum of their own, and several columns are crossed.

    Parameters
    ----------
    x : pandas or polars Series or DataFrame
    breaks : int, optional
        Cut into this many bins instead, and cut every numeric column with more values than this.
    pool : float
        Merge the classes that hold less than this share of the rows into one.
    strata : name or list of names, optional
        The columns of a frame to use. By default, all of them.

    Examples
    --------
    >>> tr.make_strata(cars["weight"], breaks=2).unique().tolist()
    ['[1, 1.3]', '[1.8, 2.1]']
    """
    if not (is_series(x) or is_frame(x)):
        raise TypeError(
            f"`x` must be a pandas or polars Series or DataFrame, not {type(x).__name__}. Wrap it "
            "in one."
        )
    source = open_frame(x.to_frame() if is_series(x) else x, "x")
    keys = read_keys(
        source, strata=source.columns if strata is None else strata, breaks=breaks, pool=pool
    )
    whole = Segments.read(source, (), Stream())
    levels = {name: levels_of(source, name, keys, whole) for name in keys.strata}
    cells = cross([each.codes for each in levels.values()])
    examples, parts = cells.examples(), []
    for name, each in levels.items():
        names = level_names(source, name, whole, each)
        parts.append([names[code] for code in each.codes.of_row[examples]])
    labels = distinct_texts([" / ".join(cell) for cell in zip(*parts, strict=True)])
    return source.as_series("strata", np.array(labels, dtype=object)[cells.of_row])
