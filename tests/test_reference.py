"""The reference has a true entry and a page for every public name, and its links lead there."""

import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
reference = runpy.run_path(str(ROOT / "docs" / "reference.py"))
PAGE = reference["PAGE"].read_text("utf-8")
PUBLIC = {name: reference["named"](name) for name in sorted(reference["public_names"]())}
FUNCTIONS = [name for name, thing in PUBLIC.items() if inspect.isfunction(thing)]
WITH_A_PAGE = [name for name in PUBLIC if not reference["is_member"](name)]


def section(name, title):
    """That section of a public name's docstring, or an empty text."""
    pattern = rf"^{title}\n-+\n(.*?)(?=^[\w ]+\n-+$|\Z)"
    match = re.search(pattern, inspect.getdoc(PUBLIC[name]), re.MULTILINE | re.DOTALL)
    return match[1].strip() if match else ""


def test_every_public_name_is_listed_once():
    assert sorted(reference["ENTRY"].findall(PAGE)) == list(filter(reference["has_entry"], PUBLIC))


def test_every_function_and_method_says_what_it_returns():
    assert [name for name in FUNCTIONS if not section(name, "Returns")] == []


def test_every_function_and_class_points_to_others():
    assert [name for name in WITH_A_PAGE if not section(name, "See Also")] == []


def test_see_also_names_only_public_things():
    for name in PUBLIC:
        for line in re.findall(r"^\w[^:\n]*", section(name, "See Also"), re.MULTILINE):
            for other in line.replace(",", " ").split():
                assert other in PUBLIC or f"stats.{other}" in PUBLIC, f"{name} names {other}"


@pytest.mark.manual
def test_the_entries_are_current():
    assert reference["refreshed"]() == PAGE, "Run: python docs/reference.py"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The text of each page of the built manual, by its path."""
    folder = tmp_path_factory.mktemp("manual")
    command = [sys.executable, "-m", "sphinx", "-q", "-W", "-c", "docs", ".", str(folder)]
    subprocess.run(command, cwd=ROOT, check=True)
    assert not (folder / "_downloads").exists(), "A link downloads a file."
    pages = folder.rglob("*.html")
    return {page.relative_to(folder).as_posix(): page.read_text("utf-8") for page in pages}


@pytest.mark.manual
def test_the_built_manual_has_a_page_for_each_name_and_links_to_it(built):
    assert "tidy tables, for pandas and polars" in built["index.html"]
    for name in WITH_A_PAGE:
        page = f"{name}-class.html" if inspect.isclass(PUBLIC[name]) else f"{name}.html"
        assert f'href="reference/{page}#tidyresample.{name}"' in built["docs/api.html"]
        assert f'id="tidyresample.{name}"' in built[f"docs/reference/{page}"]

    documented = re.findall(r' id="tidyresample\.([\w.]+)"', "".join(built.values()))
    assert sorted(documented) == list(PUBLIC)

    vignette = built["vignettes/1-getting-started.html"]
    assert 'refit.html#tidyresample.refit"' in vignette
    assert 'refit.html"><span class="n">tr</span>' in vignette
