"""A likelihood as the user gave it, checked: its parameters' names, start and bounds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bootjack.arrays import Floats
from bootjack.errors import InputError
from bootjack.portable import Portable
from bootjack.statistics.models.derived import Parameters
from bootjack.statistics.models.maximise import Box
from bootjack.wording import listing

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Specification:
    log_likelihood: Portable
    names: tuple[str, ...]
    start: Floats
    box: Box
    positions: dict[str, int] | None
    """Set if the parameters may be indexed by name."""
    gradient: Portable | None
    simulate: Portable | None

    @classmethod
    def of(
        cls,
        log_likelihood: Function,
        start: Any,
        bounds: Any,
        gradient: Function | None,
        simulate: Function | None,
    ) -> "Specification":
        given = {"log_likelihood": log_likelihood, "gradient": gradient, "simulate": simulate}
        for name, function in given.items():
            if not callable(function) and (function is not None or name == "log_likelihood"):
                raise InputError(f"`{name}` is a {type(function).__name__}. Pass a function.")
        named = dict(start.items()) if hasattr(start, "items") else None
        point = _start(start if named is None else list(named.values()))
        names = tuple(map(str, named or (f"params[{k}]" for k in range(point.size))))
        box = _box(bounds, names)
        for j in np.flatnonzero(~((box.low <= point) & (point <= box.high) & (box.low < box.high))):
            raise InputError(
                f"{names[j]!r} starts at {point[j]:g}, and its bounds are {box.low[j]:g} and "
                f"{box.high[j]:g}. Start between them, and give the lower one first."
            )
        positions = None if named is None else {name: k for k, name in enumerate(names)}
        optional = (Portable(f) if f else None for f in (gradient, simulate))
        return cls(Portable(log_likelihood), names, point, box, positions, *optional)

    def parameters(self, point: Floats) -> Floats:
        return point.copy() if self.positions is None else Parameters.of(point, self.positions)


def _start(values: Any) -> Floats:
    try:
        point = np.array(values, np.float64, ndmin=1)
    except (TypeError, ValueError):
        point = np.array([np.nan])
    if point.ndim > 1 or not point.size or not np.isfinite(point).all():
        raise InputError(
            f"`start` is {values!r}. Give a finite number for each parameter, in a list or in a "
            "mapping from their names."
        )
    return point


def _box(bounds: Any, names: tuple[str, ...]) -> Box:
    if bounds is None or isinstance(bounds, Mapping):
        for name in set(bounds or ()) - set(names):
            raise InputError(f"`bounds` names {name!r}, but the parameters are {listing(names)}.")
        bounds = [(bounds or {}).get(name) for name in names]
    try:
        pairs = [(None, None) if pair is None else pair for pair in bounds]
        low, high = np.array(pairs, np.float64).reshape(len(names), 2).T
    except (TypeError, ValueError):
        raise InputError(
            f"`bounds` is {bounds!r}. Give a pair (low, high) for each parameter, or a mapping "
            "from names to pairs. None leaves a side open."
        ) from None
    return Box(np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high))
