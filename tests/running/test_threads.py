"""Warnings under workers. Free-threaded Python keeps its filters for each thread."""

import threading
import warnings

import joblib
import pandas as pd
import pytest

import tidyresample as tr

FOLDS = tr.loo_cv(pd.DataFrame({"x": range(8)}))


def test_threads_that_overlap_note_every_warning():
    both_inside = threading.Barrier(2, timeout=60)

    def shaky(split):
        both_inside.wait()
        warnings.warn("shaky", RuntimeWarning, stacklevel=1)
        both_inside.wait()

    with pytest.warns(tr.ResampleWarning, match="8 of 8 splits gave warnings"):  # noqa: PT031
        warnings.filterwarnings("ignore", "shaky")
        show = warnings.showwarning
        with joblib.parallel_config("threading", n_jobs=2):
            notes = FOLDS.assign(value=shaky, on_error="record").notes()
        assert warnings.showwarning is show
    assert notes["split_id"].tolist() == [split.id for split in FOLDS]
    assert set(notes["kind"]) == {"warning"}


@pytest.mark.parametrize("backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_workers_follow_the_callers_filters(backend):
    def raises(split):
        try:
            warnings.warn("shaky", UserWarning, stacklevel=1)
        except UserWarning:
            return True
        return False

    with joblib.parallel_config(backend, n_jobs=2):
        with warnings.catch_warnings(action="error"):
            assert all(FOLDS.map(raises))
        with warnings.catch_warnings(action="ignore"):
            assert not any(FOLDS.map(raises))
