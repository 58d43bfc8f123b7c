"""The page's data: a file that is held in memory, and how it is read."""

import io
import re
import zipfile
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, cast

from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.inputs.files.cells import owned
from bootjack.inputs.files.form import FileError, Form, Roles
from bootjack.inputs.files.opening import opener_of, unpacked
from bootjack.inputs.files.source import Opener, faults_of, length
from bootjack.inputs.tables import FileColumns

MOST_BYTES, MOST_UNPACKED = 50_000_000, 250_000_000
MOST_VALUES, MOST_COLUMNS = 20_000_000, 1000
_MOST_FAULTS, _MOST_KEPT = 10, 4
LARGER = "The command line and Python take larger data."


def require_size(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{name} is over the page's limit of {MOST_BYTES // 10**6} MB. {LARGER}")


def is_numeric(values: Any) -> bool:
    return values.dtype.kind in "fiub"


def _require_shape(rows: int, columns: int) -> None:
    if rows * columns > MOST_VALUES or columns > MOST_COLUMNS:
        raise FileError(
            f"The page takes up to {MOST_COLUMNS:,} columns and {MOST_VALUES:,} values. {LARGER}"
        )


@dataclass(frozen=True, eq=False)
class File:
    name: str
    """Only ever shown. No path is made of it."""
    content: bytes = field(repr=False)
    form: Form = field(default_factory=Form)

    @classmethod
    def named(cls, name: str, content: bytes) -> Self:
        require_size(name, len(content))
        return cls(re.split(r"[/\\]", name)[-1] or "data", content)

    @classmethod
    def at(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                return cls.named(path.name, file.read(MOST_BYTES + 1))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Give the path of a file.") from None

    def read(self, columns: Sequence[str], roles: Roles) -> FileColumns:
        """As the shell reads them. Most changes on the page ask for the same columns again."""
        for asked, data in self._recent.copy():  # other threads read too
            if asked == (columns, roles):
                return data
        with faults_of(self.name):
            source = self._opener(columns, roles)
        data = cast("FileColumns", source.collect())
        self._recent.append(((columns, roles), data))
        return data

    @lazy
    def _recent(self) -> deque[tuple[Any, FileColumns]]:
        return deque(maxlen=_MOST_KEPT)

    @lazy
    def _opener(self) -> Opener:
        data = unpacked(owned(self.content), MOST_UNPACKED + 1)
        size = len(data)
        with suppress(zipfile.BadZipFile):  # a workbook is an archive
            size += sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if size > MOST_UNPACKED:
            raise FileError(f"It unpacks to over {MOST_UNPACKED // 10**6} MB. {LARGER}")
        return opener_of(self.name, data, self.form, admit=_require_shape)


@dataclass(frozen=True, eq=False)
class Table:
    """All of a file, to show how it is read and to offer its columns."""

    file: File
    columns: dict[str, Any]
    rows: int
    notes: Sequence[str]
    faults: Sequence[FileError]
    """Of the columns that are shown as text, since some cell is not a number."""

    @classmethod
    def of(cls, file: File) -> Self:
        faults: dict[str, FileError] = {}
        while True:
            try:
                data = file.read([], Roles(factors=dict.fromkeys(faults, False), is_frame=True))
                break
            except FileError as error:
                if not error.column or error.column in faults or len(faults) == _MOST_FAULTS:
                    raise next(iter(faults.values()), error) from None
                faults[error.column] = error
        notes = [note.finding.message for note in data.notes]
        return cls(file, data.columns, length(data), notes, list(faults.values()))

    def labels(self, name: str, most: int) -> list[str]:
        """The distinct ones, in order. Empty if there are many."""
        if self.distinct[name] > most + 1:  # one may stand for missing values
            return []
        found = self.file.read([name], Roles([name], is_frame=True)).others[name].dropna().unique()
        return sorted(found) if len(found) <= most else []

    def values(self, name: str, most: int) -> dict[str, str]:
        """For each value as a literal, its words, with any value label. Empty if there are many."""
        import pandas as pd

        read = pd.Series(self.file.read([name], Roles(classes=[0])).columns[name])
        is_coded = read.dtype.kind == "f" and not self.holds_numbers(name)
        distinct, found = read.dropna().drop_duplicates(), {}
        for row, value in distinct.sort_values().items() if len(distinct) <= most else ():
            literal = repr(value).removesuffix(".0")
            words = value if isinstance(value, str) else literal
            found[literal] = f"{words} ({self.columns[name][row]})" if is_coded else words
        return found

    def holds_numbers(self, name: str) -> bool:
        return is_numeric(self.columns[name])

    @lazy
    def distinct(self) -> dict[str, int]:
        import pandas as pd

        tops = {name: pd.Series(values[:10_000]) for name, values in self.columns.items()}
        return {n: len((c if is_numeric(c) else c.astype(str)).unique()) for n, c in tops.items()}

    @lazy
    def measures(self) -> list[str]:
        """The columns, with those first that are likeliest to be measurements."""

        def is_unlikely(name: str) -> bool:
            values = self.columns[name]
            return not self.holds_numbers(name) or bool((values[1:] - 1 == values[:-1]).all())

        return sorted(self.columns, key=lambda name: (is_unlikely(name), self.distinct[name] < 3))

    @property
    def groupings(self) -> list[str]:
        """The columns that may name groups, with the likeliest first."""
        most = {name: self.rows // (3 if self.holds_numbers(name) else 2) for name in self.columns}
        names = [name for name, count in self.distinct.items() if 2 <= count <= most[name]]
        few = [name for name in names if self.distinct[name] <= 6 or not self.holds_numbers(name)]
        return sorted(few, key=lambda name: (self.distinct[name] > 6, self.holds_numbers(name)))
