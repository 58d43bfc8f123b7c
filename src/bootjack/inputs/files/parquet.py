"""Parquet, whose columns have names and types already."""

from collections.abc import Sequence

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from bootjack.errors import InputError
from bootjack.inputs.columns import listing
from bootjack.inputs.files.buffers import Buffer, floats
from bootjack.inputs.files.names import positions
from bootjack.inputs.samples import FileColumns

_NUMERIC = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)


def read_parquet(data: Buffer, wanted: Sequence[str]) -> FileColumns:
    try:
        file = ParquetFile(pa.BufferReader(data))
        table = file.read(_choose(file.schema_arrow, wanted))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        raise InputError(f"It cannot be read as Parquet ({error}). Get the file again.") from None
    columns = {name: floats(table[name]) for name in table.column_names}
    return FileColumns(columns, lambda row: f"row {row + 1}")


def _choose(schema: pa.Schema, wanted: Sequence[str]) -> list[str]:
    own = [name for name in schema.names if not name.startswith("__index_level_")]  # pandas' rows
    chosen = [schema.field(k) for k in positions(schema.names, wanted or own)]
    numeric = [field.name for field in schema if any(test(field.type) for test in _NUMERIC)]
    for field in chosen:
        if field.name not in numeric:
            remedy = f"Choose from {listing(numeric)} with --columns" if numeric else "Convert it"
            raise InputError(f"Column {field.name!r} holds {field.type}, not numbers. {remedy}.")
    return [field.name for field in chosen]
