"""Lines of text as records of cells, with Python's slow and lenient parser."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Record(NamedTuple):
    line: int
    """Where it starts, counted from 1."""
    end: int
    """Its last line, which is a later one if a quoted cell holds a line break."""
    cells: list[str]

    @property
    def extent(self) -> int:
        """The number of cells, up to the last that holds something."""
        return next((k for k in range(len(self.cells), 0, -1) if self.cells[k - 1]), 0)


def split(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Record]:
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), first_line
    for cells in reader:
        end = first_line + reader.line_num - 1
        yield Record(line, end, [cell.strip() for cell in cells])
        line = end + 1


def join(rows: Iterable[Iterable[str]], separator: str) -> bytes:
    """One line for each row."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows([cell.replace("\n", " ").replace("\r", " ") for cell in row] for row in rows)
    return text.getvalue().encode()
