"""A Parquet file or a folder of them. A partition is one or more row groups of one file."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow.parquet import ParquetFile, read_metadata

from bootjack.inputs.files.form import FileError, Roles, hits
from bootjack.inputs.files.source import faults_of, stamp, unchanged
from bootjack.inputs.files.typed import Typed, types_in
from bootjack.inputs.tables import FileColumns

PARTITION_ROWS = 1 << 20
"""Smaller row groups are joined up to this size."""
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_LOGS = {"_delta_log", ".hoodie"}


@dataclass(frozen=True)
class _Partition:
    path: str
    stamp: tuple[int, int]
    groups: range
    first_row: int
    keys: dict[str, str | None]
    """Columns that are written in the names of folders, as in year=2024."""


class Parquet(Typed):
    def __init__(
        self, title: str, path: Path, wanted: Sequence[str], roles: Roles, as_text: bool
    ) -> None:
        self.title, self.rows, self._parts = title, 0, list[_Partition]()
        layouts: dict[Any, tuple[str, dict[str, Any], Any]] = {}
        for file in _files(path) if path.is_dir() else [path]:
            keys = _keys(file.relative_to(path).parts[:-1])
            if not (wanted or roles.formula or roles.is_frame):  # they are no data, unless named
                keys = {key: value for key, value in keys.items() if hits([key], roles.names)}
            with faults_of(str(file)), _reading():
                footer = self._add(file, keys)
            types = types_in(footer.schema.to_arrow_schema())
            if footer.num_rows:  # the columns of an empty file may be any
                layouts.setdefault((*types.items(), *keys), (str(file), types, keys))
        self.partitions, kinds = len(self._parts), _key_types(self._parts)
        files = [(f, own | {k: kinds[k] for k in keys} | own) for f, own, keys in layouts.values()]
        types, faults = _shared_types(files)
        self._choose(types, wanted, roles, as_text, faults)

    def _add(self, file: Path, keys: dict[str, str | None]) -> Any:
        """Notes the partitions of a file, and returns its footer."""
        path, known = str(file.absolute()), stamp(file)
        footer = _footer(path, known)
        first = first_row = rows = 0
        for group in range(footer.num_row_groups):
            more = footer.row_group(group).num_rows
            if rows and rows + more > PARTITION_ROWS:
                self._parts.append(_Partition(path, known, range(first, group), first_row, keys))
                first, first_row, rows = group, first_row + rows, 0
            rows += more
        if footer.num_rows:
            groups = range(first, footer.num_row_groups)
            self._parts.append(_Partition(path, known, groups, first_row, keys))
        self.rows += first_row + rows
        return footer

    def place(self, k: int) -> str:
        return self._parts[k].path

    def read(self, k: int) -> FileColumns:
        part, threads = self._parts[k], not self.is_large
        with _reading(), unchanged(part.path, part.stamp):
            footer = _footer(part.path, stamp(part.path))
            with ParquetFile(part.path, metadata=footer, page_checksum_verification=True) as file:
                table = file.read_row_groups(part.groups, list(self._types), use_threads=threads)
            for name in self._types.keys() - set(table.column_names):
                value = pa.scalar(part.keys.get(name), pa.string()).cast(self._types[name])
                table = table.append_column(name, pa.repeat(value, len(table)))
            return self._columns(k, table, part.first_row)


def _shared_types(
    files: Sequence[tuple[str, dict[str, Any]]],
) -> tuple[dict[str, Any], dict[str, FileError]]:
    """The first file names the columns. Each gets a type that holds it in all files, or a fault."""
    types, faults = dict(files[0][1] if files else {}), {}
    for file, own in files[1:]:
        for name, kind in types.items():
            if name not in own:
                cause = f"It has no column {name!r}. Spell it alike in all files."
            elif (common := _common(kind, own[name])) is None:
                kinds = f"Column {name!r} holds {own[name]}, but {kind} in other files."
                cause = f"{kinds} Write it with one type."
            else:
                types[name] = common
                continue
            faults[name] = FileError(cause, place=file)
    return types, faults


def _common(*kinds: Any) -> Any:
    """A type that holds the values of all, if there is one."""
    try:
        schemas = [pa.schema({"column": kind}) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return None


def _key_types(parts: Sequence[_Partition]) -> dict[str, Any]:
    """Integers, as PyArrow has them, unless two folders such as 007 and 7 would become one."""
    types = {}
    for key in {key for part in parts for key in part.keys}:
        values = {value for part in parts if (value := part.keys.get(key)) is not None}
        numbers = {int(value) for value in values if re.fullmatch("-?[0-9]{1,18}", value)}
        types[key] = pa.int64() if len(numbers) == len(values) else pa.string()
    return types


def _files(folder: Path) -> list[Path]:
    """All but the bookkeeping of writers, such as _SUCCESS. A stray file is an error later."""

    def refuse(error: OSError) -> None:
        raise FileError(f"{error.filename}: {error.strerror}. Give a folder that you can read.")

    def is_data(name: str) -> bool:
        return not name.startswith(".") and ("=" in name or not name.startswith("_"))

    files: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if _LOGS.intersection(folders):
            raise FileError(
                f"{parent} is a Delta Lake or Hudi table, whose files also hold deleted rows. "
                "Export it as Parquet, or read it into a Dask frame."
            )
        folders[:] = filter(is_data, folders)
        files.extend(Path(parent, name) for name in filter(is_data, names))
    if not files:
        raise FileError("The folder holds no files. Give one with Parquet files.")
    return sorted(files)


def _keys(folders: Sequence[str]) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}


@lru_cache(maxsize=4)
def _footer(path: str, stamp: tuple[int, int]) -> Any:
    """That of a file with many row groups takes longer to parse than one of them to read."""
    return read_metadata(path)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        raise FileError(
            f"It cannot be read as Parquet ({error}). Get the file again, or move it away. Every "
            "worker must see it under this path."
        ) from None
