"""Bootstrap inference: standard errors, bias, intervals and tests for any estimator."""

from importlib import import_module
from typing import TYPE_CHECKING

from bootjack.core.errors import BootstrapWarning, InputError, StatisticError
from bootjack.core.version import __version__

if TYPE_CHECKING:
    from bootjack import schemes, stats
    from bootjack.api.bootstrap import bootstrap, resamples
    from bootjack.api.compare import compare
    from bootjack.api.load import load
    from bootjack.api.models import curve_fit, fit, mediate, regress
    from bootjack.api.permutation import permutation_test
    from bootjack.api.read import read
    from bootjack.api.refit import refit, validate
    from bootjack.api.studies import calibrate, coverage, power, simulate
    from bootjack.core.errors import Finding
    from bootjack.models.regression_result import RegressionResult
    from bootjack.models.result import ModelResult
    from bootjack.models.validation_result import Validation
    from bootjack.results.comparison import Comparison
    from bootjack.results.grouped import GroupedResult
    from bootjack.results.interval import Interval
    from bootjack.results.jointly import JointTest, Ranks
    from bootjack.results.permutation import PermutationTest
    from bootjack.results.result import Result
    from bootjack.studies.calibration import Calibration
    from bootjack.studies.simulation import Simulation
    from bootjack.studies.summaries import Coverage, Power

__all__ = [
    "BootstrapWarning",
    "Calibration",
    "Comparison",
    "Coverage",
    "Finding",
    "GroupedResult",
    "InputError",
    "Interval",
    "JointTest",
    "ModelResult",
    "PermutationTest",
    "Power",
    "Ranks",
    "RegressionResult",
    "Result",
    "Simulation",
    "StatisticError",
    "Validation",
    "__version__",
    "bootstrap",
    "calibrate",
    "compare",
    "coverage",
    "curve_fit",
    "fit",
    "load",
    "mediate",
    "permutation_test",
    "power",
    "read",
    "refit",
    "regress",
    "resamples",
    "schemes",
    "simulate",
    "stats",
    "validate",
]

# Each name is imported when it is first used, so that a command loads only what it needs.
_HOMES = {
    "bootstrap": "api.bootstrap",
    "resamples": "api.bootstrap",
    "calibrate": "api.studies",
    "compare": "api.compare",
    "curve_fit": "api.models",
    "permutation_test": "api.permutation",
    "PermutationTest": "results.permutation",
    "fit": "api.models",
    "mediate": "api.models",
    "regress": "api.models",
    "refit": "api.refit",
    "validate": "api.refit",
    "Validation": "models.validation_result",
    "coverage": "api.studies",
    "power": "api.studies",
    "simulate": "api.studies",
    "Finding": "core.errors",
    "Interval": "results.interval",
    "Result": "results.result",
    "Comparison": "results.comparison",
    "GroupedResult": "results.grouped",
    "JointTest": "results.jointly",
    "Ranks": "results.jointly",
    "ModelResult": "models.result",
    "RegressionResult": "models.regression_result",
    "Calibration": "studies.calibration",
    "Simulation": "studies.simulation",
    "Coverage": "studies.summaries",
    "Power": "studies.summaries",
    "load": "api.load",
    "read": "api.read",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name):
        if name in _HOMES:
            return globals().setdefault(
                name, getattr(import_module(f"bootjack.{_HOMES[name]}"), name)
            )
        if name in __all__:
            return import_module(f"bootjack.{name}")
        raise AttributeError(f"module 'bootjack' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
