"""A one-line progress bar on standard error, which terminals and notebooks both redraw."""

import sys
import time
from typing import Self

_QUIET_SECONDS = 1.0
_WIDTH = 24


class ProgressBar:
    """With `wanted=None`, it appears only if someone is watching and the job lasts a while."""

    def __init__(self, wanted: bool | None) -> None:
        self._wanted = wanted
        self._began = time.monotonic()
        self._due = self._began + (0.0 if wanted else _QUIET_SECONDS)
        self._written = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._written:
            self._write("")

    def show(self, done: float) -> None:
        now = time.monotonic()
        if now < self._due or not (_is_watched() if self._wanted is None else self._wanted):
            return
        self._due = now + 0.1
        left = (now - self._began) * (1.0 - done) / done
        remaining = f"{left:.0f} s" if left < 120 else f"{left / 60:.0f} min"
        self._write(f"[{'#' * int(done * _WIDTH):<{_WIDTH}}] {done:4.0%}, {remaining} left")

    def _write(self, line: str) -> None:
        print(f"\r{line:<{self._written}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._written = len(line)


def _is_watched() -> bool:
    stream = sys.stderr
    return stream is not None and (
        type(stream).__module__.startswith("ipykernel") or stream.isatty()
    )
