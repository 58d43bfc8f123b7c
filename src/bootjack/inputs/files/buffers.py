"""Between Arrow and NumPy by way of buffers, since PyArrow's own conversions import pandas."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootjack.arrays import Flags, Floats, Indices

Cells: TypeAlias = Any
"""An Arrow array, in chunks or not."""

_STEP = 1 << 20


def floats(cells: Cells) -> Floats:
    """Null becomes NaN. Raises `pyarrow.ArrowInvalid` on text that is no number."""
    cast = pc.cast(cells, pa.float64(), safe=False)
    values, start = np.empty(len(cast)), 0
    for chunk in filter(len, getattr(cast, "chunks", [cast])):
        part = values[start : start + len(chunk)]
        part[:] = np.frombuffer(chunk.buffers()[1], np.float64, len(chunk), 8 * chunk.offset)
        if chunk.null_count:
            part[flags(chunk.is_null())] = np.nan
        start += len(chunk)
    return values


def flags(cells: Cells) -> Flags:
    """Null becomes False."""
    result: Flags = floats(cells) == 1
    return result


def matching(cells: Cells, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True))


def take(cells: Cells, rows: Indices) -> Cells:
    buffer = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return cells.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, buffer]))


def line_starts(text: bytes | memoryview) -> Indices:
    """Where each line starts, and then where the text ends."""
    codes = np.frombuffer(text, np.uint8)
    ends = [
        np.flatnonzero(codes[k : k + _STEP] == 10) + (k + 1) for k in range(0, len(text), _STEP)
    ]
    unended = [len(text)] if len(text) and text[-1] != 10 else []
    return np.concatenate([[0], *ends, np.array(unended, np.int64)], dtype=np.int64)


def lines_of(text: bytes | memoryview) -> Cells:
    """Each line with its end, without a copy of the text."""
    starts = line_starts(text)
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_string(), len(starts) - 1, buffers)
