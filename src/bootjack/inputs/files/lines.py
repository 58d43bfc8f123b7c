"""The lines of a large text. Finding them all would cost as much as parsing it."""

import io
import re
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa

from bootjack.arrays import Flags, Indices
from bootjack.inputs.files.buffers import Buffer, Cells, cut, matching
from bootjack.inputs.files.notation import SPACES

_BLOCK = 1 << 18
"""Bytes that stay in the cache over several passes."""
_LINE_END = re.compile(rb"\n|\Z")


def each_line(text: Buffer) -> Iterator[str]:
    """With its end, whichever kind that is."""
    return io.TextIOWrapper(pa.BufferReader(text), encoding="utf-8", newline="")


def length(text: Buffer, lines: int) -> int:
    """The number of bytes in the first lines."""
    return sum(len(line.encode()) for line in islice(each_line(text), lines))


class Lines:
    """Lines that end in a line feed, counted by the block and split only where asked for."""

    def __init__(self, text: Buffer) -> None:
        bounds = [0]
        while bounds[-1] < len(text) and (end := _LINE_END.search(text, bounds[-1] + _BLOCK)):
            bounds.append(end.end())
        self._blocks = [text[start:stop] for start, stop in pairwise(bounds)]
        counts = [1 + np.count_nonzero(_breaks(block)) for block in self._blocks]
        self._firsts = np.cumsum([0, *counts])

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def __getitem__(self, row: int) -> str:
        block = int(self._firsts.searchsorted(row, "right")) - 1
        return str(self._split(block)[row - int(self._firsts[block])].as_py())

    def empty(self, separator: str, quotes: bool) -> Indices:
        """The rows of nothing but spaces, separators and perhaps quotes."""
        quote = '"' * quotes
        pattern = f"[{SPACES}{quote}\\r\\n\\x{ord(separator):02x}]*"
        found = [
            np.flatnonzero(matching(self._split(k), pattern)) + self._firsts[k]
            for k, block in enumerate(self._blocks)
            if _may_have_empty_line(block, separator)
        ]
        return np.concatenate([np.zeros(0, np.int64), *found])

    def containing(self, word: str) -> Iterator[tuple[int, str]]:
        """The row and text of each line that holds a word of small letters, in any case."""
        for k, block in enumerate(self._blocks):
            if _may_hold(block, word):
                lines = self._split(k)
                for row in np.flatnonzero(matching(lines, f"(?s).*{word}.*")).tolist():
                    yield int(self._firsts[k]) + row, lines[row].as_py()

    def _split(self, k: int) -> Cells:
        block = self._blocks[k]
        return cut(block, np.concatenate([[0], np.flatnonzero(_breaks(block)) + 1, [len(block)]]))


def _breaks(block: Buffer) -> Flags:
    """The line ends that another line follows."""
    breaks: Flags = np.frombuffer(block, np.uint8)[:-1] == ord("\n")
    return breaks


def _may_have_empty_line(block: Buffer, separator: str) -> bool:
    codes = np.frombuffer(block, np.int8)  # signed, so that wide spaces count as low too
    is_filler = (codes <= ord('"')) | (codes == ord(separator))
    # Two in a row, since a line may well start with a quote or an empty cell.
    opens_empty = is_filler & (np.append(is_filler[1:], True) | (codes == ord("\n")))
    return bool(opens_empty[0] or (_breaks(block) & opens_empty[1:]).any())


def _may_hold(block: Buffer, word: str) -> bool:
    codes = np.frombuffer(block, np.uint8)
    if codes.max() < ord("A"):
        return False
    small = codes | 32
    found = np.ones(max(len(small) - len(word) + 1, 0), bool)
    for k, letter in enumerate(word.encode()):
        found &= small[k : k + len(found)] == letter
        if not found.any():
            return False
    return True
