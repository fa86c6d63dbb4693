"""The README, the vignettes and the docs run, and show what they really give."""

import runpy

import pandas as pd
import pytest
import refresh
from matplotlib.figure import Figure


def each_page_with(text):
    pages = [page for page in refresh.PAGES if text in page.read_text("utf-8")]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.mark.slow
@each_page_with("```python")
def test_the_code_runs_and_prints_where_the_page_shows_an_output(page):
    assert refresh.run(page)[0].count("```text") == page.read_text("utf-8").count("```text")


@pytest.mark.manual
@each_page_with("```python")
def test_outputs_and_pictures_are_current(page):
    text, stale_pictures = refresh.run(page)
    assert text == page.read_text("utf-8"), "Run: python vignettes/refresh.py"
    assert not stale_pictures, "Run: python vignettes/refresh.py"


@pytest.mark.slow
@each_page_with("<!-- data -->")
def test_the_code_runs_on_polars(page):
    names = refresh.run_on_polars(page)
    assert not any(isinstance(value, pd.DataFrame) for value in names.values())


def test_the_readme_runs_and_its_folds_are_the_same_in_polars():
    names = {}
    for block in refresh.BLOCK.finditer((refresh.ROOT / "README.md").read_text("utf-8")):
        assert bool(refresh.printed(block["code"], names)) == bool(block["output"])
    assert names["in_polars"].fingerprint == names["folds"].fingerprint


@pytest.mark.parametrize("kind", ["plot", "bar", "scatter", "fill_between", "step"])
def test_a_picture_is_stale_when_any_of_its_axes_changes(kind):
    def digest(height):
        figure = Figure()
        getattr(figure.subplots(2)[1], kind)([0, 1], [1, height])
        return refresh.digest(figure)

    assert refresh.agree(digest(2), digest(2 + 1e-5))
    assert not refresh.agree(digest(2), digest(3))


@pytest.mark.parametrize(
    ("new", "agrees"),
    [
        ("rmse  391.930712  0.77  5", True),
        ("rmse 391.93 0.76 5", True),
        ("rmse  393.930677  0.76  5", False),
        ("rmse  391.930677  0.78  5", False),
        ("rmse  391.930677  0.76  6", False),
        ("mae  391.930677  0.76  5", False),
        ("rmse  391.930677  5", False),
    ],
)
def test_outputs_may_differ_only_in_their_last_digits(new, agrees):
    assert refresh.agree("rmse  391.930677  0.76  5", new) == agrees


def test_the_quickstart_gives_the_same_scores_on_both_libraries(capsys):
    scores = runpy.run_path(str(refresh.ROOT / "vignettes" / "quickstart.py"))["scores"]
    assert scores["pandas"]["estimate"].tolist() == pytest.approx(
        scores["polars"]["estimate"].to_list()
    )
    assert "rmse" in capsys.readouterr().out
