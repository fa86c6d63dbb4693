"""The package stays light, and says which extra a feature needs."""

import subprocess
import sys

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
