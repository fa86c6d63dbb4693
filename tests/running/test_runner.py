"""Failures, notes, progress, workers and clusters."""

import copyreg
import os
import signal
import subprocess
import sys
import time
import tracemalloc
import warnings
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.ensemble import RandomForestRegressor

import tidyresample as tr
from tests.catalogue import columns
from tests.support import col, lines, numbered

IN_PROCESSES = [pytest.param(name, marks=pytest.mark.slow) for name in ("loky", "multiprocessing")]


def troubled():
    def score(split):
        if split.id.endswith("2"):
            warnings.warn(f"slow in {split.id}", RuntimeWarning, stacklevel=1)
            time.sleep(0.01)
        return 1 / (not split.id.endswith("south/Fold3"))

    return score


@pytest.mark.parametrize("backend", ["sequential", "threading", *IN_PROCESSES])
def test_the_users_exception_names_its_split(make, backend):
    rs = tr.vfold_cv(make(columns()), 3, by="shop").filter(fold=[1, 3])
    with (
        joblib.parallel_config(backend),
        pytest.raises(ZeroDivisionError, match="south/Fold3, segment {'shop': 'south'}"),
    ):
        rs.map(troubled(), n_jobs=2)


@pytest.mark.parametrize("backend", ["sequential", "threading", *IN_PROCESSES])
def test_errors_and_warnings_are_recorded(make, backend):
    rs = tr.vfold_cv(make(columns()), 3, by="shop")
    with (
        joblib.parallel_config(backend, n_jobs=2),
        pytest.warns(tr.ResampleWarning, match="1 of 6 splits failed and 2") as caught,
    ):
        rs = rs.assign(score=troubled(), twice=lambda split: 2 * split["score"], on_error="record")
    assert len(caught) == 1
    assert [split["twice"] for split in rs] == [2] * 5 + [None]
    assert lines(rs.notes(), "split_id", "step", "kind", "category", "message") == [
        ("north/Fold2", "score", "warning", "RuntimeWarning", "slow in north/Fold2"),
        ("south/Fold2", "score", "warning", "RuntimeWarning", "slow in south/Fold2"),
        ("south/Fold3", "score", "error", "ZeroDivisionError", "division by zero"),
    ]
    assert "notes: 1 error, 2 warnings" in repr(rs)
    assert len(rs[:3].notes()) == 1
    assert len(rs.assign(score=lambda split: 0).notes()) == 0


def forest_predictions(rs, **options):
    forest = RandomForestRegressor(5, random_state=1)
    return lines(tr.collect_predictions(tr.fit_resamples(rs, forest, "x", ["g", "id"], **options)))


@pytest.mark.slow
def test_workers_give_the_serial_results(make):
    rs = tr.mc_cv(make(columns()), times=11, by="shop", strata="y", seed=1)
    assert forest_predictions(rs, n_jobs=2) == forest_predictions(rs)
    seen = rs.map(lambda split: (os.getpid(), split.seed), n_jobs=2)
    assert [seed for _, seed in seen] == [split.seed for split in rs]
    assert os.getpid() not in {pid for pid, _ in seen}


class Stowaway:
    """Counts how often the frame that holds it is serialised."""

    trips = 0

    def __reduce__(self):
        Stowaway.trips += 1
        return str, ()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_work_runs_on_a_dask_cluster_and_the_frame_travels_rarely(make):
    from distributed import Client, LocalCluster, get_worker

    rs = tr.bootstraps(make(columns()), 200, seed=1)
    marked = tr.bootstraps(pd.DataFrame({"x": [Stowaway(), 1]}), 200)
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        with joblib.parallel_config("dask"):
            remote = forest_predictions(rs[:12])
            Stowaway.trips = 0
            workers = marked.map(lambda split: get_worker().address)
        assert len(workers) == 200
        assert set(workers) <= set(client.scheduler_info()["workers"])
    assert remote == forest_predictions(rs[:12])
    assert 0 < Stowaway.trips <= 40


def test_a_bar_shows_only_when_wanted(make, capsys, monkeypatch):
    rs = tr.loo_cv(numbered(make, 3))
    monkeypatch.setattr("tidyresample.running.runner._SECONDS_BEFORE_A_BAR", 0)
    rs.map(repr)
    assert capsys.readouterr().err == ""
    rs.map(repr, progress=True)
    assert "3/3" in capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    rs.map(repr)
    assert "3/3" in capsys.readouterr().err
    rs.map(repr, progress=False)
    assert capsys.readouterr().err == ""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_work(n_jobs):
    script = f"""
import signal, time, polars, tidyresample as tr
signal.signal(signal.SIGINT, signal.default_int_handler)
rs = tr.loo_cv(polars.DataFrame({{"x": range(9)}}))
def work(split):
    print(flush=True)
    # Python may enter a sleep with a signal still pending, and handles it only on waking.
    for _ in range(6000):
        time.sleep(0.1)
rs.map(work, n_jobs={n_jobs}, on_error="record")
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]


def test_memory_does_not_grow_with_the_splits(make):
    def peak(times):
        splits = list(tr.bootstraps(numbered(make, 5000), times, seed=1))
        tracemalloc.start()
        assert sum(len(split.analysis()) for split in splits) == 5000 * times
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    # Keeping the positions would take 100 MB. Work arrays take up to 15, however many are read.
    assert peak(2500) < 30e6


def test_a_failed_split_has_no_lines_when_collected(make):
    rs = tr.loo_cv(numbered(make, 3))
    with pytest.warns(tr.ResampleWarning, match="In Resample1: ZeroDivisionError"):
        frame = rs.collect(lambda split: 2 / int(np.sum(split.assessment_rows)), on_error="record")
    assert col(frame, "value") == [2, 1]


@pytest.mark.slow
def test_an_exception_with_its_own_init_survives_a_worker():
    class TooFewError(Exception):
        def __init__(self, have, need):
            super().__init__(f"{have} of {need}")
            self.need = need

    def fail(split):
        raise TooFewError(1, 2)

    with pytest.raises(TooFewError, match="1 of 2\nRaised in split") as caught:
        tr.loo_cv(numbered(pd.DataFrame, 3)).map(fail, n_jobs=2)
    assert caught.value.need == 2
    with joblib.parallel_config("threading"), pytest.raises(TooFewError, match="1 of 2"):
        tr.loo_cv(numbered(pd.DataFrame, 3)).map(fail, n_jobs=2)
    assert TooFewError not in copyreg.dispatch_table


@pytest.mark.parametrize("backend", ["threading", *IN_PROCESSES])
def test_workers_get_the_callers_settings_and_do_not_keep_them(make, backend):
    def settings(split):
        try:
            warnings.warn("shaky", UserWarning, stacklevel=1)
            raised = False
        except UserWarning:
            raised = True
        output = sklearn.get_config()["transform_output"]
        return raised, output, np.geterr()["divide"], len(split.analysis())

    rs = tr.loo_cv(numbered(make, 9))
    with joblib.parallel_config(backend, n_jobs=2), warnings.catch_warnings(action="ignore"):
        with (
            sklearn.config_context(transform_output="pandas"),
            np.errstate(divide="raise"),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("error", "shaky")
            assert set(rs.map(settings)) == {(True, "pandas", "raise", 8)}
        assert set(rs.map(settings)) == {(False, "default", "warn", 8)}


@pytest.mark.parametrize("progress", [None, True])
def test_stderr_may_be_a_bare_writer(make, monkeypatch, progress):
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=len, flush=bool))
    assert tr.loo_cv(numbered(make, 3)).map(lambda split: 1, progress=progress) == [1] * 3
