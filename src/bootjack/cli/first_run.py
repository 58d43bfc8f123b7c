"""Shortens the first run after an install: a second process compiles the kernels that come last.

It leaves them in the cache, where the command finds them when it gets that far. Nothing depends on
it, so it may fail or be stopped at any time.
"""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from subprocess import DEVNULL

import numpy as np

from bootjack.core.jit import on_first_compilation
from bootjack.core.machine import available_cores


@contextmanager
def compiling_ahead(command: str) -> Iterator[None]:
    def start() -> None:
        with suppress(OSError):
            # -P, or a file such as random.py beside the data would be imported.
            arguments = [sys.executable, "-P", "-m", __name__, command]
            process = subprocess.Popen(arguments, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)

    with ExitStack() as stack:
        on_first_compilation[:] = [start] * (available_cores() > 1)
        stack.callback(on_first_compilation.clear)
        yield


def compile_last(command: str) -> None:
    """The small ones come last, as the command may then compile them a second time."""
    from bootjack.core.random.words import indices
    from bootjack.inference.replicates import describe
    from bootjack.statistics.features import add_listed, add_scatter

    one, count = np.ones((1, 1)), np.ones((1, 1), np.uint8)
    if command == "regress":
        indices(np.uint64(0), 0, 1, 1, 1)
    describe(one, one[0])
    if command != "regress":
        add_scatter(count, 0, one[None, None], one[None], np.arange(2), np.zeros((1, 1, 4)), one[0])
        add_listed(np.zeros((1, 1), np.uint16), one, one)


if __name__ == "__main__":
    gc.disable()
    compile_last(sys.argv[1])
