"""Many groups make many lasting objects, which Python would search for cycles again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_GROUPS = 500


@contextmanager
def collector_paused(groups: int, is_all_ours: bool) -> Iterator[None]:
    """Never around a user's code, which may leave cycles behind."""
    pauses = groups >= _MANY_GROUPS and is_all_ours and gc.isenabled()
    if pauses:
        gc.disable()
    try:
        yield
    finally:
        if pauses:
            gc.enable()
