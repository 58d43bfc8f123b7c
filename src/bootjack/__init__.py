"""Bootstrap inference: standard errors, bias, intervals and tests for any estimator."""

from bootjack import schemes, stats
from bootjack.api.bootstrap import bootstrap, resamples
from bootjack.api.calibrate import calibrate
from bootjack.api.compare import compare
from bootjack.api.fit import fit
from bootjack.api.regress import regress
from bootjack.api.studies import coverage, power, simulate
from bootjack.contracts import Finding
from bootjack.errors import BootstrapWarning, InputError, StatisticError
from bootjack.interval import Interval
from bootjack.result import Result
from bootjack.version import __version__

__all__ = [
    "BootstrapWarning",
    "Finding",
    "InputError",
    "Interval",
    "Result",
    "StatisticError",
    "__version__",
    "bootstrap",
    "calibrate",
    "compare",
    "coverage",
    "fit",
    "power",
    "regress",
    "resamples",
    "schemes",
    "simulate",
    "stats",
]
