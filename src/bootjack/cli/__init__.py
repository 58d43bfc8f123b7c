"""The command line: options in, a report out, and every failure as one message."""

import atexit
import contextlib
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter
from cyclopts.exceptions import RepeatArgumentError, UnusedCliTokensError

from bootjack import __version__
from bootjack.cli.messages import respell, tell
from bootjack.core.errors import InputError, listing

_FAILED, _INTERRUPTED = 2, 130

_HELP = """Bootstrap standard errors and confidence intervals for the data in a file.

For example:

  bootjack ci law.csv --stat correlation --columns LSAT GPA

  bootjack compare trial.csv --columns score --by arm --report trial.html

  bootjack ci --help"""
_COMMANDS = {
    "ci": ("ci", "Standard errors and intervals for a statistic, overall or by group."),
    "compare": ("compare", "The difference, ratio or lift between two arms."),
    "permute": ("permute", "A permutation test of groups, pairs or an association."),
    "regress": ("regress", "The coefficients of a regression."),
    "mediate": ("mediate", "How much of an effect passes through mediators."),
    "calibrate": ("studies", "A robust centre, tuned to the data."),
    "simulate": ("studies", "A statistic's distribution under a known population."),
    "coverage": ("studies", "How often intervals really cover."),
    "power": ("studies", "How often a test finds an effect."),
    "show": ("show", "The table, figure or report of a saved result."),
    "app": ("app.command", "A page in your browser, for those who would rather not type."),
}
"""Each command's module, and its line in the overview."""


def application(chosen: str | None = None) -> App:
    """Only the `chosen` command is imported, which keeps --help quick."""
    app = App(
        name="bootjack",
        help=_HELP,
        version=__version__,
        help_format="plaintext",  # the other formats import a parser, which slows --help
        default_parameter=Parameter(negative_iterable=(), show_default=False),
        result_action="return_value",
    )
    for place, (name, (module, summary)) in enumerate(_COMMANDS.items()):
        overview = None if name == chosen else summary
        home = module if "." in module else f"cli.{module}"
        app.command(f"bootjack.{home}:{name}", name=name, help=overview, sort_key=place)
    app.register_install_completion_command()
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if arguments is None:
        from bootjack.cli.first_run import compiling_ahead

        _spare_collections()
        with compiling_ahead("".join(sys.argv[1:2])):
            return main(sys.argv[1:])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(action="ignore"):  # the report holds the findings
            app = application(arguments[0] if arguments else None)
            job = _parsed(app, arguments)
            if job is not None:  # None after --help, and when the page is closed
                job.run(arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except SystemExit as stop:  # how Cyclopts passes on Ctrl-C
        return stop.code if isinstance(stop.code, int) else _FAILED
    except Exception as error:
        if isinstance(error, OSError):
            _abandon_output()
        tell(f"Error: {_explain(error)}")
        return _FAILED
    return 0


def _parsed(app: App, arguments: Sequence[str]) -> Any:
    """A word after `--cluster COLUMN` may be the file, so only a spare one is a second column."""
    try:
        return app(arguments, print_error=False, exit_on_error=False)
    except UnusedCliTokensError as error:
        for k, word in enumerate(arguments[2:], 2):
            if arguments[k - 2] == "--cluster" and word in (error.unused_tokens or ()):
                return _parsed(app, [*arguments[:k], "--cluster", *arguments[k:]])
        raise


def _spare_collections() -> None:
    """Searching Numba's many objects for garbage, at import and at exit, slows a short run."""
    gc.set_threshold(600_000)  # more than the imports make
    atexit.register(gc.freeze)


def _explain(error: Exception) -> str:
    match error:
        case RepeatArgumentError() if error.token.keyword == "--cluster":
            from bootjack.inputs.designs import ONE_CLUSTERING

            return respell(ONE_CLUSTERING)
        case UnusedCliTokensError():
            return (
                f"No option takes {listing(error.unused_tokens or [])}. The option before it may "
                "take only one value, or a name with spaces may need quotes. See --help."
            )
        case CycloptsError():
            return f"{' '.join(str(error).split())} See --help."
        case InputError():
            return respell(error.message)
        case MemoryError():
            return "There is not enough memory. Use fewer rows, columns or resamples."
        case OSError():
            return f"The output could not be written: {error.strerror or error}."
    return f"bootjack failed with {type(error).__name__}: {error}. Please report this as a bug."


def _abandon_output() -> None:
    """Or Python would try to write the rest at exit, and fail with a message of its own."""
    with contextlib.suppress(OSError), open(os.devnull, "w") as nowhere:
        if sys.__stdout__ and sys.stdout is sys.__stdout__:
            os.dup2(nowhere.fileno(), sys.__stdout__.fileno())
