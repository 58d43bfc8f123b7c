"""Lets long work in a helper thread stop soon after its caller has given up."""

import threading

_thread = threading.local()


class Abandoned(BaseException):
    """Not an `Exception`, so that code which tolerates a failing statistic lets it through."""


def watch(stop: threading.Event) -> None:
    """Make `checkpoint` raise in this thread once `stop` is set."""
    _thread.stop = stop


def checkpoint() -> None:
    stop = getattr(_thread, "stop", None)
    if stop is not None and stop.is_set():
        raise Abandoned
