"""Continuous families."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from bootjack.core.arrays import Flags, Floats
from bootjack.core.random.continuous import gammas, normals, take_logs
from bootjack.core.random.words import uniforms
from bootjack.schemes.families.family import (
    ANY,
    POSITIVE,
    Family,
    Fixed,
    Parameter,
    Parameters,
    Range,
    for_resamples,
    mean,
    solve_decreasing,
)
from bootjack.schemes.simulated import Noise
from bootjack.schemes.smoothed import normal_quantile


def _root_mean_square(x: Floats) -> Any:
    reach = np.abs(x).max(axis=1, keepdims=True)
    return reach * np.sqrt(mean(np.square(x / np.where(reach > 0, reach, 1.0))))


def _standard_exponential(u: Floats) -> Floats:
    logs = take_logs(np.subtract(1.0, u, out=u))
    return np.negative(logs, out=logs)


def _standard_gamma(noise: Noise, shape: Parameter) -> Floats:
    """A shape below 1 is drawn as the shape plus 1, times a power of a uniform draw."""
    is_small = shape < 1
    values = gammas(
        np.ravel(shape + is_small), noise.table("z", normals), noise.table("u", uniforms)
    )
    if np.any(is_small):
        values *= noise.table("power", uniforms) ** (is_small / shape)
    return values


def _interpolated(slow: Callable[[Floats], Floats], u: Floats) -> Floats:
    """A function of probabilities that is nearly straight against normal scores, for each fit."""
    from scipy.special import ndtr

    z = normal_quantile(u[0])
    grid = np.linspace(z.min(), z.max(), round(16 * z.size ** (1 / 3)))
    return np.array([np.interp(z, grid, values) for values in slow(ndtr(grid))])


class Normal(Family):
    parameters: ClassVar[dict[str, Range]] = {"mean": ANY, "sd": POSITIVE}

    def fit(self, x: Floats, fixed: Fixed) -> Parameters:
        centre_name, spread_name = self.parameters
        centre = fixed.get(centre_name, mean(x))
        return centre, fixed.get(spread_name, _root_mean_square(x - centre))

    def quantile(self, u: Floats, parameters: Parameters) -> Floats:
        return self._from_standard(normal_quantile(u) + 0 * parameters[0], *parameters)

    def draw(self, noise: Noise, parameters: Parameters) -> Floats:
        return self._from_standard(noise.table("z", normals), *for_resamples(parameters, noise))

    def _from_standard(self, z: Floats, centre: Parameter, spread: Parameter) -> Floats:
        z *= spread
        z += centre
        return z


class _Positive(Family):
    support = "positive numbers"

    def allows(self, x: Floats, fixed: Fixed) -> Flags:
        return x > 0


class Lognormal(_Positive, Normal):
    parameters: ClassVar[dict[str, Range]] = {"mu": ANY, "sigma": POSITIVE}

    def fit(self, x: Floats, fixed: Fixed) -> Parameters:
        return Normal.fit(self, np.log(x), fixed)

    def _from_standard(self, z: Floats, centre: Parameter, spread: Parameter) -> Floats:
        return np.exp(super()._from_standard(z, centre, spread))


class Exponential(Family):
    parameters: ClassVar[dict[str, Range]] = {"scale": POSITIVE}
    support = "numbers that are not negative"

    def allows(self, x: Floats, fixed: Fixed) -> Flags:
        return x >= 0

    def fit(self, x: Floats, fixed: Fixed) -> Parameters:
        return (fixed.get("scale", mean(x)),)

    def quantile(self, u: Floats, parameters: Parameters) -> Floats:
        values = _standard_exponential(u)
        values *= parameters[0]
        return values


class Gamma(_Positive):
    parameters: ClassVar[dict[str, Range]] = {"shape": POSITIVE, "scale": POSITIVE}

    def fit(self, x: Floats, fixed: Fixed) -> Parameters:
        from scipy.special import digamma

        # A small shape gives draws that round to zero.
        ratios = np.maximum(x / fixed.get("scale", mean(x)), 1e-300)
        logs = np.log(ratios)
        if "shape" in fixed:
            shape: Parameter = fixed["shape"]
        elif "scale" in fixed:
            target = mean(logs)
            shape = solve_decreasing(lambda a: target - digamma(a), np.ones_like(target), 30.0)
        else:
            gap = np.maximum(mean(ratios - 1.0 - logs), 1e-40)
            root = solve_decreasing(lambda a: np.log(a) - digamma(a) - gap, 0.75 / gap, 1.0)
            # For nearly constant data the equation is lost in rounding, and its series is exact.
            shape = np.where(gap < 1e-5, 0.5 / gap + 1 / 6, root)
        return shape, fixed.get("scale", mean(x) / shape)

    def quantile(self, u: Floats, parameters: Parameters) -> Floats:
        from scipy.special import gammaincinv

        logs = _interpolated(lambda p: np.log(gammaincinv(parameters[0], p) + 1e-300), u)
        values: Floats = np.exp(logs) * parameters[1]
        return values

    def draw(self, noise: Noise, parameters: Parameters) -> Floats:
        shape, scale = for_resamples(parameters, noise)
        values = _standard_gamma(noise, shape)
        values *= scale
        return values


class Weibull(_Positive):
    parameters: ClassVar[dict[str, Range]] = {"shape": POSITIVE, "scale": POSITIVE}

    def fit(self, x: Floats, fixed: Fixed) -> Parameters:
        unit = fixed.get("scale", x.max(axis=1, keepdims=True))
        logs = np.log(np.maximum(x / unit, 1e-300))

        def score(shape: Floats) -> Any:
            powers = np.exp(shape * logs)
            total = 1.0 if "scale" in fixed else mean(powers)
            return 1 / shape + mean(logs) - mean(powers * logs) / total

        guess = 1.0 / np.maximum(mean(np.abs(logs)), 1e-15)
        shape = fixed["shape"] if "shape" in fixed else solve_decreasing(score, guess, 6.0)
        return shape, fixed.get("scale", unit * mean(np.exp(shape * logs)) ** (1 / shape))

    def quantile(self, u: Floats, parameters: Parameters) -> Floats:
        values = take_logs(_standard_exponential(u))  # with exp, twice as fast as a power
        values *= 1 / parameters[0]
        np.exp(values, out=values)
        values *= parameters[1]
        return values


class Laplace(Family):
    parameters: ClassVar[dict[str, Range]] = {"location": ANY, "scale": POSITIVE}

    def fit(self, x: Floats, fixed: Fixed) -> Parameters:
        location = fixed.get("location", np.median(x, axis=1, keepdims=True))
        return location, fixed.get("scale", mean(np.abs(x - location)))

    def quantile(self, u: Floats, parameters: Parameters) -> Floats:
        standard = np.copysign(take_logs(1.0 - np.abs(2.0 * u - 1.0)), u - 0.5)
        values: Floats = parameters[0] + parameters[1] * standard
        return values


class StudentT(Family):
    """A fitted df lies between 1 and 1,000: below, close values blow the likelihood up."""

    parameters: ClassVar[dict[str, Range]] = {"df": POSITIVE, "location": ANY, "scale": POSITIVE}

    def fit(self, x: Floats, fixed: Fixed) -> Parameters:
        location, scale = Laplace().fit(x, fixed)
        fits = np.hstack(
            [p + np.zeros((len(x), 1)) for p in (fixed.get("df", 5.0), location, scale)]
        )
        # Each sample stops on its own, so that its fit does not depend on the others in the stack.
        active = np.flatnonzero(fits[:, 2] > 0)
        for _ in range(500):
            before = fits[active]
            fits[active] = after = self._improve(x[active], before, fixed)
            change = np.abs(after - before) / before[:, [0, 2, 2]]
            active = active[change.max(axis=1) > 1e-8]
            if not active.size:
                break
        return tuple(fits.T[..., None])

    def _improve(self, x: Floats, fits: Floats, fixed: Fixed) -> Floats:
        """A reweighting step for the location and scale, and a Newton step for log df."""
        from scipy.special import digamma, polygamma

        df, location, scale = fits.T[..., None]
        z = (x - location) / scale
        weights = (df + 1) / (df + z * z)
        if "location" not in fixed:
            location = location + scale * mean(weights * z) / mean(weights)
        if "scale" not in fixed:
            scale = scale * np.sqrt(mean(weights * z * z) / mean(weights))
        if "df" not in fixed:
            squares = ((x - location) / scale) ** 2
            shares = squares / (df + squares)
            score = digamma((df + 1) / 2) - digamma(df / 2) - 1 / df
            score += mean((df + 1) / df * shares - np.log1p(squares / df))
            bend = 0.5 * (polygamma(1, (df + 1) / 2) - polygamma(1, df / 2)) + 1 / df**2
            bend += mean(shares * ((df + 1) * shares - 2)) / df**2
            curvature = -(score + df * bend)
            step = np.where(curvature > 0, score / curvature, np.sign(score))
            df = np.clip(df * np.exp(np.clip(step, -0.5, 0.5)), 1.0, 1000.0)
        return np.hstack([df, location, scale])

    def quantile(self, u: Floats, parameters: Parameters) -> Floats:
        from scipy.special import stdtrit

        values: Floats = parameters[1] + parameters[2] * np.sinh(
            _interpolated(lambda p: np.arcsinh(stdtrit(parameters[0], p)), u)
        )
        return values

    def draw(self, noise: Noise, parameters: Parameters) -> Floats:
        df, location, scale = for_resamples(parameters, noise)
        values: Floats = noise.table("numerator", normals)
        values *= scale * np.sqrt(df / 2)
        values /= np.sqrt(_standard_gamma(noise, df / 2))
        values += location
        return values


class Uniform(Family):
    parameters: ClassVar[dict[str, Range]] = {"low": ANY, "high": ANY}
    support = "numbers between its fixed ends"

    def allows(self, x: Floats, fixed: Fixed) -> Flags:
        return (x >= fixed.get("low", -np.inf)) & (x <= fixed.get("high", np.inf))

    def fit(self, x: Floats, fixed: Fixed) -> Parameters:
        low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
        return fixed.get("low", low), fixed.get("high", high)

    def quantile(self, u: Floats, parameters: Parameters) -> Floats:
        u *= parameters[1] - parameters[0]
        u += parameters[0]
        return u
