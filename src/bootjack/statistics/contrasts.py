"""Comparisons of two arms: any statistic's difference, ratio or lift."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bootjack.core.arrays import Flags, Floats
from bootjack.core.errors import InputError
from bootjack.core.lazy import lazy
from bootjack.core.resamples import Resamples
from bootjack.core.rounding import EXACT, require_digits
from bootjack.core.sample import Sample, apart
from bootjack.inference.evidence import Evidence
from bootjack.inference.exact import STUDENT, Binomial, Combined, OrderStatistics, arm_limits
from bootjack.inference.limits import t_beyond
from bootjack.inference.replicates import Side
from bootjack.inference.terms import Term, Textbook
from bootjack.statistics.functions import UserFunction
from bootjack.statistics.moments import ZERO_DENOMINATOR
from bootjack.statistics.statistic import Deletions, ErrorFormula, Estimator, Statistic


@dataclass(frozen=True)
class Kind:
    title: str
    value: Callable[[Any, Any], Any]
    slopes: Callable[[Any, Any], tuple[Any, Any]]
    null: float
    scale: Any = "plain"
    """Where both arms are positive."""


def _ratio_slopes(a: Any, b: Any) -> tuple[Any, Any]:
    return 1 / b, a / b / b


def _unit_slopes(a: Any, b: Any) -> tuple[Any, Any]:
    return 1.0, 1.0


def _lift(a: Any, b: Any) -> Any:
    return (a - b) / np.abs(b)  # a rise is positive, also from a negative baseline


CONTRASTS = {
    "difference": Kind("difference in", np.subtract, _unit_slopes, 0.0),
    "ratio": Kind("ratio of", np.divide, _ratio_slopes, 1.0, "log"),
    "lift": Kind("lift in", _lift, _ratio_slopes, 0.0, "log of lift"),
}


@dataclass(frozen=True)
class TwoArms(Statistic):
    """The arms are two samples, or the first `split` arguments of one and the rest."""

    split: int | None

    def arms(self, samples: Sequence[Sample]) -> list[Sample]:
        if self.split is None:
            return apart(samples)
        return [samples[0].part(0, self.split), samples[0].part(self.split, None)]


@dataclass(frozen=True)
class Contrast(TwoArms):
    statistic: Statistic
    kind: str

    @property
    def points(self) -> int:
        return self.statistic.points

    def natural_strata(self, sample: Sample) -> Flags | None:
        arms = [sample] if self.split is None else self.arms([sample])
        first, *others = (self.statistic.natural_strata(arm) for arm in arms)
        return first if all(np.array_equal(first, other) for other in others) else None  # type: ignore[arg-type]

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        arms = self.arms(samples)
        statistic = self.statistic.shared_by(arms)
        first, second = (statistic.bind([arm]) for arm in arms)
        if not are_alike(first, second) and isinstance(self.statistic, UserFunction):
            # Arms share their deletions, so both must be computed in the same way.
            first, second = (self.statistic.called([arm]) for arm in arms)
        if [*map(_kinds_of_terms, first)] != [*map(_kinds_of_terms, second)]:
            raise InputError(
                "The two arms give different terms. Pass the same columns for both, with the same "
                "classes if there is a term for each."
            )
        return [
            ContrastEstimator(self.kind, len(samples) == 1, arms, a, b)
            for a, b in zip(first, second, strict=True)
        ]


def are_alike(*arms: Sequence[Estimator]) -> bool:
    """Whether two arms have the same terms, and compute them in the same way."""
    a, b = ([(e.cost.runs_user_code, not e.reference, _kinds_of_terms(e)) for e in x] for x in arms)
    return a == b


def _kinds_of_terms(estimator: Estimator) -> list[str]:
    """A built-in may compare columns whose names differ."""
    names = [term.name for term in estimator.terms]
    is_users = estimator.cost.runs_user_code or estimator.reference
    return names if is_users else [name.partition(" of ")[0] for name in names]


def require_digits_of(arms: Sequence[Sample]) -> None:
    a, b = arms
    for k in a.rounded.keys() & b.rounded.keys():
        require_digits([a.rounded[k], b.rounded[k]], are_paired=a.design.is_shared)


class ArmsEstimator(Estimator):
    """Terms that are a function of two estimators' terms. Paired arms share their draws."""

    def __init__(self, is_paired: bool, arms: Sequence[Sample], a: Estimator, b: Estimator) -> None:
        self._is_paired, self._samples, self._arms = is_paired, arms, (a, b)
        # A function may only be passed ids, but a value of their size is made of long numbers.
        if not (a.cost.runs_user_code or a.reference) or (np.abs(a.estimate) >= EXACT).any():
            require_digits_of(arms)
        self.index_use = max(a.index_use, b.index_use)
        self.cost, self.findings = a.cost + b.cost, a.findings or b.findings
        both = a.demand | b.demand
        self.demand = replace(both, sorted_by=None, quantiles=frozenset()) if is_paired else both
        self.estimate = self._join(a.estimate[:, None], b.estimate[:, None])[:, 0]

    def combine(self, a: Floats, b: Floats) -> Floats:
        raise NotImplementedError

    def _join(self, a: Floats, b: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.combine(a, b)

    def _split(self, resamples: Sequence[Resamples]) -> Sequence[Resamples]:
        if not self._is_paired:
            return resamples
        a, b = self._samples
        return resamples[0].part(a, 0), resamples[0].part(b, len(a.names))

    def evaluate(self, *resamples: Resamples) -> Floats:
        pairs = zip(self._arms, self._split(resamples), strict=True)
        return self._join(*(arm.evaluate(part) for arm, part in pairs))

    def jackknife(self, part: int, by_unit: bool = False) -> Deletions:
        if self._is_paired:
            a, b = (arm.jackknife(0, by_unit) for arm in self._arms)
            if a.of_units:
                return Deletions(a.count, lambda start, stop: self._in_unit_order[:, start:stop])
            return replace(a, values=lambda *span: self._join(a.values(*span), b.values(*span)))
        own = self._arms[part].jackknife(0, by_unit)
        return replace(
            own,
            values=lambda start, stop: self._with_one(part, own.values(start, stop)),
            summaries=own.summaries and partial(self._summaries, part, own.summaries),
        )

    def _with_one(self, part: int, values: Floats) -> Floats:
        """The terms if one arm had these values, and the other its estimate."""
        arms = [arm.estimate[:, None] for arm in self._arms]
        arms[part] = values
        return self._join(*arms)

    def _summaries(self, part: int, of_arm: Callable[[], Floats]) -> Floats:
        """One row of so many moves an arm too little for the contrast to curve."""
        summaries = of_arm().copy()
        for field in (1, 4, 5):
            summaries[:, field] = self._with_one(part, summaries[:, field])
        turned = summaries[:, [0, 1, 2, 3, 5, 4, 7, 6]]
        turned[:, 3] *= -1.0
        return np.where(summaries[:, [4]] > summaries[:, [5]], turned, summaries)

    def summed(self, part: int) -> Sequence[object]:
        arms = self._arms if self._is_paired else [self._arms[part]]
        return [sums for arm in arms for sums in arm.summed(0)]

    def prepare(self, n_resamples: int, with_errors: bool) -> None:
        for arm in self._arms:
            arm.prepare(n_resamples, with_errors)

    @lazy
    def _in_unit_order(self) -> Floats:
        """Paired arms must leave out the same row, though each numbers rows by its own ranks."""
        each = [arm.jackknife(0) for arm in self._arms]
        return self._join(*(d.values(0, d.count)[:, d.of_units()] for d in each if d.of_units))


def _may_be_zero(arm: Estimator) -> list[bool]:
    if formula := arm.error_formula():
        return list(np.abs(arm.estimate) < 2 * formula.of_estimate())
    return [
        any(
            -np.inf < own.for_arm(0.025, -1) < 0 < own.for_arm(0.025, 1) < np.inf
            for own in arm_limits(term)
        )
        for term in arm.terms
    ]


def _welch(
    arms: Sequence[Estimator],
    degrees: Sequence[int],
    index: int,
    evidence: Evidence,
    tail: float,
    side: Side,
) -> float:
    formulas = filter(None, (arm.error_formula() for arm in arms))
    errors = [float(formula.of_estimate()[index]) for formula in formulas]
    error = math.hypot(*errors)
    shares = sum((own / error) ** 4 / f for own, f in zip(errors, degrees, strict=True))
    return evidence.estimate + side * t_beyond(tail, 1.0 / shares) * error


class ContrastEstimator(ArmsEstimator):
    def __init__(
        self, name: str, is_paired: bool, arms: Sequence[Sample], a: Estimator, b: Estimator
    ) -> None:
        self._kind = kind = CONTRASTS[name]
        super().__init__(is_paired, arms, a, b)
        if a.reference and b.reference:
            self.reference = ContrastEstimator(name, is_paired, arms, a.reference, b.reference)
            self.branches = a.branches or b.branches
        columns = [values for arm in arms for values in arm.numbers]
        data_are_positive = kind.scale != "plain" and all(
            v is not None and v.min() >= 0 for v in columns
        )
        self.terms = tuple(
            self._term(name, first, second, (x, y), data_are_positive)
            for first, second, x, y in zip(
                a.terms, b.terms, a.estimate.tolist(), b.estimate.tolist(), strict=True
            )
        )
        if name == "difference":
            self.terms = tuple(
                self._with_textbook(k, self._with_pairs(k, term))
                for k, term in enumerate(self.terms)
            )
        else:
            self.terms = tuple(
                replace(term, obstacle=ZERO_DENOMINATOR) if weak and term.scale == "plain" else term
                for term, weak in zip(self.terms, _may_be_zero(b), strict=True)
            )

    def _with_textbook(self, index: int, term: Term) -> Term:
        are_simple = all(sample.design.is_simple for sample in self._samples)
        if self._arms[0].terms[index].textbook != STUDENT or not are_simple:
            return term
        if not (self._is_paired or self.error_formula()):
            return term  # a function may take another branch in the second arm
        degrees = [sample.design.count - 1 for sample in self._samples]
        welch = Textbook("Welch's t interval", partial(_welch, self._arms, degrees, index))
        return replace(term, textbook=STUDENT if self._is_paired else welch)

    def _with_pairs(self, index: int, term: Term) -> Term:
        """Leaving out a row lowers a proportion only if it is a success, which finds the pairs."""
        design, own = self._samples[0].design, (arm.terms[index] for arm in self._arms)
        arms = [a for t in own for a in arm_limits(t) if isinstance(a, Binomial) and not a.is_count]
        if not (
            self._is_paired and design.is_simple and [a.trials for a in arms] == [design.count] * 2
        ):
            return term
        first, second = (
            arm.jackknife(0).values(0, design.n_units)[index] * (design.count - 1)
            < a.successes - 0.5
            for arm, a in zip(self._arms, arms, strict=True)
        )
        copies = design.row_weights(design.n_units)
        discordant = int(copies[first & ~second].sum()), int(copies[second & ~first].sum())
        estimates = term.columns["a"], term.columns["b"]
        limit = Combined((arms[0], arms[1]), estimates, discordant=discordant)
        return replace(term, limits={"combined": limit})

    def _term(
        self, name: str, a: Term, b: Term, values: tuple[float, float], data_are_positive: bool
    ) -> Term:
        kind, bounds, scale = self._kind, (-np.inf, np.inf), "plain"
        follows_data = a.follows_data and (a.is_like_a_mean or "order-statistic" in a.limits)
        is_positive = a.bounds[0] >= 0 or (
            data_are_positive and follows_data and not self.cost.runs_user_code
        )
        if name == "difference":
            bounds = (a.bounds[0] - b.bounds[1], a.bounds[1] - b.bounds[0])
        elif is_positive:
            bounds, scale = (kind.null - 1.0, np.inf), kind.scale
        arms = [own for t in (a, b) for own in arm_limits(t) if not own.is_count]
        # Nothing in the data bounds a maximum, so pairing cannot narrow a contrast of two.
        are_ends = all(isinstance(own, OrderStatistics) and own.p in (0.0, 1.0) for own in arms)
        limits = {
            method: both
            for method in a.limits.keys() & b.limits.keys()
            if (
                both := a.limits[method].against(
                    b.limits[method], name != "difference", self._is_paired
                )
            )
        }
        if (
            len(arms) == 2
            and not limits
            and (are_ends or not self._is_paired)
            and (name == "difference" or is_positive)
        ):
            limits["combined"] = Combined((arms[0], arms[1]), values, name != "difference")
        return Term(
            f"{kind.title} {a.name}",
            bounds,
            scale,  # type: ignore[arg-type]
            kind.null,
            knows_range=a.knows_range,
            is_like_a_mean=a.is_like_a_mean,
            robust=a.robust,
            has_steady_error=a.has_steady_error,
            may_leap=a.may_leap or (name != "difference" and not is_positive),
            is_censored=a.is_censored,
            is_loss=a.is_loss,
            is_contrast=True,
            limits=limits,
            obstacle=a.obstacle or b.obstacle,
            columns=dict(zip("ab", values, strict=True)),
            at=a.at,
        )

    def combine(self, a: Floats, b: Floats) -> Floats:
        values: Floats = self._kind.value(a, b)
        return values

    def error_formula(self) -> ErrorFormula | None:
        first, second = (arm.error_formula() for arm in self._arms)
        if self._is_paired or not (first and second):
            return None
        return ErrorFormula(
            partial(self._standard_error, first, second),
            partial(self._with_standard_errors, first, second),
        )

    def _with_standard_errors(
        self, first: ErrorFormula, second: ErrorFormula, *resamples: Resamples
    ) -> tuple[Floats, Floats]:
        a, a_errors = first.with_replicates(resamples[0])
        b, b_errors = second.with_replicates(resamples[1])
        return self._join(a, b), self._error(a, b, a_errors, b_errors)

    def _standard_error(self, first: ErrorFormula, second: ErrorFormula) -> Floats:
        a, b = (arm.estimate for arm in self._arms)
        return self._error(a, b, first.of_estimate(), second.of_estimate())

    def _error(self, a: Floats, b: Floats, a_errors: Floats, b_errors: Floats) -> Floats:
        with np.errstate(all="ignore"):
            a_slope, b_slope = self._kind.slopes(a, b)
            errors: Floats = np.hypot(a_slope * a_errors, b_slope * b_errors)
        return errors
