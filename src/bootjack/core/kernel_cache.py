"""Machine code on disk, in place of Numba's own cache.

That one misses a changed helper in another file, and fails for good on a damaged file or a full
disk. Two processes that compile at once can also file one signature's code under another's.

Here each signature has one file, which starts with a checksum of the code and of everything that
it was made from. Whatever goes wrong with a file costs one compilation, which replaces it.
"""

import hashlib
import inspect
import os
import pickle
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize

_USER = os.geteuid() if hasattr(os, "geteuid") else 0  # on Windows, 0 owns every file
_TOOLS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)


def install(dispatcher: Any, sources: str) -> None:
    """Numba has no public hook for a cache, so this raises unless it calls one as expected."""
    for name in ("load_overload", "save_overload"):
        inspect.signature(getattr(dispatcher._cache, name)).bind("signature", "context or code")
    dispatcher._cache = KernelCache(dispatcher.py_func, sources)


class KernelCache(caching.NullCache):
    """Raises if Numba finds no folder that it can write to."""

    def __init__(self, function: Callable[..., Any], sources: str) -> None:
        self._format = caching.CompileResultCacheImpl(function)
        self._name = f"{function.__module__}.{function.__name__}".removeprefix("bootjack.")
        self._origin = repr((sources, self._format.locator.get_source_stamp(), _TOOLS)).encode()

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception), self._path(signature, context).open("rb") as file:
            context.refresh()
            is_ours = os.fstat(file.fileno()).st_uid == _USER  # another user's could do anything
            checksum, code = file.read(32), file.read()
            if is_ours and checksum == self._checksum(code):
                return self._format.rebuild(context, pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            if self._format.check_cachable(compiled):
                code = serialize.dumps(self._format.reduce(compiled))
                path = self._path(signature, compiled.target_context)
                _replace(path, self._checksum(code) + code)

    def _path(self, signature: Any, context: Any) -> Path:
        processor = context.codegen().magic_tuple()
        variant = (list(map(str, signature)), processor, sys.implementation.cache_tag, _USER)
        digest = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        return Path(self._format.locator.get_cache_path(), f"{self._name}-{digest}.kernel")

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self._origin + code).digest()


def _replace(path: Path, contents: bytes) -> None:
    draft = path.with_name(secrets.token_hex(8))
    try:
        draft.write_bytes(contents)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
