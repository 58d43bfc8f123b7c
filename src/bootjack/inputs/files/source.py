"""A file's bytes, and its text."""

import gzip
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

from bootjack.errors import InputError
from bootjack.inputs.files.buffers import line_starts


def load(file: str) -> bytes:
    """The contents, not the name, tell whether a file is compressed."""
    if file == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("Nothing is piped in. Pipe the data in, or name a file.")
    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).expanduser().read_bytes()
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"The gzip data are damaged ({error}). Get the file again.") from None
    except OSError as error:
        raise InputError(f"{error.strerror}. Give the path of a file that you can read.") from None


def as_text(data: bytes, encoding: str) -> bytes:
    """UTF-8 with plain line ends, which is what Arrow reads."""
    try:
        text = data.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try --encoding cp1252.") from None
    except UnicodeError:
        raise InputError(
            f"It is not {encoding} text. Name its encoding with --encoding, such as cp1252 or "
            "utf-16, or save it as UTF-8."
        ) from None
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def without_lines(text: bytes, numbers: Sequence[int]) -> bytes:
    """The lines are emptied, so that the others keep their numbers."""
    if not numbers:
        return text
    starts, parts, position = line_starts(text), [], 0
    for number in sorted(set(numbers)):
        if not 1 <= number < len(starts):
            raise InputError(
                f"There is no line {number}. --skip-lines takes 1 to {len(starts) - 1}."
            )
        parts.append(memoryview(text)[position : starts[number - 1]])
        position = starts[number]
    return b"\n".join([*parts, memoryview(text)[position:]])
