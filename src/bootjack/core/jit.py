"""All policy for compiled code: flags, the cache, and importing Numba only on first use."""

import functools
import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from bootjack.core.errors import RunError

P = ParamSpec("P")
R = TypeVar("R")

# Reassociation lets sums vectorise. The other fast-math flags would remove NaN and inf checks.
_FLAGS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}

_unregistered: list[Callable[..., Any]] = []
_registering = threading.Lock()


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function callable from kernels, which inline it."""
    _unregistered.append(function)
    return function


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function on its first call. It runs without the GIL."""
    return _lazily(function, _FLAGS)


def exact_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """For a loop across resamples, whose rounding must not depend on where a chunk starts."""
    return _lazily(function, {**_FLAGS, "fastmath": False})


def _lazily(function: Callable[P, R], flags: dict[str, Any]) -> Callable[P, R]:
    compiled: Callable[P, R] | None = None

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal compiled
        if compiled is None:
            with _registering:
                compiled = compiled or _compile(function, flags)
        return compiled(*args, **kwargs)

    return call


def _compile(function: Callable[P, R], flags: dict[str, Any]) -> Callable[P, R]:
    from numba import config, njit
    from numba.extending import register_jitable

    # In plain Python, the kernels' small integers would overflow and give wrong answers.
    if config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise RunError("bootjack needs Numba's compiler, which is off. Unset NUMBA_DISABLE_JIT.")
    while _unregistered:
        register_jitable(forceinline=True, **_without_counting(), **_FLAGS)(_unregistered.pop())
    compiled: Any = njit(nogil=True, **flags)(function)
    with suppress(Exception):  # no writable folder, or a Numba whose insides have changed
        from bootjack.core.kernel_cache import install

        install(compiled, _SOURCES)
    return cast(Callable[P, R], compiled)


def _without_counting() -> dict[str, Any]:
    """Helpers allocate nothing, so they need not count references. The switch is private, and
    without it they are only slower."""
    with suppress(Exception):
        from numba.core.cpu import CPUTargetOptions

        if hasattr(CPUTargetOptions, "_nrt"):
            return {"_nrt": False}
    return {}


def _source_digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    # This file matches its own pattern, so changed flags count too.
    compiled = b"".join(source for source in sources if b"from bootjack.core.jit import" in source)
    return hashlib.sha256(compiled).hexdigest()


_SOURCES = _source_digest()  # now, as an upgrade may replace the files before the first call
