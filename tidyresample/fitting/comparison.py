"""Whether one model's scores are really better than another's."""

from collections.abc import Sequence

import numpy as np

from tidyresample import checks
from tidyresample.fitting.estimates import (
    assessing,
    chosen_columns,
    coverage,
    fitted_scores,
    summarise,
)
from tidyresample.fitting.std_errors import corrected_variance, moments
from tidyresample.fitting.study import Label, fits_of
from tidyresample.interface.resamples import Resamples, splits_of
from tidyresample.plans.arrays import Array, Positions
from tidyresample.reports.output import Ours, build_frame, key_columns, tiled
from tidyresample.table.split import FrameT

_MOST_DIFFERENCES = 20_000_000
_POOLED = (
    "splits assess so few rows that their predictions are pooled, which leaves no scores to pair. "
    "Give each assessment set more rows, as with fewer folds in `vfold_cv`."
)


def compare_models(
    fits: Resamples[FrameT],
    metric: str | None = None,
    reference: str | None = None,
    alpha: float = 0.05,
) -> FrameT:
    """Test whether models differ, by the differences between their scores on the same splits.

    The frame has the `by` keys, `model`, `reference`, `metric`, `difference` (the model's score
    less the reference's), its interval from `lower` to `upper`, `p_value`, and `n`, the splits in
    which both scored the same rows.

    Splits share rows, so their differences are not independent, and a paired t test would find
    anything significant after enough repeats. This is the corrected test of Nadeau and Bengio
    (2003), whose variance has a floor. The p-values of a segment are adjusted together by Holm's
    method. Each interval is for its own pair, and is not adjusted.

    The correction has to hold for unstable models, such as deep trees. So on one set of folds it is
    cautious for stable ones, and misses many real differences. Repeats give it more power.

    Parameters
    ----------
    fits : table from `tune_grid`, or from `fit_resamples` with a dict of models
    metric : str, optional
        By default the first.
    reference : str, optional
        The `model` label to compare each of the others with. By default all pairs are compared.
    alpha : float
        The intervals cover `1 - alpha`.

    Examples
    --------
    >>> models = {"flat": "mpg ~ 1", "line": "mpg ~ weight"}
    >>> fits = tr.fit_resamples(tr.vfold_cv(cars, v=4, seed=1), models)
    >>> tr.compare_models(fits).round(2)
      model reference metric  difference  lower  upper  p_value  n
    0  line      flat   rmse       -4.86 -10.78   1.06     0.08  4
    """
    from scipy import special  # type: ignore[import-untyped]

    splits, level = assessing(splits_of(fits, "fits")), float(checks.proportion("alpha", alpha))
    found = fits_of(splits, "compare_models")
    columns = chosen_columns(found.study, metric)
    names = [column.name for column in columns]
    model, other = _pairs(names, reference, len(splits))
    scores, pooled = fitted_scores(splits, found, columns), found.study.pooled
    estimates, checksums = summarise(splits, scores), coverage(found, columns, scores)[1]
    if (pooled := pooled[estimates.places]).all():
        raise ValueError(f"These models cannot be compared, because the {_POOLED}")
    if pooled.any():
        checks.warn(f"{checks.counted(pooled.sum(), 'segment')} cannot be tested: the {_POOLED}")
    with np.errstate(invalid="ignore", divide="ignore"):
        differences = scores.values[:, model] - scores.values[:, other]
        unlike = (checksums[:, model] != checksums[:, other]) & ~np.isnan(differences)
        differences[unlike | pooled[estimates.segments.of_row, None]] = np.nan
        n, means, variances = moments(estimates.segments, differences)
        factors, freedom = corrected_variance(splits, estimates.segments, n)
        means[np.isnan(estimates.values[:, model] + estimates.values[:, other])] = np.nan
        errors = np.sqrt(variances * factors)
        ratios = np.where((means == 0) & (errors == 0), 0, abs(means) / errors)
    if unlike.any():
        checks.warn(
            f"{unlike.any(axis=1).sum():,} of {len(splits):,} splits are left out of some "
            "comparisons, because the models did not predict the same rows. See `notes()`."
        )
    margins = -special.stdtrit(freedom, level / 2) * errors
    numbers = Ours(
        difference=means,
        lower=means - margins,
        upper=means + margins,
        p_value=_holm(2 * special.stdtr(freedom, -ratios)),
        n=n,
    )
    labels = {
        "model": [names[place] for place in model],
        "reference": [names[place] for place in other],
        "metric": [columns[0].metric.name] * len(model),
    }
    frame: FrameT = build_frame(
        splits.source,
        key_columns(splits, estimates.places.repeat(len(model))),
        tiled(splits.source, labels, len(n)),
        Ours((name, values.ravel()) for name, values in numbers.items()),
    )
    return frame


def _pairs(names: Sequence[Label], reference: str | None, n: int) -> tuple[Positions, Positions]:
    """The places of each pair's model, and of its reference, for `n` splits."""
    if len(names) < 2:
        raise ValueError(
            "`compare_models` needs two or more models with the same metric. Pass a dict of them "
            "to `fit_resamples`, or use `tune_grid`."
        )
    if reference is None:
        if (count := len(names) * (len(names) - 1) // 2) * n > _MOST_DIFFERENCES:
            raise ValueError(
                f"{count:,} pairs of models in {n:,} splits are too many to compare. Name a "
                "`reference`, or pick some segments with `filter`."
            )
        earlier, later = np.triu_indices(len(names), 1)
        return later, earlier
    if reference not in names:
        raise ValueError(
            f"`reference` must be a `model` label, not {reference!r}. "
            f"{checks.suggestion(reference, names)}"
        )
    place = names.index(reference)
    return np.delete(np.arange(len(names)), place), np.full(len(names) - 1, place)


def _holm(p_values: Array) -> Array:
    """Each row is a family of tests, of which NaN is not one."""
    order, adjusted = p_values.argsort(axis=1), np.empty(p_values.shape)
    remaining = (~np.isnan(p_values)).sum(axis=1, keepdims=True) - np.arange(p_values.shape[1])
    scaled = np.take_along_axis(p_values, order, axis=1) * remaining
    np.put_along_axis(adjusted, order, np.maximum.accumulate(scaled, axis=1).clip(max=1), axis=1)
    return adjusted
