"""The library's messages, worded for the shell and said on standard error."""

import contextlib
import shlex
import sys
from collections.abc import Callable
from typing import Any

from bootjack.core.errors import printable
from bootjack.core.messages import Either, Keyword, Particular, worded

_RENAMED = {"rng": "seed", "executor": "scheduler", "statistic": "stat"}


def flag(name: str, value: Any) -> str:
    """A keyword of the library as it is typed in the shell."""
    option = _RENAMED.get(name, name).replace("_", "-")
    if value is ... or isinstance(value, bool):
        return f"--{'no-' * (value is False)}{option}"
    if option == "scheme" and value is None:
        return "--scheme ordinary"
    if isinstance(value, tuple):  # the option takes just so many words, whatever they look like
        return f"--{option} {shlex.join(map(str, value))}"
    values = value if isinstance(value, list) else ["space" if value == " " else value]
    words = [f"{v:g}" if type(v) is float else str(v) for v in values]
    if any(isinstance(v, str) and v.startswith("-") for v in values):  # or it would be an option
        return shlex.join(f"--{option}={word}" for word in words)
    return f"--{option} {shlex.join(words)}"


def respell(message: str, option: Callable[[str, Any], str] = flag, reader: str = "shell") -> str:
    """For a reader who is not in Python. `option` words each keyword with its value."""

    def word(field: object) -> str:
        if isinstance(field, Either):
            return respell(getattr(field, reader), option, reader)
        if isinstance(field, Particular):
            return respell(field.text, option, reader)
        return option(field.name, field.value) if isinstance(field, Keyword) else str(field)

    return worded(message, word)


def tell(message: str) -> None:
    with contextlib.suppress(OSError):  # there is nowhere left to report that
        if sys.stderr is not None:
            print(printable(message), file=sys.stderr, flush=True)
