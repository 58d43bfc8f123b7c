"""A plain version of each built-in statistic, along the last axis."""

import numpy as np
from scipy import stats
from support import quietly, skewed


def winsorized(x, proportion=0.2):
    x, k = np.sort(x), int(x.shape[-1] * proportion)
    return np.clip(x, x[..., [k]], x[..., [-1 - k]])


def _covariance(x, y):
    products = (x - x.mean(-1, keepdims=True)) * (y - y.mean(-1, keepdims=True))
    return products.sum(-1) / (x.shape[-1] - 1)


REFERENCES = {
    "mean": lambda x: x.mean(-1),
    "sum": lambda x: x.sum(-1),
    "proportion": lambda x: x.mean(-1),
    "variance": lambda x: x.var(-1, ddof=1),
    "variance(0)": lambda x: x.var(-1),
    "sd": lambda x: x.std(-1, ddof=1),
    "cv": lambda x: stats.variation(x, axis=-1, ddof=1),
    "skewness": lambda x: stats.skew(x, axis=-1),
    "kurtosis": lambda x: stats.kurtosis(x, axis=-1),
    "covariance": _covariance,
    "correlation": lambda x, y: stats.pearsonr(x, y, axis=-1).statistic,
    "ratio": lambda x, y: x.sum(-1) / y.sum(-1),
    "median": lambda x: np.median(x, axis=-1),
    "quantile(0.3)": lambda x: np.quantile(x, 0.3, axis=-1),
    "iqr": lambda x: stats.iqr(x, axis=-1),
    "min": lambda x: x.min(-1),
    "max": lambda x: x.max(-1),
    "trimmed_mean(0.2)": lambda x: stats.trim_mean(x, 0.2, axis=-1),
    "winsorized_mean(0.2)": lambda x: winsorized(x).mean(-1),
}


def reference(name, columns, rows=slice(None)):
    return quietly(REFERENCES[name], *(column[rows] for column in columns))


def columns_for(name, x, y=None):
    """The tuple of columns that a statistic takes, made from `x`."""
    if name == "proportion":
        return ((x > np.median(x)).astype(float),)
    if REFERENCES[name].__code__.co_argcount == 1:
        return (x,)
    return x, (x + skewed(len(x), seed=99) if y is None else y)
