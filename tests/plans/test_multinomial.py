"""Segments that are drawn together get the draws that each would get alone."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tidyresample as tr
from tests.support import quiet
from tidyresample.plans.multinomial import draw_slots
from tidyresample.plans.streams import Stream


@given(
    sizes=st.lists(st.sampled_from([1, 2, 7, 8, 899, 900, 2000]), min_size=1, max_size=6),
    strata=st.sampled_from([None, "arm"]),
    first=st.integers(0, 3),
)
def test_batched_sums_are_those_of_each_split(sizes, strata, first):
    shop = np.arange(len(sizes)).repeat(sizes)
    x = np.random.default_rng(1).normal(size=len(shop))
    df = pl.DataFrame({"x": x, "shop": shop, "arm": np.arange(len(shop)) % 5 == 0})
    with quiet():
        boots = tr.bootstraps(df, 5, by="shop", strata=strata, seed=1)[first:]
    expected = [x[split.analysis_rows].mean() for split in boots]
    assert boots.collect(tr.stats.mean("x"))["estimate"].to_numpy() == pytest.approx(expected)


def test_a_biased_draw_is_redrawn_from_its_own_stream():
    sizes, ks, streams = np.array([30_001, 32_000]), range(3, 9), [Stream().child(i) for i in "abc"]
    alone = np.vstack([draw_slots(sizes, [s], range(k, k + 1)) for s in streams for k in ks])
    assert (draw_slots(sizes, streams, ks) == alone).all()
    # The last stream does have such a draw.
    halves = streams[-1].open(skip=ks.start * 31_001).pieces(len(ks) * 62_002, 4)
    bounds = sizes.repeat(sizes)
    assert (halves.reshape(len(ks), -1)[:, :-1] * bounds % 2**32 < 2**32 % bounds).any()


def test_inner_bootstraps_count_a_row_that_is_drawn_hundreds_of_times():
    df = pl.DataFrame({"x": np.arange(1000.0) ** 2})
    draws = (np.arange(1000).clip(max=500 + k) for k in range(8))
    boots = tr.manual_rset([tr.make_splits(df, rows) for rows in draws])
    with quiet():
        counted, framed = (
            tr.int_t(boots, mean, 0.5, inner_times=5)["lower"].to_numpy()
            for mean in (tr.stats.mean("x"), lambda split: split.analysis()["x"].mean())
        )
    assert counted == pytest.approx(framed)
