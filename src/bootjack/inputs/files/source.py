"""A file's bytes, and its text."""

import codecs
import gzip
import os
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from bootjack.errors import InputError
from bootjack.inputs.files.buffers import Buffer, cut, owned
from bootjack.inputs.files.lines import length

_MAPPED_SIZE = 1 << 22


def load(file: str) -> Buffer:
    """The contents, not the name, tell whether a file is compressed."""
    if file == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("Nothing is piped in. Pipe the data in, or name a file.")
    try:
        data = owned(sys.stdin.buffer.read()) if file == "-" else _contents(Path(file))
        return owned(gzip.decompress(data)) if begins(data, b"\x1f\x8b") else data
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"The gzip data are damaged ({error}). Get the file again.") from None
    except OSError as error:
        raise InputError(f"{error.strerror}. Give the path of a file that you can read.") from None


def _contents(path: Path) -> Buffer:
    if path.stat().st_size < _MAPPED_SIZE:  # as is any pipe
        return owned(path.read_bytes())
    with pa.memory_map(os.fsencode(path)) as mapped:
        return mapped.read_buffer()


def begins(data: Buffer, *marks: bytes) -> bool:
    return bytes(data[:8]).startswith(marks)


def as_text(data: Buffer, encoding: str) -> Buffer:
    """UTF-8, which is what Arrow reads."""
    try:
        if codecs.lookup(encoding).name == "utf-8":
            cut(data, [0, len(data)]).validate(full=True)
        else:
            data = owned(str(data, encoding).encode())
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try --encoding cp1252.") from None
    except (UnicodeError, pa.ArrowInvalid):
        raise InputError(
            f"It is not {encoding} text. Name its encoding with --encoding, such as cp1252 or "
            "utf-16, or save it as UTF-8."
        ) from None
    return data[len(codecs.BOM_UTF8) :] if begins(data, codecs.BOM_UTF8) else data


def without_lines(text: Buffer, numbers: Sequence[int]) -> Buffer:
    """The lines are emptied, so that the others keep their numbers."""
    parts, previous = [], 0
    for number in sorted(set(numbers)):
        start = length(text, number - previous - 1) if 0 < number < sys.maxsize else len(text)
        if start == len(text):
            raise InputError(f"It has no line {number}. Check --skip-lines, which counts from 1.")
        parts.append(text[:start])
        text, previous = text[start + length(text[start:], 1) :], number
    return owned(b"\r\n".join([*parts, text])) if parts else text
