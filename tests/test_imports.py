"""The package stays light, and says which extra a feature needs."""

import ast
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import tidyresample as tr
from tests.catalogue import columns


def test_importing_loads_no_extra():
    heavy = "formulaic joblib matplotlib pandas polars pyarrow scipy sklearn statsmodels tqdm"
    script = f"import sys, tidyresample; print(*set(sys.modules) & set({heavy.split()}))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


@pytest.mark.parametrize(
    ("module", "extra", "call"),
    [
        ("sklearn", "models", lambda rs: tr.fit_resamples(rs, None, "x")),
        ("sklearn", "models", lambda rs: tr.error_632(rs, None, "x", loss="squared")),
        ("sklearn", "models", lambda rs: tr.clustering_cv(rs.data, "x")),
        ("formulaic", "models", lambda rs: tr.reg_intervals(rs.data, "x ~ g")),
        ("matplotlib", "plot", tr.plot_splits),
    ],
)
def test_a_missing_extra_is_named(make, monkeypatch, module, extra, call):
    rs = tr.bootstraps(make(columns()))
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=rf'pip install "\.\[{extra}\]"'):
        call(rs)


@pytest.mark.slow
def test_a_script_that_only_splits_loads_no_fitting_inference_or_plots():
    script = """
import sys, polars as pl, tidyresample as tr
print(tr.vfold_cv(pl.DataFrame({"x": range(40)}), 2, strata="x")[0].analysis().height)
print(*{name.split(".")[1] for name in sys.modules if name.startswith("tidyresample.")})
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "splitters" in loaded
    assert not loaded & {"fitting", "inference", "plots", "stats"}


def test_every_public_name_is_listed_and_loads():
    assert {"vfold_cv", "stats", "plot_splits"} < set(tr.__all__)
    assert all(getattr(tr, name) for name in tr.__all__)
    assert dir(tr) == tr.__all__


def test_type_checkers_see_the_same_names():
    tree = ast.parse(Path(tr.__file__).read_text("utf-8"))
    (for_checkers,) = (node.body for node in tree.body if isinstance(node, ast.If))
    modules = {alias.asname: line.module for line in for_checkers for alias in line.names}
    assert modules == {**tr._MODULE_OF, "stats": None}


@pytest.mark.slow
def test_the_package_imports_from_a_zip_of_compiled_files(tmp_path):
    archive = tmp_path / "package.zip"
    with zipfile.PyZipFile(archive, "w") as zipped:
        zipped.writepy(Path(tr.__file__).parent)
    script = f"""
import sys
sys.path.insert(0, {str(archive)!r})
import pandas as pd, tidyresample as tr
assert "package.zip" in tr.__file__
assert all(getattr(tr, name) for name in tr.__all__)
assert len(tr.vfold_cv(pd.DataFrame({{"x": range(9)}}), 3)[0].analysis()) == 6
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
