"""The jackknife's summaries of many chunks as one, so that they do not grow with the rows."""

import numpy as np

from bootjack.arrays import Floats, Indices
from bootjack.streaming.passes import Piece


def merge_summaries(summaries: Floats) -> Floats:
    """They have the shape (terms, 8, chunks), as `inference.jackknife.summarise` makes them."""
    count, centre, second, third, low, high, lowest, highest = summaries.transpose(1, 0, 2)
    terms, n = np.arange(len(count)), count.sum(axis=1)
    least, most = (terms, low.argmin(axis=1)), (terms, high.argmax(axis=1))
    with np.errstate(invalid="ignore"):
        mean = centre[:, 0] + (count * (centre - centre[:, :1])).sum(axis=1) / n
        unit = np.where(high[most] > low[least], high[most] - low[least], 1.0)[:, None]
        shift, span = (centre - mean[:, None]) / unit, (high - low) / unit
        squares = second * span**2 + count * shift**2
        cubes = third * span**3 + 3 * shift * second * span**2 + count * shift**3
    fields = (n, mean, squares.sum(axis=1), cubes.sum(axis=1), low[least], high[most])
    return np.column_stack([*fields, lowest[least], highest[most]])[..., None]


def placed(summaries: Floats, piece: Piece, starts: Indices) -> Floats:
    """Of a piece, with its most extreme rows numbered as in the whole input."""
    rows = starts[piece.partition] + piece.positions(summaries[:, 6:].astype(np.intp))
    return np.concatenate([summaries[:, :6], rows], axis=1)
