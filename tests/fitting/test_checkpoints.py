"""An interrupted run carries on, and a stale or damaged fit is never used."""

import subprocess
import sys
import threading
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import tidyresample as tr
from tests.support import col, lines

X = np.random.default_rng(0).normal(size=(40, 3))
DATA = {"x": X[:, 0], "y": X[:, 0] + X[:, 1], "w": abs(X[:, 2])}
SCRIPT = """
import os, signal, sys
import numpy as np, pandas as pd
import tidyresample as tr

def model(train, new, slope=0):
    with open("calls", "a") as calls:
        calls.write(".")
    if os.path.exists("armed") and os.path.getsize("calls") > 6:
        os.killpg(0, signal.SIGKILL)
    return new["x"] * slope + train["y"].mean()

df = pd.DataFrame({"x": np.arange(30.0), "y": np.arange(30.0) % 7})
options = {"n_jobs": int(sys.argv[1]), "checkpoint": sys.argv[2] or None}
fits = tr.tune_grid(tr.vfold_cv(df, 6, seed=1), model, {"slope": [0, 1]}, "y", **options)
print(tr.collect_predictions(fits).to_csv(), tr.collect_metrics(fits).to_csv())
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it kills a process group")
@pytest.mark.parametrize("n_jobs", ["1", "2"])
def test_a_killed_run_resumes(tmp_path, n_jobs):
    def run(folder):
        (tmp_path / "calls").write_text("")
        command = [sys.executable, "-c", SCRIPT, n_jobs, folder]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, start_new_session=True, check=False
        )

    whole = run("")
    (tmp_path / "armed").touch()
    assert run("kept").returncode == -9
    (tmp_path / "armed").unlink()
    kept = len(list(tmp_path.glob("kept/*.fit")))
    assert 0 < kept < 12
    assert run("kept").stdout == whole.stdout != b""
    assert len((tmp_path / "calls").read_text()) == 12 - kept + 2  # one of each is redone


def predictions(make, folder, data=DATA, seed=1, model=None, target="y", features="x", **options):
    rs = tr.vfold_cv(make(data), 2, seed=seed)
    fits = tr.fit_resamples(rs, model or Ridge(), target, features, checkpoint=folder, **options)
    return lines(tr.collect_predictions(fits)), lines(tr.collect_metrics(fits))


def shifted(by):
    return lambda train, new: new["x"] + by


@pytest.mark.numerical
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"data": DATA | {"x": X[:, 2]}}),
        ({}, {"data": DATA | {"y": X[:, 2]}}),
        ({}, {"seed": 2}),
        ({}, {"model": Ridge(alpha=9)}),
        ({}, {"target": "w"}),
        ({}, {"features": ["x", "w"]}),
        ({}, {"weights": "w"}),
        ({}, {"model": tr.workflow(Ridge(), fit_weights="w")}),
        ({"metrics": lambda y, p: max(y - p)}, {"metrics": lambda y, p: min(y - p)}),
        ({"model": shifted(1)}, {"model": shifted(2)}),
        ({"model": lambda train, new: new["x"] + 1}, {"model": lambda train, new: new["x"] - 1}),
    ],
)
def test_a_change_is_fitted_afresh(make, tmp_path, before, after):
    old = predictions(make, tmp_path, **before)
    assert predictions(make, tmp_path, **after) == predictions(make, None, **after) != old


@pytest.mark.parametrize(
    "helper",
    [
        "def shift(): return SHIFT",
        "import functools\n@functools.cache\ndef shift(): return SHIFT",
        "def shift(): return shift.by\nshift.by = SHIFT",
        "def shift(): return eval('SHIFT + 1')",
        "CODE = 'SHIFT + 1'\ndef shift(): return eval(CODE)",
    ],
)
def test_a_global_that_a_helper_reads_counts_as_a_change(make, tmp_path, helper):
    def run(shift):
        scope = {"__name__": "script", "SHIFT": shift}
        exec(f"{helper}\ndef model(train, new): return new['x'] + shift()", scope)
        return predictions(make, tmp_path, model=scope["model"])

    assert run(1) != run(2)


@pytest.mark.parametrize(
    "damage", [lambda own, other: own[:-9], lambda own, other: other, lambda own, other: b""]
)
def test_a_damaged_or_foreign_file_is_not_used(make, tmp_path, damage):
    expected = predictions(make, tmp_path)
    own, other = sorted(tmp_path.iterdir())
    own.write_bytes(damage(own.read_bytes(), other.read_bytes()))
    assert predictions(make, tmp_path) == expected


def test_an_unseeded_model_resumes(make, tmp_path):
    def noisy(train, new):
        return new["x"] + np.random.default_rng().normal(size=len(new))

    data = {name: np.tile(values, 20) for name, values in DATA.items()}
    first = predictions(make, tmp_path, data, model=noisy)
    assert predictions(make, tmp_path, data, model=noisy) == first


def test_a_file_that_a_model_reads_counts_as_a_change(make, tmp_path):
    path = str(tmp_path / "shift")

    def model(train, new):
        return new["x"] + np.loadtxt(path) + np.random.default_rng().normal(0, 1e-3, len(new))

    scores = []
    for shift in (0, 100):
        np.savetxt(path, [shift])
        scores.append(predictions(make, tmp_path / "fits", model=model, metrics="mae")[1][0][1])
    assert scores[0] < 2 < 98 < scores[1]


def test_a_failure_is_not_kept(make, tmp_path):
    rs, folder = tr.vfold_cv(make(DATA), 2, seed=1), tmp_path / "fits"
    path = str(tmp_path / "shift")

    def model(train, new):
        return new["x"] + np.loadtxt(path)

    with pytest.warns(tr.ResampleWarning):
        tr.fit_resamples(rs, model, "y", checkpoint=folder, on_error="record")
    np.savetxt(path, [0])
    fits = tr.fit_resamples(rs, model, "y", checkpoint=folder, on_error="record")
    assert col(tr.collect_metrics(fits), "n") == [2, 2]


def test_a_model_whose_state_cannot_be_read_is_refused(make, tmp_path):
    with pytest.raises(TypeError, match="cannot tell whether"):
        predictions(make, tmp_path, model=shifted(threading.Lock()))


def test_an_edit_to_ones_own_module_counts_though_the_redone_fit_is_the_same(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    rs = tr.vfold_cv(pd.DataFrame(DATA | {"k": [0, 1] * 20}), 2, by="k", seed=1)
    scores = []
    for shift in (0, 100):
        source = f"def f(new): return new['x'] + new['k'] * {shift}"
        (tmp_path / "own_helpers.py").write_text(source)
        monkeypatch.delitem(sys.modules, "own_helpers", raising=False)
        module = import_module("own_helpers")
        model = partial(lambda train, new, module: module.f(new), module=module)
        fits = tr.fit_resamples(rs, model, "y", metrics="mae", checkpoint=tmp_path / "fits")
        scores.append(col(tr.collect_metrics(fits), "estimate")[1])
    assert scores[0] < 2 < 98 < scores[1]


def test_a_further_column_with_missing_values_resumes(make, tmp_path):
    def model(train, new):
        return {"prediction": new["x"], "note": [pd.NA] + ["seen"] * (len(new) - 1)}

    assert predictions(make, tmp_path, model=model) == predictions(make, tmp_path, model=model)
