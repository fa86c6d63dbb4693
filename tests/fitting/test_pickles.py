"""A final model's pickle names nothing private, and those of earlier releases still open."""

import io
import json
import pickle
import threading
from pathlib import Path

import formulaic
import numpy as np
import pytest
import sklearn
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB

import tidyresample as tr
from tests.fitting.saved_by_0_2_0.make import data, fits
from tests.fitting.saved_by_0_3_0 import make as release_0_3
from tests.support import col
from tidyresample.fitting.learners.sklearn_parts import sklearn_version, threshold_of
from tidyresample.fitting.metrics.catalogue import scorer_parts

FOLDER = Path(__file__).with_name("saved_by_0_2_0")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


FOLDER_0_3 = FOLDER.with_name("saved_by_0_3_0")
ANSWERS_0_3 = json.loads((FOLDER_0_3 / "answers.json").read_text())


def assert_answers(final, answers, df):
    for found, expected in (
        (final.predict(df[::7]), answers["predict"]),
        (final.score(df), answers["score"]),
    ):
        assert list(found) == list(expected)
        for column, values in expected.items():
            assert col(found, column) == (
                values if isinstance(values[0], str) else pytest.approx(values, rel=1e-4)
            )


def our_names(pickled):
    names = set()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            names.update([f"{module}.{name}"] * module.startswith("tidyresample"))
            return super().find_class(module, name)

    final = Unpickler(io.BytesIO(pickled)).load()
    final.score(data())  # which opens the metrics
    assert b"tidyresample." not in pickled
    return names


@pytest.mark.manual  # it needs the versions that made them
@pytest.mark.parametrize("name", ANSWERS)
def test_a_pickle_from_0_2_0_opens_whole(name, tmp_path):
    assert (sklearn.__version__, formulaic.__version__) == ("1.9.1", "1.2.2")
    final = tr.load(FOLDER / f"{name}.pickle")
    assert_answers(final, ANSWERS[name], data())
    (tmp_path / "again").write_bytes(pickle.dumps(final))
    assert_answers(tr.load(tmp_path / "again"), ANSWERS[name], data())
    assert our_names(pickle.dumps(final)) <= {
        "tidyresample.FinalModel",
        "tidyresample.LeastSquaresFit",
    }


@pytest.mark.manual
@pytest.mark.parametrize("name", ANSWERS_0_3)
def test_a_pickle_from_0_3_0_opens_whole(name):
    path = FOLDER_0_3 / f"{name}.pickle"
    saved_again = pickle.dumps(tr.load(path))
    for final in (tr.load(path), pickle.loads(path.read_bytes()), pickle.loads(saved_again)):
        assert_answers(final, ANSWERS_0_3[name], release_0_3.rows_for(name))
        assert len(final.tidy())


def test_a_new_final_model_answers_as_release_0_3_0_did():
    for name, final in release_0_3.finals(release_0_3.data()).items():
        assert_answers(final, ANSWERS_0_3[name], release_0_3.rows_for(name))


@pytest.mark.manual
def test_a_migrated_fallback_stands_beside_the_models():
    workflow = tr.load(FOLDER_0_3 / "workflow.pickle")
    assert list(workflow.models) == ["even", "odd"]
    assert list(workflow.fallback.coefficients) == ["Intercept", "x"]
    shops = tr.load(FOLDER_0_3 / "fallback.pickle")
    df = release_0_3.data()
    assert shops.predict(df.astype({"shop": int})).equals(shops.predict(df))


@pytest.mark.manual
def test_a_migrated_model_has_the_later_fixes():
    df = data()
    formula = tr.load(FOLDER / "formula.pickle")
    assert formula.predict(df.astype({"k": int})).equals(formula.predict(df))
    model = sklearn.clone(tr.load(FOLDER / "inner.pickle").models[None])
    assert len(model.fit(df[:30], df["y"][:30]).predict(df)) == 60


@pytest.mark.skipif(sklearn_version() < (1, 9), reason="TargetEncoder takes no splits")
def test_a_new_pickle_names_only_public_classes():
    public = {f"tidyresample.{name}" for name in tr.__all__}
    for name, table in fits(data()).items():
        pickled = pickle.dumps(tr.refit(table))
        assert {"tidyresample.FinalModel"} <= our_names(pickled) <= public
        assert_answers(pickle.loads(pickled), ANSWERS[name], data())


def test_a_metric_that_cannot_be_pickled_is_left_out(make):
    lock, df = threading.Lock(), make({"x": range(9), "y": range(9)})
    metrics = {"mae": "mae", "locked": lambda y, p: lock.locked()}
    final = tr.refit(tr.fit_resamples(tr.vfold_cv(df, 2), Ridge(), "y", metrics=metrics))
    with pytest.warns(tr.ResampleWarning, match="'locked' is left out"):
        assert col(pickle.loads(pickle.dumps(final)).score(df), "metric") == ["mae"]


def test_load_refuses_anything_else(tmp_path):
    (tmp_path / "list").write_bytes(pickle.dumps([1]))
    with pytest.raises(TypeError, match="must hold a pickled final model"):
        tr.load(tmp_path / "list")


def test_the_private_parts_of_a_scorer_are_where_we_read_them():
    scorer = make_scorer(f1_score, greater_is_better=False, pos_label=0)
    assert scorer_parts(scorer) == (f1_score, {"pos_label": 0}, ("predict",), -1, 0)
    model = TunedThresholdClassifierCV(GaussianNB(), scoring=scorer, cv=2)
    model.fit(np.arange(20.0)[:, None], np.arange(20) % 2)
    assert threshold_of(model) == pytest.approx(1 - model.best_threshold_)


@pytest.mark.parametrize("content", [b"", b"hello"])
def test_a_file_that_is_no_pickle_is_refused(tmp_path, content):
    (path := tmp_path / "model").write_bytes(content)
    with pytest.raises(ValueError, match="not a whole pickle"):
        tr.load(path)
