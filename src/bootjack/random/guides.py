"""Draws from tables of cumulative masses, a line for each distribution.

A guide says where to start looking, so that a draw takes a step or two.
"""

import numpy as np

from bootjack.arrays import Floats, Indices
from bootjack.jit import helper


@helper
def fill_guides(masses: Floats, guides: Indices) -> None:
    for line in range(len(masses)):
        step, place = masses[line, -1] / guides.shape[1], 0
        for cell in range(guides.shape[1]):
            while masses[line, place] < cell * step:
                place += 1
            guides[line, cell] = place


@helper
def place_of(u: float, masses: Floats, guides: Indices, line: int) -> np.uint64:
    """Where a uniform draw falls in one line."""
    place = np.uint64(guides[line, np.uint64(np.int64(u * guides.shape[1]))])
    while masses[line, place] < u * masses[line, -1]:
        place += np.uint64(1)
    return place
