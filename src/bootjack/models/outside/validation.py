"""How well a scikit-learn model will predict new rows, from refits to resamples of its own."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from bootjack.core.arrays import Floats, Indices
from bootjack.core.calls import suggestion
from bootjack.core.errors import Finding, InputError, StatisticError
from bootjack.core.interrupt import checkpoint
from bootjack.core.messages import keyword
from bootjack.core.portable import Portable
from bootjack.core.random.words import Stream
from bootjack.core.resamples import Demand, Resamples
from bootjack.engine.analysis import Analysis, Answer
from bootjack.engine.collector import Collector
from bootjack.engine.options import Options
from bootjack.engine.progress import expect
from bootjack.engine.run import Run
from bootjack.inference.question import Confidence, Question, require_resamples, resamples_for
from bootjack.inference.terms import Term
from bootjack.models.model import drawn_rows
from bootjack.models.outside.adapter import fitted_to_all, quietly
from bootjack.models.outside.of_sklearn import OfSklearn
from bootjack.models.outside.refits import SLOW_FITS
from bootjack.models.outside.scores import QUICK_SCORES
from bootjack.models.validation_result import TERMS, Validation
from bootjack.schemes import Ordinary
from bootjack.statistics.statistic import Deletions, Estimator

_SHIFTS = 200
_IN_BAG = 0.632
"""The share of the rows that a resample holds."""

Score = Callable[..., float]
"""Of one model: from some rows, and optionally the rows whose responses they are given."""


class _Scoring:
    """The user's scorer. One of the usual ones is replaced by a few lines that agree with it, as
    scikit-learn's checks take longer than many fits."""

    def __init__(self, scoring: Any, adapter: OfSklearn, model: Any) -> None:
        self.adapter, self._quick = adapter, None
        self.name, self._scorer = _scorer_of(scoring)
        rows = np.arange(adapter.n)
        samples = rows, Stream("score check").generator().choice(rows, adapter.n)
        try:
            with quietly():
                self.apparent, other = map(self.of(model), samples)
        except Exception as error:
            raise StatisticError(
                f"The score {self.name!r} cannot be computed for this model: it raised "
                f"{type(error).__name__} ({error}). Choose one that suits the model and y"
                + (
                    ", such as 'roc_auc_ovr' for several classes."
                    if self.name == "roc_auc"
                    else "."
                )
            ) from error
        if not math.isfinite(self.apparent):
            raise InputError(
                f"The score {self.name!r} is {self.apparent} on the data. Use another."
            )
        self._quick = QUICK_SCORES.get(self.name.removeprefix("neg_"))
        try:
            with quietly():
                is_same = np.allclose([*map(self.of(model), samples)], [self.apparent, other], 1e-9)
        except Exception:  # as for several classes or responses
            is_same = False
        self._quick = self._quick if is_same else None

    def of(self, model: Any) -> Score:
        if self._quick is None:
            return partial(self._by_scorer, model)
        predict, score = self._quick
        y, predicted = predict(model, self.adapter.x, self.adapter.y)
        sign = -1.0 if self.name.startswith("neg_") else 1.0
        return lambda rows, of=None: sign * score(y[rows if of is None else of], predicted[rows])

    def _by_scorer(self, model: Any, rows: Indices, of: Indices | None = None) -> float:
        y: Any = self.adapter.y
        return float(
            self._scorer(model, self.adapter.features(rows), y[rows if of is None else of])
        )

    def without_information(self, model: Any) -> float:
        """Each row is scored against the responses of others: of all others, if they are few."""
        rows, score = (
            Stream("no information").generator().permutation(self.adapter.n),
            self.of(model),
        )
        count = min(rows.size, _SHIFTS if self._quick else _SHIFTS // 4)
        shifts = range(count) if count == rows.size else range(1, count + 1)
        with quietly():
            return float(np.mean([score(rows, np.roll(rows, shift)) for shift in shifts]))

    def __call__(self, rows: Indices, copies: Indices | None) -> list[float]:
        """The refit's scores on its own rows, on all rows and on the rest; and if it converged."""
        everything, scores = np.arange(self.adapter.n), [math.nan] * 3
        try:
            model, has_converged = self.adapter.fit(self.adapter.rows.drawn(rows, copies))
            with quietly():
                score = self.of(model)
                scores[:2] = score(rows), score(everything)
                if (rest := everything[np.bincount(rows, minlength=everything.size) == 0]).size:
                    scores[2] = score(rest)
        except MemoryError:
            raise
        except Exception:  # as when the rows lack a class
            has_converged = True
        return [*scores, has_converged]


def _scorer_of(scoring: Any) -> tuple[str, Any]:
    if isinstance(scoring, str):
        if scoring not in (known := get_scorer_names()):
            raise InputError(
                f"There is no score {scoring!r}. {suggestion(scoring, known)}"
                "sklearn.metrics.get_scorer_names() lists them."
            )
        return scoring, get_scorer(scoring)
    if not callable(scoring):
        raise InputError(
            keyword("scoring") + f" is {scoring!r}. Give one name, such as 'roc_auc', a scorer or "
            "a function of (y_true, y_pred)."
        )
    name = getattr(getattr(scoring, "_score_func", scoring), "__name__", "<lambda>")
    name = "neg_" * (getattr(scoring, "_sign", 1) < 0) + name.replace("<lambda>", "the score")
    parameters = inspect.signature(scoring).parameters.values()
    needed = [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    if len(needed) > 2 or hasattr(scoring, "_score_func"):
        return name, scoring
    method: Any = "predict"
    if name in ("log_loss", "brier_score_loss") or "prob" in "".join(needed[1:]):
        method = "predict_proba"
    elif needed[1:] == ["y_score"]:
        method = "decision_function", "predict_proba"
    return name, make_scorer(scoring, response_method=method)


class _Scores(Estimator):
    """Its terms are means over the resamples, so they are known only afterwards."""

    demand, cost = Demand(rows=True), SLOW_FITS

    def __init__(self, scoring: _Scoring) -> None:
        self._scoring = Portable(scoring)
        self.terms = tuple(Term(name, null=0.0 if name == "optimism" else np.nan) for name in TERMS)

    def of_refits(self, resamples: Resamples) -> Floats:
        scores = []
        for rows, copies in drawn_rows(resamples, "a model cannot be validated under it"):
            checkpoint()
            scores.append(self._scoring(rows, copies))
        return np.array(scores).T

    def evaluate(self, *resamples: Resamples) -> Floats:
        raise _only_percentiles()

    def jackknife(self, part: int, by_unit: bool = False) -> Deletions:
        raise _only_percentiles()


def _only_percentiles() -> InputError:
    return InputError(
        "That would repeat the whole validation many times. Its limits can be read only from its "
        "own replicates, as by " + keyword("method", "percentile") + "."
    )


def plus_632(apparent: float, out_of_bag: float, uninformed: float) -> float:
    """Efron and Tibshirani (1997), equation 32. It holds whether high or low scores are better."""
    room = uninformed - apparent
    overfitting = min(max((out_of_bag - apparent) / room, 0.0), 1.0) if room else 0.0
    further = (1 - _IN_BAG) * _IN_BAG * overfitting / (1 - (1 - _IN_BAG) * overfitting)
    return apparent + _IN_BAG * (out_of_bag - apparent) + further * overfitting * room


def _spread(own: Floats, optimisms: Floats, out_of_bag: Floats) -> Floats:
    """The out-of-bag scores about their mean, less what comes from scoring only some of the rows.

    Scoring the share 1 / e of them multiplies a stable model's variance by e - 1, and the
    optimisms have that variance once. What the model's own instability adds is kept.

    A sample that lacks a skewed score's rare large errors also understates its variance, so the
    long side is stretched by the skewness of the scores on the resamples' `own` rows.
    """
    variance, excess = np.nanvar(out_of_bag), (math.e - 2) * np.nanvar(optimisms)
    share = max(1 - excess / variance, 1 / (math.e - 1)) if variance else 1.0
    spread = math.sqrt(share) * (out_of_bag - np.nanmean(out_of_bag))
    if not variance or np.nanstd(own) <= 1e-9 * math.sqrt(variance):
        return np.asarray(spread)
    skewness = np.nanmean((own - np.nanmean(own)) ** 3) / np.nanstd(own) ** 3
    rate = np.clip(skewness, -1.0, 1.0) / 2 / math.sqrt(share * variance)
    return np.asarray(np.where(rate * spread > 0, spread * (1 + rate * spread / 2), spread))


@dataclass(eq=False, kw_only=True)
class _Validated(Analysis):
    notes: Sequence[Finding]
    unbounded: Sequence[bool]
    """The terms that get no limits."""
    extremes: tuple[float, float]
    """Of all the scores. They stand in for the score's range."""

    def question(self, method: str, confidence: Confidence, simultaneous: bool) -> Question:
        asked = super().question(method.replace("auto", "expanded"), confidence, simultaneous)
        pairs = zip(asked.methods, self.unbounded, strict=True)
        return replace(asked, methods=tuple("none" if lacks else name for name, lacks in pairs))

    def answer(self, method: str, confidence: Confidence, simultaneous: bool) -> Answer:
        question = self.question(method, confidence, simultaneous)
        limits = self.limits(question)
        is_score = np.isfinite(limits) & (np.array(TERMS) != "optimism")
        limits = np.where(is_score, limits.clip(*self.extremes), limits)
        return Answer(self, question, limits, tuple(self.notes))


def validation(adapter: OfSklearn, scorer: Any, options: Options) -> Validation:
    sample, model = adapter.rows.sample, adapter.completed(fitted_to_all(adapter)[0], False)
    scoring = _Scoring(scorer, adapter, model)
    estimator, tail = _Scores(scoring), options.confidence.tail
    count = options.n_resamples or max(options.usual_resamples or 0, resamples_for(tail, 10))
    require_resamples(count, tail, options.confidence.level)
    expect(count, options.progress)
    run = Run(
        [Ordinary().bind(sample)],
        [estimator],
        options.seed,
        count,
        0,
        options.workers,
        options.progress,
    )
    scores = run.over_resamples(estimator.of_refits, [estimator])
    scores, converged = np.where(np.isfinite(scores[:3]), scores[:3], np.nan), scores[3]
    own, whole, rest = scores
    if np.isnan(scores).any(axis=0).mean() > 0.5:
        raise InputError(
            "Most resamples cannot be fitted or scored, as when a class has very few rows. "
            "Collect more rows, or merge rare classes."
        )
    apparent, optimism, out_of_bag = scoring.apparent, np.nanmean(own - whole), np.nanmean(rest)
    blend = plus_632(apparent, out_of_bag, scoring.without_information(model))
    estimator.estimate = np.array([apparent, optimism, apparent - optimism, out_of_bag, blend])
    spread = _spread(own, own - whole, rest)
    lines = estimator.estimate[:, None] + [own - np.nanmean(own), -spread, spread, spread, spread]
    collector = Collector(run, estimator, Ordinary())
    collector.degrees = np.full(len(TERMS), (sample.design.stratum_counts - 1.0).sum())
    collector.receive(run, lines[None])
    memorises = abs(apparent - optimism - blend) > np.nanstd(spread) + 1e-12
    is_constant = [evidence.tails.is_constant for evidence in collector.evidence]
    analysis = _Validated.of(
        [collector],
        options,
        notes=[*_notes(scores, converged, memorises, any(is_constant[3:]))],
        unbounded=np.array([0, memorises, memorises, 0, 0], bool) | is_constant,
        extremes=(min(np.nanmin(scores), apparent), max(np.nanmax(scores), apparent)),
    )
    return Validation.about(analysis, adapter.description, scoring.name)


def _notes(
    scores: Floats, converged: Floats, memorises: bool, is_constant: bool
) -> Iterator[Finding]:
    total = converged.size
    yield Finding(
        "validation-limits",
        "The limits of the corrected, out-of-bag and .632+ scores are approximate, and are for new "
        "rows from the same population. Those of the apparent score are as optimistic as it is.",
        "None allows for another place or time, or for choices made outside the pipeline.",
    )
    if memorises:
        yield Finding(
            "memorises",
            "The model follows its own rows so closely that the optimism is understated, so the "
            "corrected score is still too good and has no limits.",
            "Report the .632+ or out-of-bag score.",
            serious=True,
        )
    if is_constant:
        yield Finding(
            "constant",
            "Every resample gave the same out-of-bag score, so they cannot show its error.",
            "Collect more rows, or use a score that reads probabilities, such as 'neg_log_loss'.",
            serious=True,
        )
    if failed := int(np.isnan(scores).any(axis=0).sum()):
        yield Finding(
            "failed-replicates",
            f"{failed:,} of {total:,} resamples could not be fitted or scored. The estimates leave "
            "them out, and each limit assumes that they lie past it.",
            "A rare class does that, if a resample lacks it or leaves none of its rows out.",
            serious=failed >= 0.005 * total,
        )
    if stopped := int(total - converged.sum()):
        yield Finding(
            "not-converged",
            f"{stopped:,} of {total:,} fits stopped before they converged, and were scored as "
            "they stood.",
            "Allow the model more iterations, or rescale its columns.",
        )
