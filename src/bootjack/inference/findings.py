"""What a reader should know about a term's replicates and about its limits."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import Finding
from bootjack.core.messages import keyword, number, off_the_page, particular
from bootjack.core.sample import Sample
from bootjack.inference.evidence import Evidence
from bootjack.inference.exact import OrderStatistics, arm_limits
from bootjack.inference.limits import Percentile, Pivot, t_beyond, z_beyond
from bootjack.inference.methods import METHODS
from bootjack.inference.question import resamples_for
from bootjack.inference.replicates import SIDES, Replicates, Side
from bootjack.inference.terms import Limit, Textbook

PILE = 0.025
"""The share of replicates on the most extreme value that counts as a pile-up."""

_END = {-1: "lower", 1: "upper"}
_WIDER, _MUCH_WIDER = 1.4, 2.0
"""Times the textbook's width. Small normal samples often reach the first, so they take the second,
unless one row is the evident cause."""
_PERCENTILE = Textbook()


class Setting(NamedTuple):
    """How a term was resampled, which decides what can be advised."""

    is_automatic: bool = False
    is_rescaled: bool = False
    draws_rows: bool = False
    """Whether they are independent, and drawn as they are."""
    can_simulate: bool = False
    """Whether they also hold one measurement each, which suits a Parametric or Smoothed scheme."""

    def more_rows(self, evidence: Evidence) -> str:
        model = ", or use a Parametric scheme" * self.can_simulate
        return f"Collect more {_units(evidence)}s{model}."


def _units(evidence: Evidence) -> str:
    design = evidence.design
    return "cluster" if design.draws_clusters else "row"


def about_order(sample: Sample) -> Iterator[Finding]:
    """For rows that are drawn as independent. Only a corner of a large table is read."""
    if sample.n < 50 or not (sample.design.is_plain and sample.holds_rows):
        return
    for name, values in zip(sample.names[:4], sample.numbers, strict=False):
        if values is not None and (correlation := _wandering(values[:500])):
            yield Finding(
                "serial-dependence",
                f"In {name!r}, each row resembles the one before, as in a time series "
                "(autocorrelation "
                + number(correlation, ".2f")
                + "), but rows were drawn as independent.",
                "If they are in order of time, the interval is too narrow: use the Block scheme, "
                "or clusters for several series.",
                serious=correlation > 0.95,
            )
            return


def _wandering(values: Floats) -> float:
    """The autocorrelation at lag 1, if it is strong and sorting does not explain it; else 0."""
    with np.errstate(all="ignore"):
        steps, gaps = values[1:] - values[:-1], values - values.sum() / values.size
        near = steps @ steps
        correlation = float(1.0 - 0.5 * near / (gaps @ gaps))
    if not correlation > 0.6:
        return 0.0
    # Sorted values hardly ever turn. In a table sorted by another column, rows that are a few
    # apart are as alike as neighbours.
    turns = min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
    lag = max(4, values.size // 40)
    strides = values[lag:] - values[:-lag]
    return correlation if turns > 0.25 * steps.size and strides @ strides > 2 * near else 0.0


def about_replicates(evidence: Evidence, method: str, setting: Setting) -> Iterator[Finding]:
    """Most of these matter only if the limits are read from the replicates."""
    if math.isinf(evidence.estimate) and method == "jeffreys":
        yield Finding(
            "open-limit",
            "A cell of the table is empty, so the estimate is infinite.",
            "Report the lower limit, which the data do support.",
        )
        return
    if not evidence.term.is_an_estimate(evidence.estimate):
        yield Finding(
            "undefined",
            f"The estimate is {evidence.estimate}, so it has no interval.",
            "Check the data for constant columns, zeros and infinite values.",
            serious=True,
        )
        return
    tails, limit = evidence.tails, METHODS[method].limit_for(evidence.term)
    if tails.n_finite < tails.total and evidence.term.is_censored:
        yield _not_reached(tails)
    elif tails.n_finite < tails.total:
        yield from _failures(evidence, setting, limit)
    if limit.stands_alone or math.isinf(evidence.estimate):
        return
    if evidence.term.rests_on_tails and evidence.n < 5000:
        yield Finding(
            "rests-on-tails",
            "This statistic depends on values that are too rare for a sample of this size to show. "
            "If the population is skewed or heavy-tailed, the interval covers as little as 60 to "
            "80% of the time.",
            "Do not rely on the limit that is farther from 0, or describe the shape with quantiles "
            "instead.",
        )
    if tails.is_constant:
        yield Finding(
            "constant",
            f"It never varied: {_how_many(tails)} resamples gave "
            + particular(f"{tails.lowest:.6g}")
            + ". So they cannot show how far from that the truth may be.",
            "For a rank, or a coefficient that a penalty holds at 0, report just that. "
            * (not evidence.term.knows_range)
            + "If the data are constant, heavily tied or perfectly separated, collect more rows.",
            serious=True,
        )
    elif evidence.is_outside:
        yield Finding(
            "estimate-outside",
            "Nearly every resample gives a value on the same side of the estimate, so resamples do "
            "not behave as new samples would.",
            "The statistic may be upset by the repeated rows that a resample has. "
            + (
                "Try a Smoothed scheme."
                if setting.can_simulate
                else "Collect more rows, or use another statistic."
            ),
            serious=True,
        )
    elif tails.n_finite > 1 and method not in ("t", "chi-square"):
        if tails.distinct < min(10, tails.n_finite // 10):
            yield _few_values(tails.distinct)
        ends = max(tails.piles) >= PILE and [s for s in SIDES if _is_piled(evidence, limit, s)]
        if ends and not setting.is_rescaled:
            yield _pile_up(evidence, max(ends, key=tails.pile), setting)
        size = abs(tails.bias) / tails.standard_error if tails.standard_error else 0.0
        if size > 0.5 + 2.0 / math.sqrt(tails.n_finite):
            yield _large_bias(size, limit, setting)


def _is_piled(evidence: Evidence, limit: Limit, side: Side) -> bool:
    """At an end of the statistic's range, that only matters to a limit read from the tails."""
    tails = evidence.tails
    is_harmless = "tails" not in limit.needs and tails.end(side) == evidence.term.bounds[side > 0]
    return tails.pile(side) >= max(PILE, 10 / tails.total) and not is_harmless


def _how_many(tails: Replicates) -> str:
    return f"{tails.n_finite:,} of {tails.total:,}" if tails.failed else f"all {tails.total:,}"


def _failures(evidence: Evidence, setting: Setting, limit: Limit) -> Iterator[Finding]:
    tails = evidence.tails
    strata = " If some resamples lack a rare class, pass its labels as " + keyword("strata") + "."
    for code, count, fate in (
        (
            "failed-replicates",
            tails.failed,
            "undefined. To be safe, a resampled limit counts them as lying beyond it",
        ),
        (
            "infinite-replicates",
            tails.n_infinite,
            "infinite. If there are many, a limit is infinite too",
        ),
    ):
        if count:
            is_serious = count >= 0.005 * tails.total and not limit.stands_alone
            yield Finding(
                code,
                number(count) + f" of {tails.total:,} replicates are {fate}, and the standard "
                "error and bias leave them out.",
                "Check whether the statistic divides by something, or needs a group, that depends "
                "on only a few rows." + strata * (setting.draws_rows and not setting.can_simulate)
                if is_serious
                else "The limits shown do not come from the replicates, so they still hold."
                if limit.stands_alone
                else "They are so few that they hardly move the limits.",
                is_serious,
            )


def _not_reached(tails: Replicates) -> Finding:
    return Finding(
        "infinite-replicates",
        "In " + number(tails.total - tails.n_finite) + f" of {tails.total:,} resamples the median "
        "lies beyond the follow-up. The limits allow for that.",
        "The standard error and bias leave those resamples out, so report the limits.",
    )


def _few_values(distinct: int) -> Finding:
    return Finding(
        "few-distinct-values",
        "The replicates take only "
        + number(distinct)
        + " distinct values, so limits move in coarse steps.",
        "Collect more rows, or use a statistic that depends on more of them.",
        serious=True,
    )


def _pile_up(evidence: Evidence, side: Side, setting: Setting) -> Finding:
    tails = evidence.tails
    return Finding(
        "pile-up",
        number(tails.pile(side), ".0%")
        + " of the resamples give the same extreme value, and none goes beyond it: "
        + particular(f"{tails.end(side):.6g}")
        + ".",
        f"A limit near it is not reliable. {setting.more_rows(evidence)}",
        serious=True,
    )


def _large_bias(size: float, limit: Limit, setting: Setting) -> Finding:
    is_doubled = isinstance(limit, Percentile) and not limit.corrects_bias
    return Finding(
        "large-bias",
        "Resamples tend to lie to one side of the estimate: its bias is "
        + number(size, ".1f")
        + " standard errors.",
        "Report the bias with the estimate"
        + ", and avoid percentile limits, which double it"
        * (is_doubled and not setting.is_automatic)
        + ".",
        serious=size > 1.0 and isinstance(limit, Percentile),
    )


def is_dominated(evidence: Evidence) -> bool:
    """Among few rows one is often far out by chance, so it must also be 8 sd from the others."""
    return evidence.jackknife.largest_share > 0.8 and evidence.n >= 5 and _lies_beyond(evidence, 64)


def _lies_beyond(evidence: Evidence, squared_sds: float) -> bool:
    share = min(evidence.jackknife.largest_share, 1.0)
    return (evidence.n - 2) * share > squared_sds * (1.0 - share)


def dominating_row(evidence: Evidence, name: str, row: int | None) -> Finding:
    share = number(min(evidence.jackknife.largest_share, 1.0), ".0%")
    message = share + " of the variance of the estimate comes from " + particular(name) + "."
    remedy = _remedy_for_influence(evidence)
    return Finding("dominating-row", message, remedy, _lies_beyond(evidence, 250), row=row)


def _remedy_for_influence(evidence: Evidence) -> str:
    design = evidence.design
    if design.is_series:
        return "Look there for a break or an unusual spell. The interval rests on that stretch."
    # A model may be robust already, and no robust method tames a whole cluster.
    has_robust_kin = not (design.is_clustered or "sandwich" in evidence.term.limits)
    robust = ", or use a robust statistic" * has_robust_kin
    return (
        f"Check that {_units(evidence)} for a mistake. If it is right, report the result without "
        f"it too{robust}."
    )


def about_limits(
    evidence: Evidence, name: str, tail: float, limits: dict[Side, float], setting: Setting
) -> Iterator[Finding]:
    if name == "none" or not math.isfinite(evidence.estimate):
        return
    method, has_failures = METHODS[name].limit_for(evidence.term), evidence.tails.failed
    is_read = has_failures and "tails" in method.needs  # and the range may have closed it
    uncut = {side: method(evidence, tail, side) for side in limits} if is_read else limits
    if open_sides := [side for side, limit in uncut.items() if math.isinf(limit)]:
        yield _open_limit(evidence, name, open_sides, setting)
    if (
        len(limits) == 2
        and limits[-1] == limits[1]
        and (name == "order-statistic" or not evidence.tails.is_constant)
    ):
        yield Finding(
            "zero-width",
            "Both limits are the same value, because so many values are tied there.",
            "If the data are rounded, the interval is for the rounded values.",
            serious=name != "order-statistic",
        )
    if evidence.tails.is_constant:
        return
    if "acceleration" in method.needs and math.isnan(evidence.jackknife.acceleration):
        yield Finding(
            "no-acceleration",
            "Leaving out one row at a time does not show how skewed the estimate is. So the limits "
            "correct only for its bias, as the BC interval does.",
            "That is usual for a median of tied values.",
        )
    if "errors" in method.needs:
        yield from _standard_errors(evidence, isinstance(method, Pivot))
    for side, limit in limits.items() if METHODS[name].is_cut(evidence.term) else ():
        if limit == evidence.tails.end(side) and evidence.tails.pile(side) < PILE:
            yield _last_replicate(side)
    if isinstance(method, Percentile):
        smallest = min([method.adjust(evidence, tail, side) for side in limits])
        if smallest < tail:
            yield from _few_resamples(evidence, name, smallest, setting.is_automatic)


def _open_limit(evidence: Evidence, name: str, sides: list[Side], setting: Setting) -> Finding:
    if evidence.term.is_censored:
        cause = "The median may lie beyond the follow-up"
        remedy = "Report that limit as not reached, or use rmst(t)."
    elif name in ("order-statistic", "boundary", "combined", "transformed"):
        cause = "The true value may lie beyond your most extreme row"
        cause += ", which no resample can pass" * setting.draws_rows
        arms = arm_limits(evidence.term)
        if any(isinstance(arm, OrderStatistics) and 0 < arm.p < 1 for arm in arms):
            remedy = setting.more_rows(evidence)
        elif setting.can_simulate:
            many = ", and so can m out of n with many rows" * (not evidence.term.is_contrast)
            remedy = f"A Parametric scheme can give a limit if you know the distribution{many}."
        else:
            remedy = "Report it as open."
    else:
        cause = "Too many resamples give an infinite or undefined value"
        remedy = "Collect more rows, or use a statistic that is defined on every resample."
    which = "Both limits are" if len(sides) == 2 else f"The {_END[sides[0]]} limit is"
    return Finding("open-limit", f"{which} open. {cause}.", remedy, serious=True)


def _last_replicate(side: Side) -> Finding:
    return Finding(
        "last-replicate",
        f"The {_END[side]} limit stops at the most extreme replicate, as the function's range is "
        "not known, so it may be too near the estimate.",
        "If the statistic has no bound on that side, "
        + keyword("method", "studentized")
        + " can go further.",
    )


def _standard_errors(evidence: Evidence, has_no_floor: bool) -> Iterator[Finding]:
    values, errors = evidence.studentizable()
    total = values.size
    degenerate = has_no_floor and int(np.count_nonzero(errors <= evidence.tails.tolerance))
    if degenerate >= 0.01 * total:
        yield Finding(
            "zero-standard-errors",
            number(degenerate)
            + f" of {total:,} resamples have a standard error of zero, so they were "
            "given a small one.",
            "The data have few distinct values; more rows would help.",
        )
    if failed := int(np.count_nonzero(~np.isnan(values[np.isnan(errors)]))):
        yield Finding(
            "failed-standard-errors",
            number(failed)
            + f" of {total:,} resamples have no standard error. To be safe, each limit counts them "
            f"as lying beyond it.",
            "The bca and expanded intervals need no standard errors.",
            serious=failed >= 0.005 * total,
        )


def _few_resamples(
    evidence: Evidence, name: str, smallest: float, is_automatic: bool
) -> Iterator[Finding]:
    beyond = smallest * (evidence.tails.total + 1)
    if beyond < 5:
        needed = resamples_for(max(smallest, 1e-12), 10)
        other = (
            "a lower level" + off_the_page(", or " + keyword("method", "scaled-t"))
            if is_automatic
            else keyword("method", "auto")
        )
        yield Finding(
            "few-resamples",
            "There are too few resamples for these limits. They cut off a share of "
            + number(smallest, ".2g")
            + ", where "
            f"{'no replicate lies' if beyond < 1 else 'only a few replicates lie'}.",
            "Use " + keyword("n_resamples", needed) + " or more."
            if needed < 1e7
            else "Use " + other + ".",
            serious=beyond < 1,
        )


def about_width(
    evidence: Evidence, name: str, textbook: Textbook, tail: float, limits: dict[Side, float]
) -> Iterator[Finding]:
    """For a default interval, which should not be far wider than expected without a word."""
    if name in ("none", "t", "chi-square") or METHODS[name].limit_for(evidence.term).stands_alone:
        return
    width, tails = _reach(evidence, limits), evidence.tails
    if not 0 < width < math.inf or evidence.centre != evidence.estimate or tails.is_constant:
        return
    n, allowance = evidence.n, 1.0
    if textbook.limit and (evidence.design.is_simple or evidence.term.textbook is None):
        theirs = {side: textbook.limit(evidence, tail, side) for side in limits}
        remedy = f"Prefer those limits only if you know that {textbook.assumption}."
    else:
        textbook, theirs = _PERCENTILE, {side: tails.cut(tail, side) for side in limits}
        remedy = "Percentiles tend to be too narrow for such a sample."
    expected = _reach(evidence, theirs)
    if not (width > _WIDER * expected > 0 and tail < 0.5):
        return
    spread = _reach(evidence, {side: tails.cut(tail, side) for side in limits})
    if textbook is _PERCENTILE:  # those of few units are always too near, which is no news
        allowance = evidence.narrowness * t_beyond(tail, n - 1) / z_beyond(tail)
    is_wider = n >= 15 and spread > expected and not evidence.term.robust
    if is_wider and hasattr(evidence, "jackknife") and evidence.jackknife.largest_share > 0.6:
        reason = f"one {_units(evidence)} sways the estimate"
    elif width <= expected * allowance * (_WIDER + (_MUCH_WIDER - _WIDER) * min(30 / n, 1.0)):
        return
    elif spread > 1.25 * expected:
        reason = "the estimate varies more between resamples than theory says"
    else:
        skew = "skew and for " * (name not in ("sandwich", "scaled-t", "inverted"))
        reason = f"it allows for {skew}an uncertain standard error"
    yield Finding(
        "wide-interval",
        f"Because {reason}, the interval is "
        + number(width / expected, ".1f")
        + f" times as wide as {textbook.name}, "
        + quoted(evidence, theirs)
        + ".",
        remedy,
    )


def _reach(evidence: Evidence, limits: Mapping[Side, float]) -> float:
    """The width, or for one side the distance from the estimate."""
    return sum(side * (limit - evidence.estimate) for side, limit in limits.items())


def quoted(evidence: Evidence, limits: Mapping[Side, float]) -> str:
    """With two or three digits of the width."""
    width = abs(_reach(evidence, limits))
    places = 1 - math.floor(math.log10(width / 2)) if 0 < width < math.inf else 6
    low, high = (round(limits.get(side, side * math.inf), places) + 0.0 for side in SIDES)
    return particular(f"[{low:.15g}, {high:.15g}]")
