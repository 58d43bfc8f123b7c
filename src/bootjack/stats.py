"""The built-in statistics. Each can also be given by name, as in ``"trimmed_mean(0.1)"``."""

from bootjack.statistics.harrell_davis import harrell_davis
from bootjack.statistics.moments import (
    correlation,
    covariance,
    cv,
    kurtosis,
    mean,
    proportion,
    ratio,
    sd,
    skewness,
    total,
    variance,
)
from bootjack.statistics.pairwise import hodges_lehmann, smoothed_median
from bootjack.statistics.quantiles import (
    iqr,
    maximum,
    median,
    minimum,
    quantile,
    trimmed_mean,
    winsorized_mean,
)
from bootjack.statistics.robust import biweight, huber, mad

__all__ = [
    "biweight",
    "correlation",
    "covariance",
    "cv",
    "harrell_davis",
    "hodges_lehmann",
    "huber",
    "iqr",
    "kurtosis",
    "mad",
    "maximum",
    "mean",
    "median",
    "minimum",
    "proportion",
    "quantile",
    "ratio",
    "sd",
    "skewness",
    "smoothed_median",
    "total",
    "trimmed_mean",
    "variance",
    "winsorized_mean",
]
