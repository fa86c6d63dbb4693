"""No read shares memory with another, and reading needs no thread."""

import subprocess
import sys
import threading
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

import tidyresample as tr
from tests.support import sides
from tidyresample.threads import in_threads, thread_count

SPLITTERS = [
    partial(tr.vfold_cv, v=5),
    partial(tr.bootstraps, times=5, apparent=True),
    partial(tr.rolling_origin, initial=35),
    partial(tr.permutations, permute="z", times=3),
    tr.apparent,
    lambda df: tr.manual_rset([tr.make_splits(df, range(40), [])]),
]


@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize("columns", [None, ["x", "z"], ["x"]])
def test_a_step_that_writes_into_its_input_changes_no_other_read(splitter, columns):
    df = pd.DataFrame({"x": np.arange(40.0), "z": np.arange(40.0) ** 2})
    rs, before = splitter(df), df.copy()
    reads = [df, rs.data, *(split.analysis(columns) for split in rs for _ in range(2))]
    reads += rs.map(lambda split: split.analysis(columns))
    arrays = [read["x"].to_numpy() for read in reads]
    assert not any(np.shares_memory(*pair) for pair in combinations(arrays, 2))
    StandardScaler(copy=False).fit_transform(rs[0].analysis(columns)[columns or ["x", "z"]])
    assert rs[0].analysis()["x"].tolist() == rs[0].analysis_rows.tolist()
    assert df.equals(before)


def test_work_is_done_where_no_thread_can_start(make, monkeypatch):
    def work():
        boots = tr.bootstraps(make({"x": np.arange(3000.0)}), 400, seed=1)
        interval = tr.int_pctl(boots, tr.stats.vectorized(np.mean, "x"), n_jobs=2)
        return (
            [split.analysis()["x"].sum() for split in boots],
            interval["lower"][0],
            sides(boots[:2]),
        )

    def refuse(thread):
        raise RuntimeError("can't start new thread")

    expected = work()
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert work() == expected


@pytest.mark.slow
def test_a_thread_may_outlive_the_main_one():
    script = """
import threading, polars as pl, tidyresample as tr

def work():
    threading.main_thread().join()
    boots = tr.bootstraps(pl.DataFrame({"x": range(3000)}), 400)
    print(sum(boots.map(lambda split: len(split.analysis()))), len(boots.stack()))

threading.Thread(target=work).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"1200000"] * 2


def test_threads_inherit_numpys_error_state():
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        list(in_threads([lambda: np.ones(1) / 0] * 2, 2))


def test_negative_counts_leave_cores_free(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    assert [thread_count(n) for n in (-1, -2, -20, 3, None)] == [8, 7, 1, 3, 4]
