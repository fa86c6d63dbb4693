"""What to tell a user who guessed a name from R, scikit-learn or a data frame.

A wrong hint is worse than none, so each must be true wherever it can appear. The tests check that
whatever a hint names exists, and that the recipe for a metric gives that metric.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from tidyresample import checks

# How alike two names must be, from 0 to 1, for one to pass as a slip of the other.
_TYPO = 0.8


def _for_each(advice: Mapping[str, str]) -> dict[str, str]:
    """A table whose keys list several names, with one entry for each name."""
    return {name: text for names, text in advice.items() for name in names.split()}


# Keywords

# For each guessed keyword, ours that do its job. The first that a function has is the one to use.
KEYWORDS = {
    guess: ours.split()
    for guess, ours in _for_each(
        {
            "by group_by groupby": "by within",
            "ci conf_int conf_level confidence confidence_level level": "alpha",
            "cv folds resamples": "rs v",
            "df": "data",
            "date date_col order_by time_col": "index",
            "frac p train_size": "prop initial lookback v",
            "gap": "assess_start embargo",
            "cluster group groups key": "group key within",
            "assess h horizon": "assess assess_stop",
            "k n_folds nfolds": "v",
            "initial max_train_size window window_size": "lookback initial",
            "metric metrics scoring": "metrics metric loss statistic",
            "estimator model": "estimator model",
            "B R n_boot n_bootstraps n_permutations n_resamples reps": "times",
            "n_repeats repeats times": "repeats times",
            "n_splits v": "v times last",
            "n_windows": "last",
            "param_distributions param_grid": "grid",
            "random_seed random_state rng seed": "seed",
            "case_weights sample_weight weight weights": "weights fit_weights",
            "return_estimator": "keep_models",
            "error_score": "on_error",
            "event_level": "pos_label",
            "fn func statistic statistics": "statistic fn_or_name",
            "freq": "period",
            "inner": "inside",
            "outer": "outside",
            "new_data newdata": "frame",
            "strata stratify": "strata",
            "test_size": "prop assess assess_stop v",
            "verbose": "progress",
            "X": "features data frame",
            "outcome target y": "target permute",
        }
    ).items()
}
# How one of ours differs from what was guessed.
MEANINGS = {
    "alpha": "which is 0.05 for a 95% interval",
    "assess": "the length of each assessment set",
    "assess_start": "which says how far past the origin the assessment set starts",
    "assess_stop": "which says how far past the origin the assessment set ends",
    "embargo": "which keeps the times just after each fold out of its analysis set",
    "features": "which names columns of the table's data",
    "fit_weights": "which names a column",
    "group": "which names a column",
    "index": "which names the column of times",
    "initial": "the length of the first analysis set, and of every one if `cumulative=False`",
    "keep_models": "which is True or False",
    "key": "which names a column",
    "last": "which keeps only so many of the latest splits",
    "lookback": "which says how far before the origin the analysis set starts",
    "on_error": 'which is "raise" or "record"',
    "permute": "which names the column to shuffle",
    "pos_label": "which names the class that is the event",
    "progress": "which is True or False",
    "prop": "the share of rows to train on, not the share to test on",
    "repeats": "the number of times that all of the folds are drawn",
    "rs": "the first argument, which is a table from a splitter such as `vfold_cv`",
    "strata": "which names a column",
    "target": "which names a column of the table's data",
    "times": "the number of resamples",
    "v": "the number of folds",
    "weights": "which names a column",
    "within": "which names columns of the table's data",
}
# Where to turn when a splitter has nothing of the kind...
NOT_IN_SPLITTER = {
    "by": "To work on each segment, give `by` to a splitter that makes a table, or to `workflow`.",
    "group": "To keep groups whole, split with `group_vfold_cv` or another `group_` splitter.",
    "index": "To follow time, use `initial_time_split`, `rolling_origin` or `sliding_index`.",
    "lag": "No row is both analysed and assessed. Make any lagged columns before you split.",
    "statistic": "A splitter only makes the table. Give a statistic to `int_pctl` or `p_value`.",
    "weights": "Give `weights` to `fit_resamples`, or for a survey to `survey_bootstraps`.",
    "prop": "For a share of the rows, split with `initial_split` or `mc_cv`.",
    "seed": "It draws nothing at random, so it needs no seed.",
    "shuffle": "Random splitters always shuffle. `initial_time_split` and `rolling_origin` do not.",
    "strata": "To balance strata, split with `initial_split`, `vfold_cv` or `bootstraps`.",
    "target": "Name the outcome in `fit_resamples`. To balance it, see `strata` in `vfold_cv`.",
    "times": "To draw many splits, use `mc_cv`, `bootstraps` or `vfold_cv(data, repeats=...)`.",
    "v": "For folds, split with `vfold_cv`.",
}
# ...and when a function of a table has not.
NOT_AFTER_SPLITTING = _for_each(
    {
        "by": "Give `by` to the splitter that makes the table, or to `workflow`.",
        "group": "Groups are kept whole by the splitter, such as `group_vfold_cv`.",
        "metrics": "Give `metrics` to `fit_resamples` or `tune_grid`.",
        "mode": "Give `mode` to `workflow`.",
        "seed": "Give `seed` to the splitter, and `random_state` to an estimator.",
        "strata": "Give `strata` to the splitter that makes the table.",
        "times v": "The splitter that makes the table sets the number of splits.",
    }
)
# Each of these splitters also has a `group_` and a `hash_` form.
_FAMILIES = ("bootstraps", "initial_split", "initial_validation_split", "mc_cv", "vfold_cv")
# Advice that holds for some functions only, and comes before the rest.
IN_ONE_FUNCTION = {
    (function, keyword): advice
    for functions, keywords, advice in [
        *(
            (name, "cluster group groups", f"To keep groups whole, use `group_{name}`.")
            for name in _FAMILIES
        ),
        *(
            (f"hash_{name}", "strata stratify", f"A hash cannot balance strata. Use `{name}`.")
            for name in _FAMILIES
        ),
        (
            "initial_validation_split initial_validation_time_split "
            "group_initial_validation_split hash_initial_validation_split",
            "frac p test_size train_size val_size",
            "Use `prop`, the shares to train and to validate on, such as (0.6, 0.2).",
        ),
        (
            "nested_cv",
            "group groups index n_splits prop repeats strata stratify times v",
            "Set it in `outside` or `inside`, as in `outside=lambda data: vfold_cv(data, 5)`.",
        ),
        (
            "clustering_cv spatial_block_cv",
            "cluster group groups",
            "It makes its own groups. For those in a column, use `group_vfold_cv`.",
        ),
        ("rolling_origin", "step step_size stride", "Use `skip`, which is one less than the step."),
        ("bootstraps group_bootstraps mc_cv permutations", "n", "For their number, use `times`."),
        ("int_bca int_pctl int_t", "method type", "Choose `int_pctl`, `int_bca` or `int_t`."),
        ("select_best", "n", "For every candidate's score, use `collect_metrics`."),
        ("lpo_cv", "k test_size", "Use `p`, the number of rows to leave out."),
        (
            "plot_balance plot_distribution plot_intervals plot_metrics plot_splits",
            "figsize",
            "Make the axes with `pyplot.subplots(figsize=...)`, and pass them as `ax`.",
        ),
        ("fit_resamples", "grid param_grid", "To try a grid of settings, use `tune_grid`."),
        (
            "fit_resamples tune_grid",
            "control save_pred",
            "Predictions are always kept, for `collect_predictions`. `keep_models` keeps models.",
        ),
        ("reg_intervals", "model_fn", 'Use `model`, such as "ols".'),
        ("reg_intervals", "type", 'Use `method`, such as "t".'),
        ("reg_intervals", "X target y", 'Name the columns in `formula`, as in "y ~ x".'),
        ("score", "X target y", "Pass one frame that holds the features and the target."),
    ]
    for function in functions.split()
    for keyword in keywords.split()
}
# Why a function got too many arguments by position, where that is plain.
TOO_MANY_ARGUMENTS = {
    "score": "Pass one frame that holds the features and the target, as in `final.score(test)`.",
}
# For `initial_split(X, y)`.
SEPARATE_TARGET = "Pass one frame that holds the target too. To balance it, name it in `strata`."
# Where to get the table, for the arguments that need one of a certain kind.
TABLE_ARGUMENTS = {
    "boots": "It comes first. Make it with `bootstraps(data, 2000)` or another bootstrap.",
    "fits": "Pass what `fit_resamples` or `tune_grid` returned. `bind_fits(a, b)` joins two.",
    "perms": 'It comes first. Make it with `permutations(data, "y", 2000)` or `sign_flips`.',
}


def for_keyword(function: str, keyword: str, parameters: Collection[str]) -> str:
    """What to write instead of a keyword that is not among a function's parameters."""
    if (function, keyword) in IN_ONE_FUNCTION:
        return IN_ONE_FUNCTION[function, keyword]
    if function == "bind_fits":
        return f'To name the tables, pass a dict, as in `bind_fits({{"{keyword}": fits}})`.'
    alike = KEYWORDS.get(keyword, [])
    for ours in alike:
        if ours in parameters:
            return f"Use `{ours}`, {MEANINGS[ours]}." if ours in MEANINGS else f"Use `{ours}`."
    elsewhere = _elsewhere(function, parameters)
    for ours in (keyword, *alike):
        if ours in elsewhere:
            return elsewhere[ours]
    return _typo(keyword, parameters) or f"It takes {checks.listing(parameters, 20)}."


def _elsewhere(function: str, parameters: Collection[str]) -> Mapping[str, str]:
    first = next(iter(parameters))
    if first in ("rs", "fits", "boots", "perms"):
        return NOT_AFTER_SPLITTING
    return NOT_IN_SPLITTER if first == "data" and function != "reg_intervals" else {}


def _typo(name: str, known: Collection[str]) -> str:
    return checks.near_matches(name, known, _TYPO)


# Top-level names

NAMES = _for_each(
    {
        # scikit-learn and SciPy
        "train_test_split split holdout": "Use `train, test = tr.initial_split(data)`.",
        "KFold RepeatedKFold kfold k_fold kfold_cv vfold": "Use `tr.vfold_cv`.",
        "StratifiedKFold RepeatedStratifiedKFold": "Use `tr.vfold_cv(data, strata=...)`.",
        "GroupKFold LeaveOneGroupOut StratifiedGroupKFold": "Use `tr.group_vfold_cv`.",
        "ShuffleSplit StratifiedShuffleSplit": "Use `tr.mc_cv`.",
        "GroupShuffleSplit": "Use `tr.group_mc_cv`.",
        "LeaveOneOut jackknife": "Use `tr.loo_cv`.",
        "LeavePOut": "Use `tr.lpo_cv`.",
        "TimeSeriesSplit time_series_cv time_series_split": "Use `tr.rolling_origin`.",
        "cross_val_score cross_validate": "Use `tr.fit_resamples`, then `tr.collect_metrics`.",
        "cross_val_predict augment": "Use `tr.fit_resamples`, then `tr.collect_predictions`.",
        "GridSearchCV RandomizedSearchCV grid_search tune": "Use `tr.tune_grid`.",
        "make_scorer": "Use `tr.metric`, or scikit-learn's own.",
        "boot bootstrap resample": "Use `tr.bootstraps`, and `tr.int_pctl` for an interval.",
        "boot_ci conf_int confint": "Use `tr.int_pctl`, `tr.int_bca` or `tr.int_t`.",
        "permutation_test permutation_test_score": "Use `tr.permutations`, then `tr.p_value`.",
        # tidymodels
        "show_best rank_results": "Use `tr.collect_metrics(fits)`, or `tr.select_best(fits)`.",
        "select_by_one_std_err": "Use `tr.select_best(fits, one_std_error=True)`.",
        "tune_race_anova tune_race_win_loss": "Use `tr.tune_grid(..., race=True)`.",
        "last_fit": "Use `tr.refit(fits).score(test)`.",
        "finalize_model finalize_workflow fit_best": "Use `tr.refit(fits)`.",
        "fit": "Use `tr.fit_resamples` to score a model, and `tr.refit` to deploy it.",
        "predict": "Use `tr.refit(fits).predict(frame)`.",
        "metric_set": 'Pass a list, as in `tr.fit_resamples(..., metrics=["rmse", "mae"])`.',
        "accuracy mae rmse rsq": "Give its name, in quotes, to `tr.fit_resamples(metrics=...)`.",
        "workflow_set workflow_map": "Give `tr.fit_resamples` a dict of models.",
        "recipe": "Give `tr.workflow` a `formula`, or put the steps in a scikit-learn Pipeline.",
        "control_grid control_resamples": "Its options are keywords of `tr.fit_resamples`.",
        "autoplot plot": "Use `tr.plot_metrics` for fits, and `tr.plot_splits` for splits.",
        "collect_notes": "Use `fits.notes()`.",
        "collect_extracts": "Fit with `keep_models=True`, and read them with `fits.collect`.",
        "complement": "Use `split.assessment_rows`.",
        "get_rsplit": "Use `rs[0]`, which counts from 0.",
        "add_resample_id": "Use `rs.stack()`.",
        "rsample2caret": "For scikit-learn, use `rs.as_cv()`.",
        "validation_split": "Use `tr.initial_validation_split`, then `tr.validation_set`.",
        "validation_time_split": "Use `tr.initial_validation_time_split`.",
        "group_validation_split": "Use `tr.group_initial_validation_split`.",
        "spatial_clustering_cv": "Use `tr.clustering_cv`.",
        "set_seed": "Give `seed` to each splitter, as in `tr.vfold_cv(data, seed=1)`.",
        # Ours, in another place.
        "tidy": "It is a method: `rs.tidy()`.",
        "collect": "It is a method: `rs.collect(function)`.",
        "save dump": "Save a final model with `pickle.dump`, and splits as the frame `rs.tidy()`.",
        **{
            name: f"Use `tr.stats.{name}`."
            for name in ("corr", "difference", "mean", "median", "ols", "quantile", "ratio", "std")
        },
    }
)


def no_name(name: str, known: Collection[str]) -> AttributeError:
    """The error for a name that the package does not have."""
    advice = NAMES.get(name) or _typo(name, known)
    return _attribute_error(f"module 'tidyresample' has no attribute {name!r}. {advice}", name)


# Attributes


class Guesses(NamedTuple):
    """The attributes that users expect of one of our classes."""

    noun: str
    advice: Mapping[str, str]
    otherwise: str


# Ours that take a table first, and so pass for its methods.
_FUNCTIONS_OF_A_TABLE = """
    collect_metrics collect_predictions compare_models fit_resamples int_bca int_pctl int_t
    p_value plot_balance plot_distribution plot_metrics plot_splits refit select_best tune_grid
""".split()  # noqa: SIM905

KEEP_MODELS = 'With `tr.fit_resamples(..., keep_models=True)`, each split has `split["model"]`.'
# For `rs[name]`.
TABLE_COLUMNS = _for_each(
    {
        "id id2 n_analysis n_assessment splits": (
            "For the table's own columns, use `rs.to_frame()`. `list(rs)` gives its splits."
        ),
        ".metrics mean_test_score test_score": "Use `tr.collect_metrics(fits)`.",
        ".predictions": "Use `tr.collect_predictions(fits)`.",
        ".notes": "Use `rs.notes()`.",
        "estimator model": KEEP_MODELS,
    }
)
TABLE = Guesses(
    "A resample table",
    _for_each(
        {
            "splits folds": "`list(rs)` gives its splits, and `rs[0]` the first.",
            "n_splits": "Use `len(rs)`.",
            "id ids": "Use `[split.id for split in rs]`.",
            "analysis assessment training testing train test": (
                "Pick a split first, as in `rs[0].analysis()` and `rs[0].assessment()`. "
                "`rs.stack()` gives one part of every split."
            ),
            "inner inner_resamples": "Each split from `tr.nested_cv` has one: `rs[0].inner`.",
            "apply map_elements": "Use `rs.map(function)`, or `rs.collect(function)` for a frame.",
            "mutate with_columns": "Use `rs.assign(name=function)`.",
            "explode unnest": 'Use `rs.collect("name")`.',
            "iloc loc": "Use `rs[0]`, `rs[:3]` or `rs.filter`.",
            "save to_csv to_parquet write_csv write_parquet": (
                "To keep the splits, save the frame `rs.tidy()`, which `tr.from_tidy` reads."
            ),
            "plot autoplot": "Use `tr.plot_splits(rs)`, or `tr.plot_metrics(fits)` for scores.",
            "fit": "Use `tr.fit_resamples(rs, model, ...)`.",
            "best_index_ best_params best_params_ best_score_": "Use `tr.select_best(fits)`.",
            "best_estimator_ best_model fit_best": "Use `tr.refit(fits)`.",
            "cv_results_ metrics scores show_best": "Use `tr.collect_metrics(fits)`.",
            "predictions": "Use `tr.collect_predictions(fits)`.",
            "predict predict_proba": (
                "For new rows, use `tr.refit(fits).predict(frame)`. For the rows that were held "
                "out, use `tr.collect_predictions(fits)`."
            ),
            "score": (
                "For new rows, use `tr.refit(fits).score(frame)`. For the rows that were held "
                "out, use `tr.collect_metrics(fits)`."
            ),
            "coef_ estimators_ feature_importances_ models": (
                'Fit with `keep_models=True`. Then `fits[0]["model"]` is one model, and '
                '`fits.collect("model")` gives the coefficients of all.'
            ),
            "collect_notes": "Use `rs.notes()`.",
            **{
                name: f"It is a function that takes the table first: `tr.{name}`."
                for name in _FUNCTIONS_OF_A_TABLE
            },
        }
    ),
    "For a frame of its splits, use `to_frame()`; for their results, `collect()`; and for the "
    "rows that were split, `.data`.",
)
SPLIT = Guesses(
    "A split",
    _for_each(
        {
            "train": "Use `split.training()`, which is also called `split.analysis()`.",
            "test": "Use `split.testing()`, which is also called `split.assessment()`.",
            "val valid validation": (
                "Its held-out rows are `split.assessment()`. For three parts, split with "
                "`tr.initial_validation_split`."
            ),
            "in_id train_idx train_index train_indices training_rows": "Use `split.analysis_rows`.",
            "complement out_id test_idx test_index test_indices testing_rows": (
                "Use `split.assessment_rows`."
            ),
            "inner inner_resamples": "Only splits from `nested_cv` have an `inner` table.",
            "as_cv": "Make a table of it first: `tr.manual_rset([split]).as_cv()`.",
            "fold name repeat split_id": "Its label is `split.id`.",
            "model": KEEP_MODELS,
        }
    ),
    "Its frames are `split.analysis()` and `split.assessment()`, which are also called "
    "`split.training()` and `split.testing()`.",
)
THREE_WAY_SPLIT = Guesses(
    "A three-way split",
    _for_each(
        {
            "train": "Use `split.training()`.",
            "val valid": "Use `split.validation()`.",
            "test": "Use `split.testing()`.",
        }
    ),
    "Its frames are `split.training()`, `split.validation()` and `split.testing()`.",
)
WORKFLOW = Guesses(
    "A workflow",
    _for_each(
        {
            "add_formula add_model add_recipe add_variables": (
                "Give it everything at once, as in `tr.workflow(model, formula=...)`."
            ),
            "get_params set_params": "To try other settings, give it to `tr.tune_grid`.",
        }
    ),
    "Give it to `fit_resamples`, and then call `refit`.",
)
FINAL_MODEL = Guesses(
    "A final model",
    _for_each(
        {
            "augment predict_proba": "`predict` gives predictions and probabilities.",
            "coef_ coefficients feature_importances_ intercept_ params": "Use `final.tidy()`.",
            "best_estimator_ estimator estimator_ model named_steps": (
                "`final.models` holds the fitted models."
            ),
            "best_params_ best_score_": "Use `tr.select_best(fits)`.",
            "cv_results_": "Use `tr.collect_metrics(fits)`.",
            "collect_metrics evaluate": "Use `final.score(frame)`.",
            "fit": "It is fitted already. To fit on other rows, use `tr.refit(fits, data=...)`.",
            "dump save": "Save it with `pickle.dump`, and open it with `tr.load`.",
        }
    ),
    "`predict` gives predictions and probabilities, `.models` holds the fitted models, and "
    "`pickle.dump` saves it.",
)


def no_attribute(owner: object, name: str, guesses: Guesses) -> AttributeError:
    """The error for a class's `__getattr__` to raise."""
    problem = f"{guesses.noun} has no `{name}`."
    if name.startswith("_"):  # a probe by pickle, NumPy or a notebook, which must be quick
        return _attribute_error(problem, name)
    public = [attribute for attribute in dir(owner) if not attribute.startswith("_")]
    advice = guesses.advice.get(name) or _typo(name, public) or guesses.otherwise
    return _attribute_error(f"{problem} {advice}", name)


def _attribute_error(message: str, name: str) -> AttributeError:
    # Unless `name` is set, Python adds its own guess by spelling, such as `split` for `splits`.
    return AttributeError(message.strip(), name=name)


# Metrics


class Recipe(NamedTuple):
    """What to put in `metrics`, as code, and any way in which the result may differ."""

    code: str
    caveat: str = ""


def _of_event(name: str) -> Recipe:
    return Recipe(
        f'"{name}"', f'The event is `pos_label`. With more than two classes, use "{name}_macro".'
    )


def _of_two_classes(formula: str, name: str) -> Recipe:
    return Recipe(
        f'tr.metric(lambda y, p: {formula}, response="class", better="higher", name="{name}")',
        "That is for two classes, where the event is `pos_label`.",
    )


METRICS = {
    name: recipe
    for names, recipe in {
        "mse": Recipe("sklearn.metrics.mean_squared_error"),
        "mape": Recipe(
            "sklearn.metrics.mean_absolute_percentage_error", "It is a share, not a percentage."
        ),
        "smape": Recipe(
            "tr.metric(lambda y, p: (200 * abs(y - p) / (abs(y) + abs(p))).mean(), "
            'better="lower", name="smape")'
        ),
        "msle": Recipe("sklearn.metrics.mean_squared_log_error"),
        "rmsle": Recipe("sklearn.metrics.root_mean_squared_log_error"),
        "mdae medae": Recipe("sklearn.metrics.median_absolute_error"),
        "max_error": Recipe("sklearn.metrics.max_error"),
        "r_squared rsq_trad rsquared": Recipe('"r2"'),
        "acc": Recipe('"accuracy"'),
        "auc auroc": Recipe('"roc_auc"'),
        "auprc pr_auc": Recipe(
            '"average_precision"', "It sums that curve's area by steps, not by trapezoids."
        ),
        "sens sensitivity tpr": _of_event("recall"),
        "ppv": _of_event("precision"),
        "f_meas f_measure f_score": _of_event("f1"),
        "spec specificity tnr": _of_two_classes("1 - p[y == 0].mean()", "spec"),
        "npv": _of_two_classes("1 - y[p == 0].mean()", "npv"),
        "j_index": _of_two_classes("p[y == 1].mean() - p[y == 0].mean()", "j_index"),
        "bal_accuracy": Recipe(
            '"balanced_accuracy"', "With more than two classes, it is the mean of their recalls."
        ),
        "cohen_kappa kap kappa": Recipe("sklearn.metrics.cohen_kappa_score"),
        "mcc": Recipe('"matthews_corrcoef"'),
        "cross_entropy log_loss logloss mn_log_loss": Recipe("sklearn.metrics.log_loss"),
        "brier brier_class brier_score": Recipe(
            "sklearn.metrics.brier_score_loss",
            "With more than two classes, it is twice yardstick's.",
        ),
    }.items()
    for name in names.split()
}


def for_metric(name: str, known: Collection[str]) -> str:
    """How to get the metric that `name` means elsewhere. `known` has the names that work here."""
    name = name.lower()
    if name in METRICS:
        code, caveat = METRICS[name]
        return f"For that metric, pass `{code}`. {caveat}".strip()
    if name.removesuffix("_score") in known:
        return f'For that metric, pass `"{name.removesuffix("_score")}"`.'
    if f"neg_{name}" in known:
        return f'For that metric, negated so that higher is better, pass `"neg_{name}"`.'
    # Short names that differ by a letter, such as "mpe" and "mae", are different metrics.
    return _typo(name, [each for each in known if len(each) > 4]) or (
        'Pass "rmse", "mae", "rsq", the name of a scikit-learn scorer, a function from '
        "`sklearn.metrics`, or your own function in `tr.metric`."
    )
