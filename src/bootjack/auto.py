"""The rule behind ``method="auto"``. It reads the statistic and the data, never the clock.

`prefer` chooses before resampling, so that the right evidence is gathered in one pass. `confirm`
looks at that evidence, and falls back where the preferred method cannot work.
"""

import math
from collections.abc import Sequence

import numpy as np

from bootjack.arrays import Floats
from bootjack.contracts import Estimator, Finding, Term
from bootjack.engine.track import Track
from bootjack.errors import StatisticError
from bootjack.inference.evidence import Evidence
from bootjack.inference.findings import PILE
from bootjack.inference.methods import METHODS
from bootjack.inference.tails import SIDES, Side, opposite
from bootjack.sample import Sample

FEWEST_ROWS = 5
"""With fewer, there are too few different resamples to read a tail from."""
SMALL = 50
LARGE = 10_000
NESTED = {True: 1000, False: 200}
"""The most rows for a second level of resampling, by whether the statistic works on batches."""


def prefer(track: Track, n: int) -> list[str]:
    """A method for each term of an estimator."""
    estimator = track.estimator
    has_errors = track.use_formula or track.error_function is not None
    rows = sum(population.sample.n for population in track.run.populations)
    if has_errors:
        studentize = [n <= LARGE] * len(estimator.terms)
    elif n >= FEWEST_ROWS and rows <= NESTED[estimator.is_batched] and _may_be_smooth(estimator):
        parts = range(len(track.run.populations))
        values = np.concatenate([track.leave_one_out(part) for part in parts], axis=1)
        studentize = [_is_smooth(line) for line in values]
    else:
        studentize = [False] * len(estimator.terms)
    return [_prefer(t, n, s) for t, s in zip(estimator.terms, studentize, strict=True)]


def _prefer(term: Term, n: int, studentize: bool) -> str:
    if term.successes is not None:
        return "binomial"
    if term.quantile is not None:
        return "order-statistic"
    if n < FEWEST_ROWS:
        return term.normal_theory or "none"
    if not studentize:
        return "expanded-bca" if n <= LARGE else "bca"
    if term.scale == "fisher":
        return "symmetric"
    return "guarded" if term.normal_theory and n <= SMALL else "studentized"


def _may_be_smooth(estimator: Estimator) -> bool:
    return any(term.quantile is None for term in estimator.terms)


def _is_smooth(leave_one_out: Floats) -> bool:
    """Medians and their kin take a few values only, and their standard errors are too noisy."""
    if not np.isfinite(leave_one_out).all():
        return False
    ordered = np.sort(leave_one_out)
    distinct = 1 + np.count_nonzero(np.diff(ordered) > 1e-9 * (ordered[-1] - ordered[0]))
    return bool(distinct > min(6, ordered.size // 2))


def confirm(
    preferred: str, evidence: Evidence, samples: Sequence[Sample]
) -> tuple[str, list[Finding]]:
    """The method to use, and the reason if that is not the usual one."""
    if preferred == "binomial":
        return preferred, _note("Values that are all 0 or 1 get the exact binomial interval.")
    quantile = evidence.term.quantile
    if quantile is not None and quantile.values[0] < quantile.values[-1]:
        return preferred, []
    if not math.isfinite(evidence.estimate) or evidence.is_constant:
        return "none", []
    if evidence.share_below in (0.0, 1.0):
        return "none", []
    if evidence.source.estimator.is_function and any(
        _is_capped(evidence, s, samples) for s in SIDES
    ):
        return "boundary", []
    tails = evidence.tails
    if tails.finite.size < tails.values.size:
        return "percentile", _note("Only the percentile interval can use infinite replicates.")
    if evidence.n < FEWEST_ROWS:
        return preferred, [_few_rows(evidence.n, preferred)]
    if tails.failed >= 0.01 * tails.total:
        return "expanded", _note(
            "With failed replicates, the expanded percentile interval is used."
        )
    if "errors" in METHODS[preferred].needs and not _can_studentize(evidence):
        return "expanded-bca", _note(
            "Standard errors failed, so the expanded BCa interval is used."
        )
    return preferred, []


def _is_capped(evidence: Evidence, side: Side, samples: Sequence[Sample]) -> bool:
    """Whether the statistic is held back by the most extreme rows, as a maximum is."""
    pile = evidence.pile(side)
    if pile < 4 * PILE or pile <= evidence.pile(opposite(side)):
        return False
    end = float(evidence.tails.values[::-side][0])
    columns = [values for sample in samples for values in sample.numbers if values is not None]
    if end == evidence.estimate and any(side * end == (side * c).max() for c in columns):
        return True
    return evidence.n >= FEWEST_ROWS and side * evidence.jackknife.acceleration > 0.05


def _can_studentize(evidence: Evidence) -> bool:
    try:
        pivots = evidence.pivots
    except StatisticError:
        return False  # the function fails on a second-level resample
    return 0 < pivots.standard_error < math.inf and np.isnan(pivots.values).mean() < 0.01


def _note(message: str) -> list[Finding]:
    return [Finding("method-changed", message, "Name a method to choose another.")]


def _few_rows(n: int, method: str) -> Finding:
    outcome = (
        "there is no interval" if method == "none" else f"the {method} interval assumes normal data"
    )
    return Finding(
        "few-rows",
        f"{n} rows are too few to resample, so {outcome}.",
        f"Collect at least {FEWEST_ROWS} rows.",
        serious=True,
    )
