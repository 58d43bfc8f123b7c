"""What every command does around its own work: check the paths, fix the seed, deliver."""

import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bootjack.cli.messages import respell
from bootjack.cli.options import Running, given
from bootjack.cli.output import Output
from bootjack.cli.statistics import load, source_files
from bootjack.core.errors import InputError, StatisticError
from bootjack.core.random.words import seed_from
from bootjack.engine.cluster import connected
from bootjack.engine.progress import wording
from bootjack.results.presented import Presented


@dataclass(frozen=True)
class Job:
    work: Callable[[dict[str, Any]], Presented]
    """It gets the library's keywords: those in `options`, the seed and any statistics."""
    file: Path | None
    stat: Sequence[str] | None
    options: Running
    output: Output

    def run(self, arguments: Sequence[str]) -> None:
        inputs = [str(self.file)] if self.file else []
        self.output.check(inputs + source_files(self.stat or ()))
        seed = seed_from(self.options.rng)
        keywords = given(self.options) | {"rng": seed}
        try:
            with ExitStack() as stack:
                stack.enter_context(redirect_stdout(sys.stderr))  # a user's function may print
                stack.callback(wording.reset, wording.set(respell))
                if self.options.executor is not None:
                    keywords["executor"] = stack.enter_context(connected(self.options.executor))
                if self.stat:
                    keywords["statistic"] = [load(name) for name in self.stat]
                answer = self.work(keywords)
        except StatisticError as error:
            cause = " ".join(respell(error.message).split()).rstrip(".")
            if isinstance(error.__cause__, TypeError):
                cause += ". Your function gets one array for each column"
            if self.options.rng is None:
                cause += f". To repeat this run, give --seed {seed}"
            raise InputError(f"{cause}.") from error
        seeded = ["--seed", str(seed)] * (self.options.rng is None)
        command = shlex.join(["bootjack", arguments[0], *_with(arguments[1:], seeded)])
        self.output.deliver(answer, " ".join(["bootjack", arguments[0], *inputs]), command)


def _with(arguments: Sequence[str], options: Sequence[str]) -> list[str]:
    """What follows -- is never an option."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [*arguments[:end], *options, *arguments[end:]]
