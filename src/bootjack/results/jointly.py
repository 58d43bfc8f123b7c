"""Answers about several terms at once: their ranks, and a test of them all."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from bootjack.core.arrays import Flags, Floats
from bootjack.core.errors import Finding, InputError, listing
from bootjack.core.messages import few_in_words, in_words, keyword
from bootjack.engine.joint import FTest, influence_on, surely_above, wald
from bootjack.engine.options import numbers_for, several
from bootjack.inference.question import Confidence
from bootjack.inference.terms import SCALES
from bootjack.results.presented import Presented
from bootjack.results.record import Estimates, Kept, as_columns
from bootjack.results.result import Result
from bootjack.results.selection import chosen
from bootjack.results.worded import Worded

MOST_JOINT = 1000
_MOST_PAIRS = 120
"""Ranks of more are read from the terms' own limits."""
_FEW_DEGREES = 4
"""With fewer in the denominator, F must be above about 6 to reach a p-value of 0.05."""
Family = Sequence[int]
"""The positions of terms that are compared with each other."""


class _FollowUp(Presented):
    """The answer to a question about another result."""

    def _kept(self) -> Kept:
        raise InputError("This result has no replicates. Save those of the result that it is from.")


class Ranks(_FollowUp):
    """The result of `ranks`. Rank 1 is the best, and arrays are in the order of its own `terms`."""

    _kind = "ranks"
    _figure = "Each rank with its interval, and the share of resamples in which each was best."

    @property
    def terms(self) -> tuple[str, ...]:
        """The best comes first."""
        return tuple(self._summary.columns["term"])

    @property
    def estimate(self) -> Floats:
        """The values that were ranked."""
        return self._column("estimate")

    @property
    def rank(self) -> Floats:
        """In the data. Equal estimates share the better rank."""
        return self._column("rank")

    @property
    def low(self) -> Floats:
        """The best rank that the data allow."""
        return self._column("low")

    @property
    def high(self) -> Floats:
        """The worst rank that the data allow."""
        return self._column("high")

    @property
    def share_best(self) -> Floats:
        """The share of resamples in which each was best. Those that tie divide a resample."""
        return self._column("share_best")

    def plot(self, ax: Any = None) -> Any:
        """Draw each rank's interval beside its share as the best, and return the Axes."""
        from bootjack.results.plots.jointly import ranks

        return ranks(self._summary.rows, self._summary.by, ax)


class JointTest(_FollowUp):
    """The result of `test`: one p-value for several terms."""

    _kind = "test"
    _figure = "How the test statistic varies if the hypothesis is true. The p-value is shaded."

    @property
    def statistic(self) -> float:
        """The F statistic."""
        return float(self._column("statistic"))

    @property
    def degrees(self) -> tuple[int, float]:
        """The F distribution's degrees of freedom. The first counts the independent conditions."""
        return int(self._column("degrees")), float(self._column("denominator_degrees"))

    def p_value(self) -> float:
        """How often chance alone would put the terms so far from the hypothesis."""
        return float(self._column("p_value"))

    def plot(self, ax: Any = None) -> Any:
        """Draw the statistic on its distribution under the hypothesis, and return the Axes."""
        from bootjack.results.plots.jointly import joint_test

        return joint_test(self._summary.rows[0], ax)


def _usable(
    record: Estimates, families: Sequence[Family], verb: str, least: int = 2
) -> list[list[int]]:
    """Without the terms that have no estimate."""
    estimates = record.columns["estimate"]
    usable = [[k for k in family if not math.isnan(estimates[k])] for family in families]
    if max(map(len, usable)) < least:
        raise InputError(
            f"There are too few terms or groups with an estimate to {verb}. Bootstrap several "
            "columns or statistics, or give " + keyword("by") + "."
        )
    if (count := sum(map(len, usable))) > MOST_JOINT:
        raise InputError(f"{count:,} terms are too many to {verb}: the limit is {MOST_JOINT:,}.")
    return [family for family in usable if family]


def _joint_replicates(result: Result) -> Kept:
    kept = result._kept()
    if not kept.are_joint:
        raise InputError(
            "These terms have clusters or a series in common, but were resampled apart, so their "
            "joint error is unknown. Ask the groups themselves, on the data, or read the "
            "simultaneous intervals, which still hold."
        )
    return kept


def _said_before(record: Estimates, terms: Sequence[int]) -> list[Finding]:
    """The findings about the data as a whole, and the serious ones about these terms."""
    others = set(record.columns["term"]) - {record.columns["term"][k] for k in terms}
    return [f for f in record.findings if f.term is None or (f.serious and f.term not in others)]


def _resamples(record: Estimates) -> str:
    return f"{record.n_resamples:,} resamples of {record.scheme}"


def _drawn(result: Result) -> str:
    """The same for a paper."""
    words = result._analysis.resampling() if result._answer else result._summary.resampling
    return result._with(resampling=str(words))._summary.drawn()


def tested(result: Result, terms: Any, null: Any, families: Sequence[Family]) -> JointTest:
    """Under `null="equal"`, the terms of each family are equal."""
    record, names = result._summary, result.terms
    asked, estimates = record.compared(terms), np.array(record.columns["estimate"])
    title = "all terms" if terms is None else _as_asked(names, terms)
    if is_equality := isinstance(null, str) and null == "equal":
        wanted = set(asked)
        sets = _usable(record, [[k for k in own if k in wanted] for own in families], "compare")
        used = [k for own in sets for k in own]
        later, first = np.array([(k, own[0]) for own in sets for k in own[1:]]).T[..., None]
        weights = 1.0 * (later == used) - (first == used)
        nulls, claim = np.full(len(used), np.nanmean(estimates[used])), "are equal"
        claim += ", for each statistic" * (len(sets) > 1)
        title = "all groups" if terms is None and "group" in record.columns else title
    else:
        (used,) = _usable(record, [asked], "test", 1)
        weights, nulls = np.eye(len(used)), _nulls(result, asked, null)[np.isin(asked, used)]
        claim = "= " + (f"{nulls[0]:g}" if np.ptp(nulls) == 0 else "their null values")
        title += " but the intercept" * (terms is None and len(asked) < len(names))
    kept = _joint_replicates(result)
    if unusable := [names[k] for k in used if not kept.degrees[k] or np.isinf(estimates[k])]:
        raise InputError(
            f"The replicates of {listing(unusable)} do not show its error, so it cannot be tested "
            "jointly. Under two-way clusters or with subsamples, that holds for every term. Leave "
            "it out, or read " + keyword("simultaneous", True) + " p-values."
        )
    values = np.column_stack([nulls, estimates[used], kept.values[used]])
    values, slopes = _straightened(result, used, values, is_equality)
    lines = values[:, 2:][:, np.isfinite(values[:, 2:]).all(axis=0)]
    if lines.shape[1] < max(20 * len(weights), record.n_resamples // 2):
        raise InputError(
            f"Only {lines.shape[1]:,} resamples give all these terms a value, which is too few to "
            "test them jointly. Test fewer terms, merge rare levels, or raise "
            + keyword("n_resamples")
            + "."
        )
    gaps = weights @ (values[:, 1] - (0.0 if is_equality else values[:, 0]))
    influence = influence_on(result._analysis, used, weights * slopes) if result._answer else []
    degrees = min(kept.degrees[k] for k in used)
    test = wald(gaps, weights @ lines, degrees, influence)
    source = (
        "each unit's influence, by rules of bootjack's own that also allow for skew"
        if influence
        else "the smallest sample"
    )
    size = f". The sample size was n = {record.n:,}" if record.n else ""
    against = "are equal" if is_equality else "all take their null values"
    own = Worded(
        kind=JointTest._kind,
        columns=as_columns([{"term": f"{title} {claim}", **test._asdict()}]),
        seed=record.seed,
        findings=tuple(_about_a_test(record, asked, used, lines.shape[1], test)),
        details=f"joint test of {len(used):,} term{'s' * (len(used) > 1)}; {_resamples(record)}",
        done=f"{record.opening()}The hypothesis that {few_in_words([names[k] for k in used])} "
        f"{against}{claim.removeprefix('are equal') * is_equality} was tested by a Wald statistic, "
        f"with the covariance of {_drawn(result)}. It was corrected for the sample's size and "
        "referred to an F distribution, as in the approximate Hotelling test (Pustejovsky and "
        f"Tipton 2018), with degrees of freedom from {source}{size}",
    )
    own.warn(set(record.findings))
    return JointTest(own, _sources=result._sources)


def _about_a_test(
    record: Estimates, asked: Sequence[int], used: Sequence[int], n_complete: int, test: FTest
) -> Iterator[Finding]:
    """`n_complete` resamples gave a value to all the terms that were used."""
    yield from _said_before(record, asked)
    if (failed := 1.0 - n_complete / record.n_resamples) >= 0.01:
        message = f"{failed:.1%} of the resamples lack one of the terms, and were left out."
        remedy = "The p-value may be too small. Merge rare levels."
        yield Finding("failed-replicates", message, remedy, serious=True)
    if len(used) == 1:
        remedy = "The p-value that goes with its interval allows for skew too, so prefer that."
        yield Finding("one-term", "Only one term was tested.", remedy)
    elif test.denominator_degrees < _FEW_DEGREES:
        message = (
            "There are so few rows or clusters for these terms that the test has little power: "
            "it may miss even a large effect."
        )
        remedy = "Do not read a large p-value as no effect. Test fewer terms, or collect more data."
        yield Finding("little-power", message, remedy)
    names = record.columns["term"]
    others, in_test = sorted({*range(len(names))} - {*asked}), {names[k] for k in used}
    crossed = [names[k] for k in others if in_test & {*names[k].split(":")}]
    if record.model and crossed:
        message = (
            f"The interaction {crossed[0]!r} was not tested. So this is a test only where the "
            "other variables in it are at their first level, or 0."
        )
        remedy = "To ask whether a factor matters at all, list its interactions too."
        yield Finding("untested-interaction", message, remedy)


def _as_asked(names: Sequence[str], terms: Any) -> str:
    typed = several("terms", terms)
    return few_in_words([term if isinstance(term, str) else names[int(term)] for term in typed])


def _nulls(result: Result, terms: Sequence[int], null: Any) -> Floats:
    if null is not None:
        return np.array(numbers_for("null", null, terms))
    known = result._nulls(None) if result._answer else result._summary.nulls
    nulls = np.array(known if len(known) else [math.nan] * len(result.terms))[list(terms)]
    if unknown := [result.terms[k] for k, v in zip(terms, nulls, strict=True) if math.isnan(v)]:
        raise InputError(
            f"No value to test {listing(unknown)} against is known. Give " + keyword("null") + "."
        )
    return nulls


@np.errstate(all="ignore")
def _straightened(
    result: Result, terms: Sequence[int], values: Floats, are_compared: bool
) -> tuple[Floats, Floats]:
    """Each term's null, estimate and replicates on its own scale, and that scale's slope."""
    names = [result._analysis.evidence[k].term.scale if result._answer else "plain" for k in terms]
    scaled = np.array([SCALES[name].forward(own) for name, own in zip(names, values, strict=True)])
    fits = (np.isfinite(scaled) == np.isfinite(values)).all(axis=1)
    fits &= [name != "log" or np.nanmin(own) > 0 for name, own in zip(names, values, strict=True)]
    if are_compared:
        fits &= fits.all() and len(set(names)) == 1
    slopes = [SCALES[name].error(own[1], 1.0) for name, own in zip(names, values, strict=True)]
    return np.where(fits[:, None], scaled, values), np.where(fits, slopes, 1.0)


def _usual_way(record: Estimates, terms: Family) -> str:
    return "lower" if record.is_loss and all(record.is_loss[k] for k in terms) else "higher"


def _signs(better: Any, usual: Mapping[str, str]) -> dict[str, float]:
    """For each metric, 1 if higher is better, and -1 if lower is."""
    distinct, better = list(usual), {} if better is None else better
    if isinstance(better, Mapping):
        given = {distinct[k]: way for key, way in better.items() for k in chosen(distinct, key)}
        ways = list({**usual, **given}.values())
    else:
        ways = several("better", better)
    if len(ways) not in (1, len(distinct)) or not all(way in ("higher", "lower") for way in ways):
        raise InputError(
            keyword("better")
            + f" is {better!r}. Use 'higher' or 'lower', once or for each statistic."
        )
    return {m: 1.0 if ways[k % len(ways)] == "higher" else -1.0 for k, m in enumerate(distinct)}


def ranked(
    result: Result,
    families: Sequence[Family],
    metrics: Sequence[str],
    better: Any,
    paired: Callable[[Sequence[tuple[int, int]]], Floats],
) -> Ranks:
    """`metrics` names what each family holds. `paired` gives, for pairs of the terms, simultaneous
    limits of the first less the second."""
    record, names = result._summary, result.terms
    estimates, usable = np.array(record.columns["estimate"]), _usable(record, families, "rank")
    metric_of = {k: metric for own, metric in zip(families, metrics, strict=True) for k in own}
    signs = _signs(better, {metric_of[own[0]]: _usual_way(record, own) for own in usable})
    kept, found = _joint_replicates(result), _said_before(record, list(metric_of))
    count = sum(math.comb(len(own), 2) for own in usable)
    alpha, is_above = 1.0 - record.level, np.zeros((len(names), len(names)), bool)
    is_few = count <= min(_MOST_PAIRS, (record.n_resamples + 1) * alpha / 4)
    # Groups are paired on their data, and terms on their replicates, which a perfect score lacks.
    are_sound = all(kept.degrees[k] for own in usable for k in own)
    if is_few and (result._answer if "group" in record.columns else are_sound):
        pairs = [pair for own in usable for pair in combinations(own, 2)]
        differences, (a, b) = paired(pairs), np.array(pairs).T
        is_above[a, b], is_above[b, a] = differences[0] > 0, differences[1] < 0
        how = "simultaneous bootstrap intervals for all pairwise differences"
    else:
        for own, above in zip(usable, _from_own_limits(result, kept, usable), strict=True):
            is_above[np.ix_(own, own)] = above
        how = (
            "simultaneous intervals for all pairwise differences, which combined the two "
            "estimates' own limits (Zou 2007), widened by a rule of bootjack's own"
        )
    rows = []
    for own in usable:
        sign, among = signs[metric_of[own[0]]], is_above[np.ix_(own, own)]
        beats, values = among if sign > 0 else among.T, sign * estimates[own]
        rank = 1.0 + _exceeds(values[:, None], values).sum(axis=0)
        low, high = 1.0 + beats.sum(axis=0), len(own) - beats.sum(axis=1, dtype=np.float64)
        columns = estimates[own], rank, np.minimum(low, rank), np.maximum(high, rank)
        figures = np.array([*columns, _shares_as_best(sign * kept.values[own])]).T.tolist()
        rows += [[names[own[k]], *figures[k]] for k in np.argsort(rank, kind="stable")]
    rows += [[names[k], *[math.nan] * 5] for k in metric_of if math.isnan(estimates[k])]
    ways = {way: [metric for metric, sign in signs.items() if sign == way] for way in (1, -1)}
    order = "rank 1 is the " + ("lowest" if not ways[1] else "highest")
    order += f", but the lowest for {in_words(ways[-1])}" if all(ways.values()) else ""
    level, sets = f"{100 * record.level:.10g}%", f"; {len(usable)} rankings" * (len(usable) > 1)
    headings = ("term", "estimate", "rank", "low", "high", "share_best")
    summary = Worded(
        kind=Ranks._kind,
        columns=dict(zip(headings, zip(*rows, strict=True), strict=True)),
        seed=record.seed,
        findings=tuple(found),
        by=record.by,
        details=f"{level} simultaneous intervals for ranks{sets}; {order}; {_resamples(record)}",
        done=f"{record.opening()}The estimates were ranked{' within each set' * bool(sets)}"
        f" ({order}). Simultaneous {level} confidence intervals for the ranks (Mogstad et al. "
        f"2024) were read from {how}. The share in which each was best came from {_drawn(result)}",
    )
    return Ranks(summary, _sources=result._sources)


def _from_own_limits(result: Result, kept: Kept, families: Sequence[list[int]]) -> Iterator[Flags]:
    record = result._summary
    confidence = Confidence(record.level, "two-sided")
    if result._answer:
        question = result._analysis.question(result._analysis.options.method, confidence, False)
        limits = result._analysis.limits(question)
    else:
        limits = np.array([record.columns["low"], record.columns["high"]])
    estimates, alpha = np.array(record.columns["estimate"]), (1.0 - record.level) / len(families)
    for own in families:
        # A term whose replicates are of no use may still have exact limits.
        degrees = np.array([kept.degrees[k] or max(record.columns["n"][k] - 1, 1) for k in own])
        yield surely_above(
            estimates[own], limits[:, own], confidence.tail, kept.values[own], degrees, alpha
        )


@np.errstate(invalid="ignore")
def _exceeds(a: Floats, b: Floats) -> Flags:
    """By more than rounding."""
    is_more: Flags = (a > b) & ~np.isclose(a, b, 1e-13, 0.0)
    return is_more


def _shares_as_best(lines: Floats) -> Floats:
    """A term that fails in a resample is not the best in it."""
    is_best = ~np.isnan(lines) & ~_exceeds(np.fmax.reduce(lines), lines)
    wins: Floats = (is_best / np.maximum(is_best.sum(axis=0), 1)).sum(axis=1)
    return wins / float(wins.sum())
