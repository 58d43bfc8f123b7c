"""The built-in statistics. Those without options can also be given by name."""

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
from bootjack.statistics.quantiles import (
    iqr,
    maximum,
    median,
    minimum,
    quantile,
    trimmed_mean,
    winsorized_mean,
)

__all__ = [
    "correlation",
    "covariance",
    "cv",
    "iqr",
    "kurtosis",
    "maximum",
    "mean",
    "median",
    "minimum",
    "proportion",
    "quantile",
    "ratio",
    "sd",
    "skewness",
    "total",
    "trimmed_mean",
    "variance",
    "winsorized_mean",
]
