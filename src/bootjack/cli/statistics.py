"""What ``--stat`` names: a built-in, or a function in the user's own module or file."""

import importlib
import runpy
import sys
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from bootjack.contracts import Statistic
from bootjack.errors import InputError
from bootjack.statistics.catalog import resolve


def load(text: str) -> Statistic:
    # The last colon, since a Windows path has one of its own.
    source, _, name = text.rpartition(":")
    return resolve(_find(source, name) if source else text)[0]


def _find(source: str, name: str) -> Callable[..., Any]:
    try:
        module = _import(source)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{source!r} could not be loaded: {type(error).__name__}: {error}. "
            "Give a function as module:function or file.py:function."
        ) from error
    try:
        function: Callable[..., Any] = attrgetter(name)(module)
        if callable(function):
            return function
    except AttributeError:
        pass
    raise InputError(f"{source!r} has no function {name!r}. Check the name after the colon.")


def _import(source: str) -> object:
    is_file = source.lower().endswith(".py")
    # Last on the path, so that a neighbour named like a library cannot replace it.
    sys.path.append(str(Path(source).resolve().parent if is_file else Path.cwd()))
    if is_file:
        return SimpleNamespace(**runpy.run_path(source, run_name=Path(source).stem))
    return importlib.import_module(source)
