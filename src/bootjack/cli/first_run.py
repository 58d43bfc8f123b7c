"""Shortens the first run after an install: a second process compiles some of its kernels.

It leaves them in the cache, where the command finds them when it gets that far. Nothing depends on
it, so it may fail or be stopped at any time.
"""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bootjack.core.machine import available_cores


@contextmanager
def compiling_ahead(command: str) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(OSError):
            if is_first_run() and available_cores() > 1:
                from subprocess import DEVNULL, Popen

                # As a script it starts sooner. With -P, its neighbours hide no other modules.
                arguments = [sys.executable, "-P", __file__, command]
                process = Popen(arguments, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
                stack.enter_context(process)
                stack.callback(process.kill)
        yield


def is_first_run() -> bool:
    """By a kernel that every command needs. Asking Numba would take as long as compiling it."""
    installed, cache = Path(__file__), os.environ.get("NUMBA_CACHE_DIR")
    if not (cache or os.access(installed.parent, os.W_OK)):
        return False  # Numba then chooses a folder of its own
    stored = Path(cache or installed.parents[1]).glob("inference*/**/*._describe-*.kernel")
    return all(path.stat().st_mtime < installed.stat().st_mtime for path in stored)


def compile_for(command: str) -> None:
    """Those that most sizes of data need. The command compiles the others meanwhile."""
    import numpy as np

    from bootjack.inference.replicates import describe

    one, count = np.ones((1, 1)), np.ones((1, 1), np.uint8)
    if command == "regress":
        from bootjack.models.algebra import dots, inverses

        inverses(np.ones((1, 1, 1)))
        dots(count, one)
        describe(one, one[0])
    else:
        from bootjack.statistics.features import add_scatter, add_weighted

        describe(one, one[0])
        add_weighted(count, 0, one[None, None], np.zeros((1, 1, 1)))
        add_scatter(count, 0, one[None, None], one[None], np.arange(2), np.zeros((1, 1, 4)), one[0])


if __name__ == "__main__":
    gc.disable()
    compile_for(sys.argv[1])
