"""Maximises a log-likelihood, with derivatives by differences, and diagnoses what has no maximum.

Steps are taken in a frame: axes along which one unit is about one standard error. That makes
every tolerance and every difference independent of how the parameters are scaled or correlated.
SciPy's gradient methods lack that, and stop far from the maximum for a covariate such as a year.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from bootjack.core.arrays import Flags, Floats
from bootjack.core.errors import InputError, listing
from bootjack.core.interrupt import checkpoint

ObjectiveFunction: TypeAlias = Callable[[Floats], Any]
"""The log-likelihood at a point, or each row's. Outside the bounds it is not finite."""
Score: TypeAlias = Callable[[Floats], Floats]
"""Its gradient at a point."""

WIDE = 1e-2
"""The step of a second difference, in a frame."""
FLAT = 1e-7
"""In the frame of the full fit, a curvature below this is none."""
FAINT = 0.02
"""One below this is too little for `bfgs` to be trusted."""


@dataclass(frozen=True, eq=False)
class Bounds:
    low: Floats
    high: Floats

    def holds(self, point: Floats) -> bool:
        return bool(((self.low <= point) & (point <= self.high)).all())

    def room(self, point: Floats) -> Floats:
        return np.minimum(point - self.low, self.high - point)

    def steps(self, point: Floats, axes: Floats, objective: float) -> Floats:
        """For each axis, a step that outgrows the rounding of `objective`, if two stay inside."""
        wide = min(WIDE * math.sqrt(max(abs(objective) / 1e5, 1.0)), 0.5)
        with np.errstate(divide="ignore", invalid="ignore"):
            limits = np.where(axes != 0, self.room(point) / np.abs(axes), np.inf)
        steps: Floats = np.minimum(wide, 0.25 * limits.min(axis=1, initial=np.inf))
        return steps


@dataclass(frozen=True, eq=False)
class Maximum:
    point: Floats
    axes: Floats
    """(directions, parameters): one standard error along each that is free and determined."""
    flat: Floats
    """(directions, parameters): those in which the likelihood does not fall."""
    is_converged: bool = True


def derivatives(
    objective: ObjectiveFunction,
    point: Floats,
    axes: Floats,
    steps: Floats,
    total: Callable[[Any], Any] = np.asarray,
) -> tuple[Floats, Floats]:
    """The gradient, and the `total` of minus the Hessian. Rows, if any, are the last axis."""
    moves, centre = axes * steps[:, None], np.asarray(objective(point))
    slopes = np.empty((len(axes), *centre.shape))
    information = np.empty((len(axes), len(axes), *np.shape(total(centre))))

    def fall(move: Floats) -> Any:
        return centre - objective(point + move)

    for j, move in enumerate(moves):
        slopes[j] = fall(-move)
        ahead = fall(move)
        information[j, j] = total(slopes[j] + ahead)
        slopes[j] = (slopes[j] - ahead) / (2 * steps[j])
        del ahead
        for k in range(j):
            both = total(fall(move + moves[k])) + total(fall(-move - moves[k]))
            information[j, k] = information[k, j] = (
                both - information[j, j] - information[k, k]
            ) / 2
    information /= np.outer(steps, steps).reshape(
        information.shape[:2] + (1,) * (information.ndim - 2)
    )
    return slopes, information


def first_scales(objective: ObjectiveFunction, point: Floats, box: Bounds) -> Floats:
    """For each parameter, a step over which the second difference is about 1."""
    centre, scales = objective(point), 0.1 * np.where(point != 0, np.abs(point), 1.0)
    for j, axis in enumerate(np.eye(point.size)):
        side = 1.0 if box.high[j] - point[j] >= point[j] - box.low[j] else -1.0
        best, step = math.inf, scales[j]
        for _ in range(40):
            near, far = (objective(point + k * side * step * axis) for k in (1.0, 2.0))
            curvature = abs(far - 2 * near + centre)
            if not math.isfinite(curvature):
                step /= 8.0
                continue
            if (miss := abs(math.log(curvature + 1e-300))) < best:
                best, scales[j] = miss, step
            if miss < 2.0:
                break
            step *= min(max((curvature + 1e-300) ** -0.5, 0.1), 10.0)
    return scales


def maximise(
    objective: ObjectiveFunction, point: Floats, frame: Floats, box: Bounds, adapts: bool
) -> Maximum:
    """A parameter that reaches its bound is held there for as long as the likelihood presses.

    With `adapts`, the frame is renewed at every step, as it must be far from the maximum.
    """
    point, flat = point.copy(), frame[:0]
    for _ in range(200):
        checkpoint()
        point, held = _settle(objective, point, frame, box)
        free = _free_axes(frame, held)
        if not len(free):
            return Maximum(point, free, free)
        if (local := _principal_axes(objective, point, free, box)) is None:
            break
        centre, axes, slopes, sizes, least = local
        is_flat = np.abs(sizes) < least
        flat, pace = axes[is_flat], np.maximum(np.abs(sizes), least)
        # Far from the maximum a flat direction may still be steep, and must then be followed.
        is_level = is_flat & (np.abs(slopes) < 10 * least)
        lengths = np.where(is_level, 0.0, slopes / pace)
        reached = _line_search(objective, point, lengths @ axes, centre, box)
        is_framed = not adapts or bool((is_flat | (np.abs(np.log(pace)) < 1.0)).all())
        gain = float(lengths @ slopes)
        is_still = gain < 1e-9 and np.abs(lengths).max() < 1e-2
        point = point if reached is None else reached
        if is_framed and (is_still or reached is None):
            is_maximum = gain < 1e-4 and bool((sizes[~is_flat] > 0).all())
            return Maximum(point, (axes / np.sqrt(pace)[:, None])[~is_flat], flat, is_maximum)
        if adapts:
            stretch = np.where(is_level, 1.0, np.clip(pace**-0.5, 1e-3, 10.0))
            pinned = np.diag(np.linalg.norm(frame, axis=0))[held]
            frame = np.concatenate([axes * stretch[:, None], pinned])
    return Maximum(point, frame, flat, False)


def _principal_axes(
    objective: ObjectiveFunction, point: Floats, frame: Floats, box: Bounds
) -> tuple[float, Floats, Floats, Floats, Floats] | None:
    """The value, the principal axes, and their slopes, curvatures and least measurable ones."""
    centre = objective(point)
    for shortening in 8.0 ** np.arange(6):
        information = derivatives(
            objective, point, frame, box.steps(point, frame, centre) / shortening
        )[1]
        if np.isfinite(information).all():
            break
    else:
        return None
    sizes, turns = np.linalg.eigh(information)
    axes = turns.T @ frame
    steps = box.steps(point, axes, centre) / shortening
    # A small curvature is measured again, since the errors of the large ones would swamp it. The
    # other slopes come from shorter steps, since their error would stay in the answer.
    is_small = np.abs(sizes) < 1e-3
    moves = np.where(is_small, steps, 0.1 * steps)
    ups, downs = (
        np.array([objective(point + s * m) for m in axes * moves[:, None]]) for s in (1, -1)
    )
    sizes = np.where(is_small, (2 * centre - ups - downs) / moves**2, sizes)
    least = FLAT + np.minimum(2e-15 * abs(centre) / steps**2, 1e-4)
    return centre, axes, (ups - downs) / (2 * moves), sizes, least


def _settle(
    objective: ObjectiveFunction, point: Floats, frame: Floats, box: Bounds
) -> tuple[Floats, Flags]:
    """Puts each parameter that is next to a bound on it, or else a little inside."""
    nudges = 1e-3 * np.linalg.norm(frame, axis=0)
    held = np.zeros(point.size, bool)
    for j in np.flatnonzero(box.room(point) < 0.5 * nudges):
        inward = 1.0 if point[j] - box.low[j] < box.high[j] - point[j] else -1.0
        on, inside = point.copy(), point.copy()
        on[j] = box.low[j] if inward > 0 else box.high[j]
        inside[j] = on[j] + inward * nudges[j]
        there, here, within = objective(on), objective(point), objective(inside)
        if there >= here and not within > there:
            point, held[j] = on, True
        elif within > here:
            point = inside
    return point, held


def _free_axes(frame: Floats, held: Flags) -> Floats:
    if not held.any():
        return frame
    columns = frame[:, held] / np.linalg.norm(frame[:, held], axis=0)
    axes: Floats = np.linalg.svd(columns)[0][:, int(held.sum()) :].T @ frame
    axes[:, held] = 0.0
    return axes


def _line_search(
    objective: ObjectiveFunction, point: Floats, step: Floats, centre: float, box: Bounds
) -> Floats | None:
    for _ in range(60):
        trial = np.clip(point + step, box.low, box.high)
        if centre < objective(trial) < math.inf:
            return trial
        if np.array_equal(trial, point):
            break
        step = 0.5 * step
    return None


def bfgs(slopes_at: Score, inverse: Floats, slopes: Floats) -> Floats | None:
    """Quasi-Newton (BFGS) steps near a maximum whose curvature is nearly known, in its frame.

    None means that the maximum is not as expected, and that `maximise` must find it. SciPy's BFGS
    takes as many steps, but its overhead adds half or more to the time of a refit.
    """
    place, step = np.zeros(slopes.size), inverse @ slopes
    for _ in range(25):
        place = place + step
        new_slopes = slopes_at(place)
        fall = slopes - new_slopes
        curvature, pulled = float(fall @ step), inverse @ fall
        if curvature > 0:
            lean = (0.5 * (1.0 + float(fall @ pulled) / curvature) * step - pulled) / curvature
            change = step[:, None] * lean
            inverse = inverse + change + change.T
        elif not step @ step < 1e-8:
            return None
        slopes, step, before = new_slopes, inverse @ new_slopes, float(step @ step)
        # A step that is a 300th of the one before leaves about a 300th of itself.
        if (size := float(step @ step)) < max(1e-8, 1e-5 * min(before, 4.0)):
            return place + step if inverse.trace() < 50.0 * len(step) else None
        if not size < 100.0:
            return None
    return None


@dataclass(frozen=True, eq=False)
class Root:
    """Where the gradient of a sample's log-likelihood is 0, and the frame there."""

    point: Floats
    axes: Floats

    @classmethod
    def at(cls, point: Floats, score: Score) -> "Root | None":
        """None unless `point` is a maximum. Each frame gives the differences for a better one."""
        axes, centre = np.diag(1e-3 * np.where(point != 0, np.abs(point), 1.0)), score(point)
        for _ in range(4):
            if not np.isfinite(information := _information(score, point, axes, centre)).all():
                break
            sizes, turns = np.linalg.eigh(information)
            axes = (turns / np.sqrt(np.abs(sizes) + 1e-16)).T @ axes
            if np.abs(sizes - 1.0).max() < 0.1:
                return cls(point, axes) if np.abs(axes @ centre).max() < 0.05 else None
        return None

    def of_resample(self, score: Score, hessian: Score | None = None) -> Floats | None:
        """The root of another sample's gradient, or None unless that is a clear maximum.

        Without a `hessian`, that takes one more gradient for each parameter.
        """
        point, axes = self.point, self.axes
        place = bfgs(
            lambda at: axes @ score(point + at @ axes), np.eye(len(axes)), axes @ score(point)
        )
        if place is None:
            return None
        # A ridge has no slope either, nor has the far side of a separation.
        gradient = score(point := point + place @ axes)
        if hessian:
            information = -axes @ hessian(point) @ axes.T
        else:
            information = _information(score, point, axes, gradient)
        if not (np.isfinite(information).all() and np.linalg.eigvalsh(information)[0] > FAINT):
            return None
        step = np.linalg.solve(information, axes @ gradient)
        return point + step @ axes if step @ step < 1e-4 else None


def _information(score: Score, point: Floats, axes: Floats, gradient: Floats) -> Floats:
    """Minus the Hessian along the axes, from the `gradient` at the point and those near it."""
    falls = np.array([gradient - score(point + 1e-3 * axis) for axis in axes]) @ axes.T
    return np.asarray((falls + falls.T) / 2e-3)


@dataclass(frozen=True, eq=False)
class FullMaximum:
    maximum: Maximum
    frame: Floats
    """The maximum's axes, and one more for each parameter that is held at a bound."""
    is_smooth: bool


def find_maximum(
    objective: ObjectiveFunction, start: Floats, box: Bounds, names: Sequence[str], n: int
) -> FullMaximum:
    """The maximum for the sample of `n` rows, from any start, or the reason that there is none."""
    point = _approach(objective, start, box, n)
    scales = first_scales(objective, point, box)
    maximum = maximise(objective, point, np.diag(scales), box, adapts=True)
    for _ in range(2):  # a ridge may only be very long, as that of a year and its square is
        ends = (_falls(objective, maximum.point, axis) for axis in (*maximum.flat, *-maximum.flat))
        if not (maximum.is_converged and len(maximum.flat)) or any(ends):
            break
        pinned = np.diag(scales)[box.room(maximum.point) == 0]
        frame = np.concatenate([maximum.axes, 1e3 * maximum.flat, pinned])[: point.size]
        maximum = maximise(objective, maximum.point, frame, box, adapts=True)
    _require_a_fall(
        objective, maximum.point, np.concatenate([maximum.axes, maximum.flat]), scales, names
    )
    is_single = maximum.is_converged and not len(maximum.flat)
    is_smooth, held = is_single and _is_smooth(objective, maximum, box), ~maximum.axes.any(axis=0)
    if held.any() or not is_smooth:
        scales = first_scales(objective, maximum.point, box)
    if is_smooth:
        return FullMaximum(maximum, np.concatenate([maximum.axes, np.diag(scales)[held]]), True)
    maximum = nelder_mead(objective, maximum.point, np.diag(scales), box)
    _require_a_fall(objective, maximum.point, maximum.axes, scales, names)
    if not maximum.is_converged or _is_rounding(objective, maximum.point):
        raise InputError(
            f"No maximum was found; the search ended at {maximum.point.tolist()}. Try another "
            "`start`, or give `bounds`."
        )
    return FullMaximum(maximum, maximum.axes, False)


def _approach(objective: ObjectiveFunction, point: Floats, box: Bounds, n: int) -> Floats:
    """Far out, a log-likelihood is so large that a change of 1 is lost in its rounding."""
    if abs(objective(point)) <= 100.0 * n:
        return point
    from scipy.optimize import minimize

    def loss(at: Floats) -> float:
        return -value if math.isfinite(value := objective(at)) else 1e300

    found = minimize(
        loss, point, method="L-BFGS-B", bounds=list(zip(box.low, box.high, strict=True))
    )
    return found.x if loss(found.x) < loss(point) else point


def _falls(objective: ObjectiveFunction, point: Floats, move: Floats) -> bool:
    top = objective(point)
    return any(not objective(point + far * move) > top - 0.1 for far in (1, 4, 16, 64, 256))


def _require_a_fall(
    objective: ObjectiveFunction, point: Floats, axes: Floats, scales: Floats, names: Sequence[str]
) -> None:
    """A maximum falls away on both sides, which a ridge or an endless rise does not."""
    level = [a for a in axes if not (_falls(objective, point, a) and _falls(objective, point, -a))]
    if level or not objective(point) < 1e17:
        moved = np.abs(np.array(level or axes) / scales)
        loose = (moved > 1e-3 * moved.max(axis=1, keepdims=True)).any(axis=0)
        listed = listing([names[k] for k in np.flatnonzero(loose).tolist()])
        raise InputError(
            f"The data do not determine {listed}: the log-likelihood is flat, or rises for ever. "
            "Look for an unused or redundant parameter and for separation, and check that the "
            "function is not the negative log-likelihood."
        )


def _is_rounding(objective: ObjectiveFunction, point: Floats) -> bool:
    """Whether the last digit of a parameter matters, as it does where huge terms cancel."""
    moves = np.diag(np.spacing(point))
    changes = np.array([objective(point + move) for move in (*moves, *-moves)]) - objective(point)
    return bool((np.abs(changes[np.isfinite(changes)]) > 1e-3).any())


def _is_smooth(objective: ObjectiveFunction, maximum: Maximum, box: Bounds) -> bool:
    """Whether the curvature over a longer step is still the one that the shortest step shows."""
    top = objective(maximum.point)
    for move in 0.2 * maximum.axes:
        ends = (maximum.point + move, maximum.point - move)
        if not all(map(box.holds, ends)):
            continue
        if not 0.6 < (2 * top - sum(map(objective, ends))) / 0.04 < 1.6:
            return False
    return True


def nelder_mead(objective: ObjectiveFunction, point: Floats, frame: Floats, box: Bounds) -> Maximum:
    """For a likelihood with corners or edges: Nelder and Mead's search, until a restart is idle."""
    from scipy.optimize import minimize

    def loss(place: Floats) -> float:
        value = objective(np.clip(point + place @ frame, box.low, box.high))
        return float(-value) if np.isfinite(value) else np.inf

    p = point.size
    place, lowest = np.zeros(p), loss(np.zeros(p))
    for restart in range(50):
        simplex = place + (-1) ** restart * np.eye(p + 1, p, -1)
        options = {"initial_simplex": simplex, "xatol": 1e-6, "fatol": 1e-7, "maxfev": 2000 * p}
        found = minimize(loss, place, method="Nelder-Mead", options=options)  # type: ignore[call-overload]
        place, lowest, gain = found.x, found.fun, lowest - found.fun
        if not gain > 1e-6:
            break
    top = np.clip(point + place @ frame, box.low, box.high)
    is_level = [
        [abs(loss(place + far * axis) - lowest) < 1e-7 for axis in np.eye(p)] for far in (-30, 30)
    ]
    is_idle = np.any(is_level, axis=0) & (box.room(top) > 0)
    return Maximum(top, frame, frame[is_idle], bool(gain <= 1e-6))
