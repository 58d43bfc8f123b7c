"""Phrases that messages share."""

from collections.abc import Sequence
from typing import Any


def listing(names: Sequence[Any], conjunction: str = "and", most: int = 12) -> str:
    """Names for a message. Their repr keeps control characters out of terminals."""
    shown = [repr(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most} more")
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} {conjunction} {shown[-1]}"
