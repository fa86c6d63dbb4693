"""What a race saves and loses, and how near `corrected` is to the winner's true error.

Usage: python benchmarks/selection.py
"""

import numpy as np
import polars as pl
from sklearn.linear_model import Lasso
from timing import heading, line
from tuning import BOOSTING, booster, coded_loans

import tidyresample as tr

RACES, SAMPLES, ROWS, CANDIDATES = 10, 2000, 100, 20


def races():
    """Each race is on its own 1,500 loans and its own folds, beside the whole grid on the same."""
    shares, regrets = [], []
    for seed in range(RACES):
        splits = tr.vfold_cv(
            coded_loans().sample(1500, random_state=seed), 10, 2, strata="y", seed=seed
        )
        raced, whole = (
            tr.tune_grid(splits, booster(), BOOSTING, "y", metrics="roc_auc", race=race)
            for race in (True, False)
        )
        scores, best = tr.collect_metrics(whole), tr.select_best(whole).iloc[0]
        shares.append(tr.collect_metrics(raced)["n"].sum() / scores["n"].sum())
        regrets.append(
            (best["estimate"] - tr.select_best(raced)["estimate"].item()) / best["std_error"]
        )
    heading("Races", "Share of the fits", "Lost the best", "Standard errors behind it: mean, worst")
    spread = f"{np.mean(shares):.0%} ({min(shares):.0%} to {max(shares):.0%})"
    line(
        RACES,
        spread,
        np.count_nonzero(np.array(regrets) > 1e-9),
        f"{np.mean(regrets):.2f}, {max(regrets):.2f}",
    )


def simplest_in_races(runs=20):
    """How often `one_std_error` takes the same penalty from a race as from the whole grid."""
    grid, n_same = {"alpha": np.geomspace(1, 0.001, 13)}, 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        inputs = rng.normal(size=(300, 10))
        y = inputs[:, :3] @ [1, 0.5, 0.25] + rng.normal(size=300)
        splits = tr.vfold_cv(pl.DataFrame(inputs).with_columns(y=y), 10, seed=seed)
        both = [tr.tune_grid(splits, Lasso(), grid, "y", race=race) for race in (True, False)]
        raced, whole = (tr.select_best(fits, one_std_error=True)["alpha"].item() for fits in both)
        n_same += raced == whole
    print(
        f"\n`one_std_error` chose alike from a race and the whole grid in {n_same} of {runs} runs."
    )


def curse(name, slopes):
    """Each model is a line through its own input. The truth is its error on new rows."""
    rng, names = np.random.default_rng(1), [f"x{i}" for i in range(CANDIDATES)]

    def draw(rows):
        inputs = rng.normal(size=(SAMPLES * rows, CANDIDATES))
        y = inputs @ slopes + rng.normal(size=len(inputs))
        return pl.DataFrame(inputs, names).with_columns(y=y, sample=np.arange(len(y)) // rows)

    splits = tr.vfold_cv(draw(ROWS), 10, by="sample", seed=1)
    fits = tr.fit_resamples(splits, {each: f"y ~ {each}" for each in names}, metrics="mae")
    estimate, corrected = tr.select_best(fits).select("estimate", "corrected").mean().row(0)
    truth = tr.refit(fits).score(draw(1000))["estimate"].mean()
    line(
        name,
        *(f"{each:.3f}" for each in (truth, estimate, corrected)),
        f"{(truth - corrected) / (truth - estimate):.0%}",
    )


if __name__ == "__main__":
    heading(
        "20 models", "True error", "`estimate`", "`corrected`", "Share of the bias that is left"
    )
    curse("all useless", np.zeros(CANDIDATES))
    curse("all equally weak", np.full(CANDIDATES, 0.15))
    curse("slopes from 0 to 0.3", np.linspace(0, 0.3, CANDIDATES))
    races()
    simplest_in_races()
