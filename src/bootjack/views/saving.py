"""Writing a file so that it is either whole or unchanged."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bootjack.errors import InputError


def write(path: Path, content: bytes) -> None:
    with _explained(path):
        if _is_stream(path):
            path.write_bytes(content)
            return
        with _draft(path) as (draft, target):
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            draft.replace(target)


def require_writable(path: Path) -> None:
    """Fails as `write` would, and leaves nothing behind."""
    with _explained(path):
        if not _is_stream(path):
            with _draft(path):
                pass


def _is_stream(path: Path) -> bool:
    """Such as a pipe, which must be written to and not replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def _draft(path: Path) -> Iterator[tuple[Path, Path]]:
    """An empty file beside the target, which is what any link points to."""
    target = Path(os.path.realpath(path))
    with suppress(FileNotFoundError):
        target.open("r+b").close()  # a folder and a read-only file fail here
    draft = target.with_name(f".bootjack-{secrets.token_hex(8)}")
    draft.touch(exist_ok=False)
    try:
        yield draft, target
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_absent = isinstance(error, FileNotFoundError)
        reason = "its folder does not exist" if is_absent else error.strerror
        raise InputError(f"{str(path)!r} cannot be written: {reason}. Give another path.") from None
