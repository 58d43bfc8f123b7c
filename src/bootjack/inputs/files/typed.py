"""Tables whose columns are stored with their types, and those of them that are read in memory."""

import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from bootjack.core.errors import Finding, InputError, listing
from bootjack.core.rounding import require_written_digits
from bootjack.inputs.files.cells import Buffer, floats, owned, read_labels
from bootjack.inputs.files.form import FileError, Remedy, Roles, folded, places, positions
from bootjack.inputs.files.source import Admit, Opener, Source
from bootjack.inputs.tables import FileColumns, Note

_NUMERIC = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)


class Typed(Source):
    """One set of rules for the columns of any Arrow table."""

    def _choose(
        self,
        types: Mapping[str, Any],
        wanted: Sequence[str],
        roles: Roles,
        as_text: bool,
        faults: Mapping[str, FileError],
    ) -> None:
        """With `as_text`, the labels of groups are text, as the command line spells them.

        A column's fault counts only if the column is in use.
        """
        if not self.rows:
            raise FileError("It has no rows. Add the data.")
        names = [name for name in types if not name.startswith("__index_level_")]  # pandas' rows
        self._others = {name: names[k] for name, k in places(names, roles.names).items()}
        wanted, self._roles = roles.among(names, wanted)
        free = [name for name in names if name not in self._others.values()]
        self.names = [names[k] for k in positions(names, wanted or free)]
        self._types = {name: types[name] for name in (*self.names, *self._others.values())}
        if fault := next(filter(None, map(faults.get, self._types)), None):
            raise fault
        numbers = [name for name in names if any(test(types[name]) for test in _NUMERIC)]
        measures = [name for at, name in enumerate(self.names) if at not in self._roles.classes]
        self._numeric, self._as_text = set(numbers), as_text
        for name in (*measures, *(self._others[typed] for typed in roles.weights)):
            if name not in self._numeric:
                choice = Remedy(f"To choose from {listing(numbers or names)}", "columns")
                raise FileError(
                    f"Column {name!r} holds {types[name]}, not numbers.", *[choice] * bool(numbers)
                )

    def _columns(self, k: int, table: Any, first_row: int) -> FileColumns:
        exact = [name for name in self.names if not k and pa.types.is_decimal(table[name].type)]
        require_written_digits({n: [*map(str, table[n][:300].to_pylist())] for n in exact})
        return FileColumns(
            {name: self._data(table[name], name) for name in self.names},
            partial(_row_name, first_row),
            {
                typed: floats(table[name])
                if typed in self._roles.weights
                else self._labels(table[name], name, self._as_text)
                for typed, name in self._others.items()
            },
        )

    def _data(self, cells: Any, name: str) -> Any:
        if name not in self._numeric:
            is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
            return self._labels(cells, name, is_text)
        if name in self._roles.factors and pa.types.is_integer(self._types[name]):
            return self._labels(cells, name, not self._roles.factors[name])  # floats merge long ids
        if self._roles.is_frame and pa.types.is_integer(cells.type) and not cells.null_count:
            return cells.to_numpy()
        return floats(cells)

    def _labels(self, cells: Any, name: str, as_text: bool) -> Any:
        if not pa.types.is_dictionary(cells.type):  # whose order is that of the categories
            cells = cells.cast(self._types[name])
        if as_text:
            return read_labels(cells, name)
        return cells.to_pandas(integer_object_nulls=True, use_threads=False).rename(name)


def types_in(schema: Any) -> dict[str, Any]:
    return {f.name: f.type.value_type if pa.types.is_dictionary(f.type) else f.type for f in schema}


def _row_name(first: int, row: int) -> str:
    return f"row {first + row + 1}"


class _Table(NamedTuple):
    schema: Any
    rows: int
    select: Callable[[list[str]], Any]
    """An Arrow table of these columns."""
    words: Mapping[str, Mapping[Any, str]] = {}
    """Value labels: for each column that has them, the words that its codes stand for."""


class _InMemory(Typed):
    partitions = 1

    def __init__(
        self,
        title: str,
        kind: str,
        table: _Table,
        as_text: bool,
        wanted: Sequence[str],
        roles: Roles,
    ) -> None:
        self.title, self.rows, self._kind, self._table = title, table.rows, kind, table
        used, found = roles.among(table.schema.names, wanted)
        factors = [name for name, is_numbered in found.factors.items() if not is_numbered]
        groups = set(map(folded, [*found.labels, *factors]))

        def is_all_words(name: str) -> bool:
            return {*table.select([name])[name].unique().to_pylist()} <= {*table.words[name], None}

        self._worded = {
            name: pa.string()
            for name in table.words
            if folded(name) in groups or (roles.is_frame and not used and is_all_words(name))
        }
        self._choose(types_in(table.schema) | self._worded, wanted, roles, as_text, {})

    @property
    def notes(self) -> Sequence[Note]:
        coded = self._table.words.keys() - self._worded
        return [_codes_note(name, self._table.words[name]) for name in self.names if name in coded]

    def read(self, k: int) -> FileColumns:
        with _read_as(self._kind):
            table = self._table.select(list(self._types))
            columns = {name: table[name] for name in self._types}
            for name in columns.keys() & self._worded:
                columns[name] = _in_words(columns[name].to_pylist(), self._table.words[name])
            return self._columns(k, columns, 0)


def typed_opener(title: str, kind: str, data: Buffer, as_text: bool, admit: Admit) -> Opener:
    with _read_as(kind):
        table = _READERS[kind](data, admit)
    admit(table.rows, len(table.schema))
    return partial(_InMemory, title, kind, table, as_text)


@contextmanager
def _read_as(kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own
        for_json = "Check its syntax, and give each key values of one type"
        advice = for_json if kind == "JSON" else "Get the file again"
        raise FileError(f"It cannot be read as {kind} ({error}). {advice}.") from None


def _whole(table: Any) -> _Table:
    return _Table(table.schema, len(table), table.select)


def _parquet(data: Buffer, admit: Admit) -> _Table:
    from pyarrow.parquet import ParquetFile

    file = partial(ParquetFile, data, page_checksum_verification=True)  # threads cannot share one
    return _Table(file().schema_arrow, file().metadata.num_rows, lambda names: file().read(names))


def _feather(data: Buffer, admit: Admit) -> _Table:
    if bytes(data[:4]) == b"FEA1":  # the first version, which is never compressed
        from pyarrow.feather import read_table

        return _whole(read_table(pa.BufferReader(data)))
    file, batches, rows = pa.ipc.open_file(data), [], 0
    for batch in map(file.get_batch, range(file.num_record_batches)):
        admit(rows := rows + len(batch), batch.num_columns)
        batches.append(batch)
    schema = pa.schema([field.with_type(_without_views(field.type)) for field in file.schema])
    return _whole(pa.Table.from_batches(batches, file.schema).cast(schema))


def _without_views(kind: Any) -> Any:
    """Polars writes text as views, with which Arrow can do little."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _without_views(kind.value_type), kind.ordered)
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def _json(data: Buffer, admit: Admit) -> _Table:
    from pyarrow.json import read_json

    if re.match(rb"[^{]*\[", bytes(data[:4096])):
        table = pa.Table.from_struct_array(pa.array(json.loads(bytes(data))))
    else:
        if re.search(b"NaN", data):  # Python writes it, and Arrow does not read it
            data = owned(re.sub(rb'("(?:[^"\\]|\\.)*")|NaN', lambda m: m[1] or b"null", data))
        table = read_json(pa.BufferReader(data))
    if len(table) == 1:
        raise FileError(
            "It holds one JSON object. Write a list of objects, or one object on each line, with "
            "an object for each row."
        )
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return _whole(table)


def _coded(reader: str, data: Buffer, admit: Admit) -> _Table:
    import pyreadstat

    read = getattr(pyreadstat, reader)
    _, about = read(io.BytesIO(data), metadataonly=True)
    admit(about.number_rows or 0, about.number_columns)
    frame, about = read(io.BytesIO(data))
    table = pa.Table.from_pandas(frame, preserve_index=False)
    return _whole(table)._replace(words=about.variable_value_labels)


_READERS: dict[str, Callable[[Buffer, Admit], _Table]] = {
    "Parquet": _parquet,
    "Feather": _feather,
    "JSON": _json,
    "Stata": partial(_coded, "read_dta"),
    "SPSS": partial(_coded, "read_sav"),
}


def _in_words(codes: Sequence[Any], words: Mapping[Any, str]) -> Any:
    """Two codes stay apart, even if they have the same words."""
    given = list(words.values())
    texts = {code: _plain(code) for code in set(codes) - {None}}
    for code, text in words.items():
        texts[code] = text if given.count(text) == 1 else f"{text} ({_plain(code)})"
    return pa.chunked_array([[texts.get(code) for code in codes]], pa.string())


def _plain(code: Any) -> str:
    return str(code).removesuffix(".0") if isinstance(code, float) else str(code)


def _codes_note(name: str, words: Mapping[Any, str]) -> Note:
    pairs = [f"{_plain(code)} is {text!r}" for code, text in words.items()]
    shown = ", ".join(pairs if len(pairs) < 8 else [*pairs[:3], "...", *pairs[-3:]])
    message = f"Column {name!r} is read as its codes: {shown}."
    remedy = "If a code stands for a missing answer, declare it missing in the file."
    return Note(Finding("value-labels", message, remedy))
