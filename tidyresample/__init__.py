"""Cross-validation, bootstraps and time splits as tidy tables, for pandas and polars."""

from tidyresample import stats
from tidyresample.checks import ResampleWarning
from tidyresample.fitting.comparison import compare_models
from tidyresample.fitting.final import FinalModel
from tidyresample.fitting.fit import fit_resamples
from tidyresample.fitting.grid import tune_grid
from tidyresample.fitting.least_squares import LeastSquaresFit
from tidyresample.fitting.metric import Metric
from tidyresample.fitting.optimism import error_632
from tidyresample.fitting.predictions import collect_predictions
from tidyresample.fitting.ranking import select_best
from tidyresample.fitting.read_metrics import metric
from tidyresample.fitting.refit import refit
from tidyresample.fitting.summary import collect_metrics
from tidyresample.inference.intervals import int_bca, int_pctl, int_t
from tidyresample.inference.regressions import reg_intervals
from tidyresample.inference.significance import p_value
from tidyresample.interface.accessors import analysis, assessment, testing, training, validation
from tidyresample.interface.initial import InitialSplit, ThreeWaySplit
from tidyresample.interface.resamples import Resamples
from tidyresample.plots.balance import plot_balance
from tidyresample.plots.distribution import plot_distribution
from tidyresample.plots.intervals import plot_intervals
from tidyresample.plots.metrics import plot_metrics
from tidyresample.plots.splits import plot_splits
from tidyresample.reports.cv import CrossValidator
from tidyresample.running.batched.statistic import Statistic
from tidyresample.splitters.bootstraps import apparent, block_bootstraps, bootstraps
from tidyresample.splitters.clusters import clustering_cv
from tidyresample.splitters.folds import loo_cv, lpo_cv, vfold_cv
from tidyresample.splitters.grouped import (
    group_bootstraps,
    group_initial_split,
    group_initial_validation_split,
    group_mc_cv,
    group_vfold_cv,
)
from tidyresample.splitters.hashed import (
    hash_bootstraps,
    hash_initial_split,
    hash_mc_cv,
    hash_vfold_cv,
)
from tidyresample.splitters.holdouts import (
    initial_split,
    initial_validation_split,
    mc_cv,
    validation_set,
)
from tidyresample.splitters.inner import internal_calibration_split
from tidyresample.splitters.manual import make_splits, manual_rset, reshuffle_rset, reverse_splits
from tidyresample.splitters.nested import nested_cv
from tidyresample.splitters.origins import (
    initial_time_split,
    initial_validation_time_split,
    rolling_origin,
)
from tidyresample.splitters.permutations import permutations
from tidyresample.splitters.purged import purged_cv
from tidyresample.splitters.sign_flips import sign_flips
from tidyresample.splitters.sliding import sliding_index, sliding_period, sliding_window
from tidyresample.splitters.stored import from_tidy
from tidyresample.splitters.strata import make_strata
from tidyresample.table.split import Split

__version__ = "0.2.0"

__all__ = [
    "CrossValidator",
    "FinalModel",
    "InitialSplit",
    "LeastSquaresFit",
    "Metric",
    "ResampleWarning",
    "Resamples",
    "Split",
    "Statistic",
    "ThreeWaySplit",
    "analysis",
    "apparent",
    "assessment",
    "block_bootstraps",
    "bootstraps",
    "clustering_cv",
    "collect_metrics",
    "collect_predictions",
    "compare_models",
    "error_632",
    "fit_resamples",
    "from_tidy",
    "group_bootstraps",
    "group_initial_split",
    "group_initial_validation_split",
    "group_mc_cv",
    "group_vfold_cv",
    "hash_bootstraps",
    "hash_initial_split",
    "hash_mc_cv",
    "hash_vfold_cv",
    "initial_split",
    "initial_time_split",
    "initial_validation_split",
    "initial_validation_time_split",
    "int_bca",
    "int_pctl",
    "int_t",
    "internal_calibration_split",
    "loo_cv",
    "lpo_cv",
    "make_splits",
    "make_strata",
    "manual_rset",
    "mc_cv",
    "metric",
    "nested_cv",
    "p_value",
    "permutations",
    "plot_balance",
    "plot_distribution",
    "plot_intervals",
    "plot_metrics",
    "plot_splits",
    "purged_cv",
    "refit",
    "reg_intervals",
    "reshuffle_rset",
    "reverse_splits",
    "rolling_origin",
    "select_best",
    "sign_flips",
    "sliding_index",
    "sliding_period",
    "sliding_window",
    "stats",
    "testing",
    "training",
    "tune_grid",
    "validation",
    "validation_set",
    "vfold_cv",
]
