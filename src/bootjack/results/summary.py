"""From a live answer to its plain record, and from a record's replicates to a derived record."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.design import Design
from bootjack.core.errors import Finding, InputError, listing
from bootjack.engine.analysis import Answer
from bootjack.engine.derived import dependence, has_no_percentiles
from bootjack.engine.term_function import Derivation
from bootjack.inference import findings
from bootjack.inference.evidence import Evidence
from bootjack.inference.method import Account
from bootjack.inference.methods import METHODS, method_name
from bootjack.inference.question import Confidence, Question, require_resamples
from bootjack.inference.replicates import describe
from bootjack.inference.terms import Term
from bootjack.results.presented import kept_by, known
from bootjack.results.record import Curve, Estimates, Kept, as_columns

_MOST_WITH_ERRORS = 100
_FROM_A_FILE = Finding(
    "saved-replicates",
    "The limits are percentiles of the saved replicates, which can be too narrow for small, "
    "skewed samples.",
    "For bootjack's usual interval, derive from the result before it is saved.",
)


def of(answer: Answer, kind: str) -> Estimates:
    """It costs next to nothing: `completed` adds the rest."""
    analysis, question = answer.analysis, answer.question
    evidence = analysis.evidence
    is_loss = tuple(e.term.is_loss for e in evidence)
    return Estimates(
        kind=kind,
        columns=_columns(analysis.names, evidence, question, answer.limits, analysis.rows_used()),
        seed=analysis.run.seed,
        findings=answer.findings,
        by=analysis.by,
        labels=analysis.labels,
        is_loss=is_loss * any(is_loss),
        level=float(question.confidence.level),
        alternative=question.confidence.alternative,
        simultaneous=bool(question.simultaneous),
        scheme=str(analysis.description()),
        n_resamples=analysis.run.n_resamples,
        n_dropped=analysis.dropped,
        statistic=analysis.subject(),
        n=analysis.total_rows(),
        evaluation=analysis.evaluation(),
        population_values=tuple(e.centre for e in evidence),
        curves=_curves(analysis.names, [e.term for e in evidence]),
    )


def _curves(names: Sequence[str], terms: Sequence[Term]) -> tuple[Curve, ...]:
    """`names` are those in the table, which may start with a group's label."""
    places: dict[tuple[str, str, str, bool], list[tuple[float, int]]] = {}
    for k, (name, term) in enumerate(zip(names, terms, strict=True)):
        if point := term.at:
            own, whole = ("".join(text.rsplit(point.suffix, 1)) for text in (term.name, name))
            label = whole.removesuffix(own).removesuffix(": ")
            own = "function of " * (term.is_derived and whole == own) + own
            places.setdefault((own, label, point.along, point.is_step), []).append((point.value, k))
    return tuple(
        Curve(*key, tuple(k for _, k in sorted(own))) for key, own in places.items() if len(own) > 1
    )


def _columns(
    names: Sequence[str],
    evidence: Sequence[Evidence],
    question: Question,
    limits: Floats,
    n: Sequence[int],
) -> dict[str, Sequence[Any]]:
    low, high = limits.tolist()
    unknown = [math.nan] * len(names)
    # The few resamples that reach a median say nothing about an estimate that is beyond them.
    shown = [None if e.term.is_censored and math.isinf(e.estimate) else e for e in evidence]
    at = [e.term.at.value if e.term.at else math.nan for e in evidence]
    return {
        "term": names,
        **({} if np.isnan(at).all() else {"at": at}),
        "estimate": [e.estimate for e in evidence],
        "standard_error": [e.standard_error if e else math.nan for e in shown],
        "bias": [e.bias if e else math.nan for e in shown],
        "low": low,
        "high": high,
        "method": question.methods,
        "n": n,
        "low_error": unknown,
        "high_error": unknown,
        **as_columns([e.term.columns for e in evidence]),
    }


def completed(record: Estimates, answer: Answer) -> Estimates:
    """With Monte Carlo errors, and with the p-values that invert its own intervals."""
    record = replace(record, resampling=str(answer.analysis.resampling()))
    return _completed(record, answer.question, answer.analysis.evidence, answer.errors)


def _completed(
    record: Estimates,
    question: Question,
    evidence: Sequence[Evidence],
    errors: Callable[[], Floats],
) -> Estimates:
    columns = dict(record.columns)
    if len(evidence) <= _MOST_WITH_ERRORS:
        record = replace(record, costly_columns=partial(_error_columns, errors))
    if record.nulls:
        columns["p_value"] = question.p_values(np.array(record.nulls), evidence).tolist()
    return replace(record, columns=columns, accounts=partial(_accounts, question, evidence))


def _error_columns(errors: Callable[[], Floats]) -> dict[str, list[float]]:
    return dict(zip(("low_error", "high_error"), errors().tolist(), strict=True))


def _accounts(question: Question, evidence: Sequence[Evidence]) -> list[Account]:
    return [METHODS[m].account(e) for m, e in zip(question.methods, evidence, strict=True)]


def kept(answer: Answer, lines: Floats) -> Kept:
    analysis, degrees = answer.analysis, []
    for k, (collector, _) in enumerate(analysis.sources):
        most = min(int((collector.design.stratum_counts - 1).sum()), collector.fewest_units - 1)
        own = min(most, analysis.evidence[k].term.degrees)
        is_unusable = collector.is_rescaled or has_no_percentiles(answer, k)
        degrees.append(0.0 if is_unusable else float(own))
    return Kept(lines, degrees, not dependence(analysis, range(len(lines))))


def derived(
    record: Estimates,
    function: Callable[..., Any],
    null: Any,
    method: str | None,
    level: float | None,
) -> Estimates:
    """Without the data there is no jackknife, so only percentiles of the replicates are left."""
    saved, columns = kept_by(record), record.columns
    name = method_name(method or "auto").replace("auto", "expanded")
    if name not in ("expanded", "percentile"):
        known(None)
    nulls = record.nulls or [math.nan] * len(saved.values)
    terms = [
        Term(term, null=v, is_contrast=bool(record.nulls))
        for term, v in zip(columns["term"], nulls, strict=True)
    ]
    derivation = Derivation(function, terms, np.array(columns["estimate"]), saved.values, null)
    estimates = derivation.estimate
    centres = derivation.values(np.array(known(record.population_values))[:, None])[:, 0]
    # The replicates of a smoothed or fitted population scatter about its value.
    lines = derivation.values(saved.values) + np.nan_to_num(estimates - centres)[:, None]
    evidence, n = [], []
    for k, tails in enumerate(describe(lines, estimates)):
        used = derivation.used[k]
        degrees = min(saved.degrees[j] for j in used)
        if not degrees or (len(used) > 1 and not saved.are_joint):
            raise InputError(
                f"The saved replicates of {listing([terms[j].name for j in used])} give no valid "
                "interval without the data. Run the analysis again, and derive from its result."
            )
        design = Design(math.ceil(degrees) + 1)
        evidence.append(
            Evidence(
                design,
                derivation.terms[k],
                float(estimates[k]),
                float(estimates[k]),
                lines[k],
                tails,
            )
        )
        evidence[-1].degrees = degrees
        sizes = {columns["group"][j] if "group" in columns else None: columns["n"][j] for j in used}
        n.append(sum(sizes.values()))
    confidence = Confidence(record.level if level is None else level, record.alternative)
    require_resamples(lines.shape[1], confidence.tail, confidence.level)
    methods = tuple(name if _has_interval(own) else "none" for own in evidence)
    question = Question(methods, confidence, record.simultaneous)
    names, nulls = ([getattr(t, a) for t in derivation.terms] for a in ("name", "null"))
    found = [
        replace(finding, term=e.term.name)
        for e, used_method in zip(evidence, methods, strict=True)
        for finding in (
            e.term.obstacle,
            *findings.about_replicates(e, used_method, findings.Setting()),
        )
        if finding
    ]
    own = Estimates(
        kind="estimates",
        columns=_columns(names, evidence, question, question.limits(evidence), n),
        seed=record.seed,
        findings=(_FROM_A_FILE, *found),
        replicates=Kept(lines, [e.degrees for e in evidence], saved.are_joint),
        level=float(confidence.level),
        alternative=record.alternative,
        simultaneous=record.simultaneous,
        scheme=record.scheme,
        resampling=record.resampling,
        n_resamples=lines.shape[1],
        n_dropped=record.n_dropped,
        nulls=() if np.isnan(nulls).all() else tuple(nulls),
        n=max(n),
        evaluation=record.evaluation,
        population_values=tuple(estimates.tolist()),
    )
    own = _completed(own, question, evidence, partial(question.limit_errors, evidence))
    return replace(own, columns=as_columns(own.full_rows), costly_columns=dict)


def _has_interval(evidence: Evidence) -> bool:
    is_barred = evidence.term.obstacle or evidence.tails.is_constant or evidence.is_outside
    return math.isfinite(evidence.estimate) and not is_barred
