"""Finding the columns that the user named."""

import difflib
from collections.abc import Sequence
from typing import Any

from bootjack.errors import InputError
from bootjack.wording import listing


def select(available: Sequence[Any], wanted: Sequence[Any] | None) -> list[int]:
    """The position of each wanted column; of all columns if none are named."""
    positions = range(len(available)) if wanted is None else [_find(available, w) for w in wanted]
    if not positions:
        raise InputError("There are no columns to use. Pass data with at least one.")
    if len(set(positions)) < len(positions):
        raise InputError(f"The columns {list(wanted or ())} name one twice. Name each once.")
    return list(positions)


def _find(available: Sequence[Any], wanted: Any) -> int:
    matches = [position for position, name in enumerate(available) if name == wanted]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{len(matches)} columns are named {wanted!r}. Rename all but one.")
    folded = {str(name).casefold(): name for name in available}
    nearest = [folded[name] for name in difflib.get_close_matches(str(wanted).casefold(), folded)]
    if nearest:
        raise InputError(f"There is no column {wanted!r}. Did you mean {listing(nearest, 'or')}?")
    raise InputError(f"There is no column {wanted!r}. The columns are {listing(available)}.")
