"""Cross-validation, bootstraps and time splits as tidy tables, for pandas and polars."""

import importlib as _importlib
import typing as _typing

# Python refuses this import once it is shutting down, which a thread may outlast.
from . import threads as _threads  # noqa: F401

__version__ = "0.4.0"

# The public names of each module, which is imported when one of them is first used.
_EXPORTS = {
    "checks": ["ResampleWarning"],
    "fitting.final.model": ["FinalModel"],
    "fitting.final.pickles": ["load"],
    "fitting.final.refit": ["refit"],
    "fitting.bind": ["bind_fits"],
    "fitting.fit": ["fit_resamples", "tune_grid"],
    "fitting.learners.least_squares.model": ["LeastSquaresFit"],
    "fitting.learners.formula_encoder": ["FormulaEncoder"],
    "fitting.metrics.metric": ["Metric"],
    "fitting.metrics.reading": ["metric"],
    "fitting.metrics.scaled": ["scaled_error"],
    "fitting.optimism": ["error_632"],
    "fitting.summaries.comparison": ["compare_models"],
    "fitting.summaries.predictions": ["collect_predictions"],
    "fitting.summaries.ranking": ["select_best"],
    "fitting.summaries.scores": ["collect_metrics"],
    "fitting.workflows": ["Workflow", "workflow"],
    "inference.intervals": ["int_bca", "int_pctl", "int_t"],
    "inference.regressions": ["reg_intervals"],
    "inference.significance": ["p_value"],
    "plots.balance": ["plot_balance"],
    "plots.distribution": ["plot_distribution"],
    "plots.intervals": ["plot_intervals"],
    "plots.metrics": ["plot_metrics"],
    "plots.splits": ["plot_splits"],
    "reports.cv": ["CrossValidator"],
    "splitters.bootstraps": ["apparent", "block_bootstraps", "bootstraps"],
    "splitters.build": ["make_strata"],
    "splitters.clusters": ["clustering_cv"],
    "splitters.folds": ["loo_cv", "lpo_cv", "vfold_cv"],
    "splitters.grouped": [
        "group_bootstraps",
        "group_initial_split",
        "group_initial_validation_split",
        "group_mc_cv",
        "group_vfold_cv",
    ],
    "splitters.hashed": [
        "hash_bootstraps",
        "hash_initial_split",
        "hash_initial_validation_split",
        "hash_mc_cv",
        "hash_vfold_cv",
    ],
    "splitters.holdouts": ["initial_split", "initial_validation_split", "mc_cv"],
    "splitters.inner": ["internal_calibration_split"],
    "splitters.manual": ["make_splits", "manual_rset", "reshuffle_rset", "reverse_splits"],
    "splitters.nested": ["nested_cv"],
    "splitters.origins": [
        "initial_time_split",
        "initial_validation_time_split",
        "purged_cv",
        "rolling_origin",
    ],
    "splitters.permutations": ["permutations", "sign_flips"],
    "splitters.reweighted": ["bayesian_bootstraps", "survey_bootstraps"],
    "splitters.saved": ["from_tidy"],
    "splitters.sliding": ["sliding_index", "sliding_period", "sliding_window"],
    "splitters.spatial": ["spatial_block_cv"],
    "splitters.validation": ["validation_set"],
    "statistics.base": ["Statistic"],
    "table.initial": [
        "InitialSplit",
        "ThreeWaySplit",
        "analysis",
        "assessment",
        "testing",
        "training",
        "validation",
    ],
    "table.resamples": ["Resamples", "Split"],
}

if _typing.TYPE_CHECKING:  # the same names, for type checkers, editors and PyInstaller
    from . import stats as stats
    from .checks import ResampleWarning as ResampleWarning
    from .fitting.bind import bind_fits as bind_fits
    from .fitting.final.model import FinalModel as FinalModel
    from .fitting.final.pickles import load as load
    from .fitting.final.refit import refit as refit
    from .fitting.fit import fit_resamples as fit_resamples
    from .fitting.fit import tune_grid as tune_grid
    from .fitting.learners.formula_encoder import FormulaEncoder as FormulaEncoder
    from .fitting.learners.least_squares.model import LeastSquaresFit as LeastSquaresFit
    from .fitting.metrics.metric import Metric as Metric
    from .fitting.metrics.reading import metric as metric
    from .fitting.metrics.scaled import scaled_error as scaled_error
    from .fitting.optimism import error_632 as error_632
    from .fitting.summaries.comparison import compare_models as compare_models
    from .fitting.summaries.predictions import collect_predictions as collect_predictions
    from .fitting.summaries.ranking import select_best as select_best
    from .fitting.summaries.scores import collect_metrics as collect_metrics
    from .fitting.workflows import Workflow as Workflow
    from .fitting.workflows import workflow as workflow
    from .inference.intervals import int_bca as int_bca
    from .inference.intervals import int_pctl as int_pctl
    from .inference.intervals import int_t as int_t
    from .inference.regressions import reg_intervals as reg_intervals
    from .inference.significance import p_value as p_value
    from .plots.balance import plot_balance as plot_balance
    from .plots.distribution import plot_distribution as plot_distribution
    from .plots.intervals import plot_intervals as plot_intervals
    from .plots.metrics import plot_metrics as plot_metrics
    from .plots.splits import plot_splits as plot_splits
    from .reports.cv import CrossValidator as CrossValidator
    from .splitters.bootstraps import apparent as apparent
    from .splitters.bootstraps import block_bootstraps as block_bootstraps
    from .splitters.bootstraps import bootstraps as bootstraps
    from .splitters.build import make_strata as make_strata
    from .splitters.clusters import clustering_cv as clustering_cv
    from .splitters.folds import loo_cv as loo_cv
    from .splitters.folds import lpo_cv as lpo_cv
    from .splitters.folds import vfold_cv as vfold_cv
    from .splitters.grouped import group_bootstraps as group_bootstraps
    from .splitters.grouped import group_initial_split as group_initial_split
    from .splitters.grouped import group_initial_validation_split as group_initial_validation_split
    from .splitters.grouped import group_mc_cv as group_mc_cv
    from .splitters.grouped import group_vfold_cv as group_vfold_cv
    from .splitters.hashed import hash_bootstraps as hash_bootstraps
    from .splitters.hashed import hash_initial_split as hash_initial_split
    from .splitters.hashed import hash_initial_validation_split as hash_initial_validation_split
    from .splitters.hashed import hash_mc_cv as hash_mc_cv
    from .splitters.hashed import hash_vfold_cv as hash_vfold_cv
    from .splitters.holdouts import initial_split as initial_split
    from .splitters.holdouts import initial_validation_split as initial_validation_split
    from .splitters.holdouts import mc_cv as mc_cv
    from .splitters.inner import internal_calibration_split as internal_calibration_split
    from .splitters.manual import make_splits as make_splits
    from .splitters.manual import manual_rset as manual_rset
    from .splitters.manual import reshuffle_rset as reshuffle_rset
    from .splitters.manual import reverse_splits as reverse_splits
    from .splitters.nested import nested_cv as nested_cv
    from .splitters.origins import initial_time_split as initial_time_split
    from .splitters.origins import initial_validation_time_split as initial_validation_time_split
    from .splitters.origins import purged_cv as purged_cv
    from .splitters.origins import rolling_origin as rolling_origin
    from .splitters.permutations import permutations as permutations
    from .splitters.permutations import sign_flips as sign_flips
    from .splitters.reweighted import bayesian_bootstraps as bayesian_bootstraps
    from .splitters.reweighted import survey_bootstraps as survey_bootstraps
    from .splitters.saved import from_tidy as from_tidy
    from .splitters.sliding import sliding_index as sliding_index
    from .splitters.sliding import sliding_period as sliding_period
    from .splitters.sliding import sliding_window as sliding_window
    from .splitters.spatial import spatial_block_cv as spatial_block_cv
    from .splitters.validation import validation_set as validation_set
    from .statistics.base import Statistic as Statistic
    from .table.initial import InitialSplit as InitialSplit
    from .table.initial import ThreeWaySplit as ThreeWaySplit
    from .table.initial import analysis as analysis
    from .table.initial import assessment as assessment
    from .table.initial import testing as testing
    from .table.initial import training as training
    from .table.initial import validation as validation
    from .table.resamples import Resamples as Resamples
    from .table.resamples import Split as Split
else:
    _MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
    __all__ = sorted([*_MODULE_OF, "stats"])

    def __getattr__(name: str) -> object:
        if name == "stats":
            return _importlib.import_module(".stats", __name__)
        if name not in _MODULE_OF:
            raise _importlib.import_module(".hints", __name__).no_name(name, __all__)
        module = _importlib.import_module(f".{_MODULE_OF[name]}", __name__)
        globals()[name] = getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
