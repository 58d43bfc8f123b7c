"""Choosing terms: by position, by name, or by what several names share."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

from bootjack.core.errors import InputError, listing
from bootjack.engine.options import several


def chosen(
    names: Sequence[str], terms: Any, labels: Sequence[str] = (), option: str = "terms"
) -> list[int]:
    """A factor, a metric or a group stands for its terms, and None for all.

    `labels` are the names of the terms' groups, if they have any.
    """
    if terms is None:
        return list(range(len(names)))
    places = {key: k for k, name in enumerate(names) for key in (k, name)}
    found: list[int] = []
    for one in several(option, terms):
        own = [places[one]] if isinstance(one, Hashable) and one in places else []
        if not own and isinstance(one, str):
            each = zip(names, labels or [""] * len(names), strict=True)
            own = [k for k, (name, label) in enumerate(each) if _is_part_of(one, name, label)]
        if not own:
            raise InputError(f"There is no term or factor {one!r}. The terms are {listing(names)}.")
        found += own
    return list(dict.fromkeys(found))


def without_label(name: str, label: str) -> str:
    return name.removeprefix(label).removeprefix(": ")


def _is_part_of(typed: str, name: str, label: str) -> bool:
    name, start = without_label(name, label), label or name.partition(": ")[0]
    if typed in (name, start, *start.split(", ")) or name.startswith(f"{typed}: "):
        return True
    if name.endswith((f": {typed}", f" in {typed}", f" of {typed}")):
        return True
    factors = re.sub(r"\[.*?\](?=:|$)", "", name).split(":")
    bare = [re.sub(r"^\w+\(([^,()]*).*\)$", r"\1", factor).strip("`") for factor in factors]
    asked = sorted(part.strip() for part in typed.split(":"))
    return asked == sorted(factors) or ("[" in name and asked == sorted(bare))
