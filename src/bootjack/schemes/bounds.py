"""Keeping smoothed values inside their possible range, by reflection."""

from typing import Any

import numpy as np

from bootjack.arrays import Floats
from bootjack.errors import InputError
from bootjack.sample import Sample


def check_bounds(bounds: Any, sample: Sample) -> Floats | None:
    """A low and a high for each column, with infinity for None."""
    if bounds is None:
        return None
    try:
        pairs = np.broadcast_to(np.array(bounds, np.float64, ndmin=1), (len(sample.names), 2))
        pairs = np.where(np.isnan(pairs), (-np.inf, np.inf), pairs)
    except (TypeError, ValueError):
        pairs = np.zeros((1, 2))
    if not (pairs[:, 0] < pairs[:, 1]).all():
        raise InputError(
            f"The bounds are {bounds!r}. Give (low, high) with low below high and None for an "
            "open side, or a list with such a pair for each column."
        )
    for column, (low, high) in enumerate(pairs):
        values = sample.column(column)
        if (outside := np.flatnonzero((values < low) | (values > high))).size:
            raise InputError(
                f"Column {sample.names[column]!r} has {values[outside[0]]:g} at "
                f"{sample.row_name(int(outside[0]))}, outside the bounds ({low:g}, {high:g}). "
                "Widen them, or correct the value."
            )
    return pairs


def reflect(values: Floats, bounds: Floats) -> Floats:
    for column, (low, high) in zip(values, bounds.tolist(), strict=True):
        outside = (column < low) | (column > high)
        stray = column[outside]
        if high == np.inf or low == -np.inf:
            column[outside] = 2 * (low if high == np.inf else high) - stray
        else:
            folded = high - np.abs((stray - low) % (2 * (high - low)) - (high - low))
            column[outside] = np.maximum(folded, low)
    return values
