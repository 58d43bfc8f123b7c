"""The findings as people read them: each said once, and the serious ones first."""

from collections.abc import Callable, Iterator, Sequence

from bootjack.core.errors import Finding
from bootjack.core.messages import either, form_of, in_common

_MOST_OF_A_KIND = 4
_SHAPE = "few-distinct-values pile-up large-bias no-acceleration"
_SYMPTOMS = {
    **dict.fromkeys(("empty-cell", "zero-denominator", "unusable-term"), _SHAPE),
    **dict.fromkeys(("pole", "split-replicates"), f"{_SHAPE} dominating-row"),
    "not-reached": "infinite-replicates",
    "few-rows": f"{_SHAPE} rests-on-tails",
    "constant": "failed-replicates method-changed rests-on-tails",
    "failed-replicates": "open-limit method-changed",
    "infinite-replicates": "open-limit method-changed",
    "open-limit": f"{_SHAPE} method-changed",
    "zero-width": _SHAPE,
    "pile-up": "few-distinct-values large-bias no-acceleration zero-standard-errors",
    "few-distinct-values": "large-bias no-acceleration zero-standard-errors",
    "dominating-row": "large-bias",
}
"""For each cause, what goes unsaid about the same term, unless that is more serious."""


def merged(findings: Sequence[Finding], about: Callable[[list[str]], str]) -> tuple[Finding, ...]:
    """`about` names several terms."""

    def subject(own: Sequence[Finding]) -> str | None:
        terms = list(dict.fromkeys(f.term for f in own if f.term is not None))
        return about(terms) if terms else None

    kinds: dict[str, dict[tuple[str, str], list[Finding]]] = {}
    for finding in _causes(findings):
        form = form_of(finding.message), form_of(finding.remedy)
        kinds.setdefault(finding.code, {}).setdefault(form, []).append(finding)
    notes = []
    for code, forms in kinds.items():
        each = sorted(forms.values(), key=_is_mild)
        shown = len(each) if len(each) <= _MOST_OF_A_KIND else _MOST_OF_A_KIND - 1
        for own in each[:shown]:
            message, remedy = (
                in_common([getattr(f, a) for f in own]) for a in ("message", "remedy")
            )
            notes.append(Finding(code, message, remedy, not _is_mild(own), subject(own)))
        if rest := [finding for own in each[shown:] for finding in own]:
            message = f"There are {len(rest):,} more findings of that kind."
            remedy = (
                "See "
                + either(
                    python="`findings`",
                    shell="--format json",
                    page="`result.findings` after running the Python code below",
                )
                + "."
            )
            notes.append(Finding(code, message, remedy, not _is_mild(rest), subject(rest)))
    return tuple(sorted(notes, key=lambda note: not note.serious))


def _is_mild(findings: Sequence[Finding]) -> bool:
    return not any(finding.serious for finding in findings)


def _causes(findings: Sequence[Finding]) -> Iterator[Finding]:
    explained = {
        (symptom, cause.term, is_serious)
        for cause in findings
        for symptom in _SYMPTOMS.get(cause.code, "").split()
        for is_serious in (False, cause.serious)
    }
    return (f for f in findings if (f.code, f.term, f.serious) not in explained)
