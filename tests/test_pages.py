"""The README, the vignettes and the docs run, and show what they really give."""

import re
import runpy

import pandas as pd
import pytest
import refresh

import tidyresample as tr

each_page = pytest.mark.parametrize(
    "page",
    [page for page in refresh.PAGES if "```python" in page.read_text("utf-8")],
    ids=lambda page: page.name,
)


@each_page
def test_outputs_and_pictures_are_current(page):
    text, stale_pictures = refresh.run(page)
    assert text == page.read_text("utf-8"), "Run: python vignettes/refresh.py"
    assert not stale_pictures, "Run: python vignettes/refresh.py"


@each_page
def test_the_code_runs_on_polars(page):
    names = refresh.run_on_polars(page)
    assert not any(isinstance(value, pd.DataFrame) for value in names.values())


def test_the_quickstart_gives_the_same_scores_on_both_libraries(capsys):
    scores = runpy.run_path(str(refresh.ROOT / "vignettes" / "quickstart.py"))["scores"]
    assert scores["pandas"]["estimate"].tolist() == pytest.approx(
        scores["polars"]["estimate"].to_list()
    )
    assert "rmse" in capsys.readouterr().out


def test_the_reference_lists_every_public_name():
    reference = (refresh.ROOT / "docs" / "api.md").read_text("utf-8")
    assert set(re.findall(r"\.\. auto\w+:: (?:tidyresample\.)?(\w+)", reference)) == set(tr.__all__)
