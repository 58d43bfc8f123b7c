"""A result with what only a model has: its own standard errors, and functions of its parameters."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from bootjack.core.errors import Finding, InputError
from bootjack.core.messages import in_words, number
from bootjack.engine.options import Options
from bootjack.inference.evidence import Evidence
from bootjack.inference.findings import about_width, quoted
from bootjack.inference.limits import t_beyond
from bootjack.inference.methods import MethodName
from bootjack.inference.model_terms import SINGLE_UNIT
from bootjack.inference.replicates import Side
from bootjack.inference.terms import Textbook
from bootjack.models.derived import derive
from bootjack.models.effects import Effects, label
from bootjack.models.model import Quantities, Refitter, needs_rows
from bootjack.models.plan import CAUSES, FittedEstimator, Setup, run
from bootjack.models.standardised import Predictive
from bootjack.results.choices import EffectName
from bootjack.results.interval import PerTerm, per_term
from bootjack.results.presented import known
from bootjack.results.record import DERIVED, for_a_paper
from bootjack.results.result import Result
from bootjack.schemes.scheme import Scheme

if TYPE_CHECKING:
    import pandas as pd

_RATIOS = {
    "binomial": "odds ratio",
    "poisson": "rate ratio",
    "negative_binomial": "rate ratio",
    "gamma": "ratio of means",
    "cox": "hazard ratio",
}
"""By the name of the model."""
_EFFECTS = {
    "difference": "marginal effect",
    "ratio": "effect as a ratio",
    "odds_ratio": "effect as an odds ratio",
    "mean": "prediction",
}


@dataclass(frozen=True, eq=False, repr=False)
class ModelResult(Result):
    """The result of `fit`, and of `derive`. Its tables add the model's own standard errors."""

    _fitted: Setup | None = None
    _is_derived: bool = False
    """Whether its terms are worked out from coefficients, as effects and ratios are."""

    _kind = "model"

    @property
    def _setup(self) -> Setup:
        return known(self._fitted)

    @classmethod
    def bootstrap(
        cls, model: Refitter, quantities: Quantities, scheme: Scheme | None, options: Options
    ) -> Self:
        setup, analysis = run(model, quantities, scheme, options)
        result = cls.of(analysis, _fitted=setup)
        findings = (*setup.notes, *result.findings, *result._beside_the_model())
        return result._with(findings=findings)._warned()

    def _completed(self) -> Self:
        """Of a term that rests on a single unit, the replicates' spread means nothing."""
        estimator, columns = self._estimator, dict(self._summary.columns)
        for name in ("standard_error", "bias"):
            pairs = zip(columns[name], estimator.terms, strict=True)
            columns[name] = [value if term.degrees else math.nan for value, term in pairs]
        columns["model_standard_error"] = estimator.model_standard_error().tolist()
        return self._with(
            columns=columns,
            nulls=tuple(self._nulls(None).tolist()),
            model=DERIVED * bool(estimator.quantities.exact) + self._setup.model.description,
            findings=tuple(map(self._reworded, self._with_single_units())),
        )

    def _reworded(self, finding: Finding) -> Finding:
        """Failed refits have their own causes, and "auto" has allowed for them."""
        if finding.code != "failed-replicates":
            return finding
        is_serious = finding.serious and self._analysis.options.method != "auto"
        return replace(finding, remedy=self._setup.model.why_refits_fail, serious=is_serious)

    def _with_single_units(self) -> tuple[Finding, ...]:
        """Said under every method. Under "auto" the replicates' other symptoms would bury it."""
        pairs = zip(self.terms, self._estimator.terms, strict=True)
        lone = [name for name, term in pairs if not term.degrees]
        buried = set(lone) if self._analysis.options.method == "auto" else set()
        others = (finding for finding in self.findings if finding.term not in buried)
        return (*others, *(replace(SINGLE_UNIT, term=name) for name in lone))

    @property
    def _estimator(self) -> FittedEstimator:
        (estimator,) = self._analysis.run.estimators
        assert isinstance(estimator, FittedEstimator)
        return estimator

    @property
    def model_standard_error(self) -> PerTerm:
        """What the model says itself, if its distribution is right and its rows independent."""
        return per_term(self._summary.columns["model_standard_error"])

    def failures(self) -> "pd.DataFrame":
        """For each term, the resamples that gave it no estimate, by cause.

        A level that was not drawn counts as lost rank.
        """
        import pandas as pd

        run, estimator = self._analysis.run, self._estimator
        counts = np.zeros((len(CAUSES), len(self.terms)))
        failing = np.flatnonzero(np.isnan(self._lines).any(axis=0)).tolist()
        if not estimator.cost.is_batched:  # each fit is slow, so only the failures are repeated
            counts = sum((estimator.failures(*run.draw(k, k + 1))[..., 0] for k in failing), counts)
        elif failing:
            failed = run.over_resamples(estimator.failures, [estimator])
            counts = failed.sum(axis=2)
        return pd.DataFrame(counts.T.astype(int), pd.Index(self.terms, name="term"), list(CAUSES))

    def derive(
        self,
        function: Callable[..., Any],
        null: float | Sequence[float] | None = None,
        *,
        method: MethodName | None = None,
        level: float | None = None,
    ) -> "ModelResult":
        """The bootstrap of a function of the coefficients, from the same resamples.

        The function gets an array that can also be indexed by name, and returns a number, an array
        or a mapping of named numbers. The interval of ``exp(b)`` is the exponential of b's. An
        elementwise function, such as ``np.exp``, keeps the coefficients' names.

        `null` is the value to test against. Without it, only a sum of multiples of coefficients
        and its exponential get a p-value, against 0 and 1.

        Examples
        --------
        >>> import numpy as np, bootjack as bj
        >>> data = {"y": [2, 3, 1, 4, 2, 6, 5, 9, 4, 6], "x": [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]}
        >>> result = bj.regress("y ~ x", data, family="poisson", rng=1)
        >>> print(f"{result.derive(lambda b: np.exp(b['x'])).estimate:.2f}")
        2.50
        """
        if self._answer is None:
            return cast(ModelResult, super().derive(function, null, method=method, level=level))
        estimator = self._estimator
        fit, errors = estimator.model.full.parameters, estimator.model_standard_error()
        quantities = derive(function, null, estimator.quantities, fit, errors)
        derived = self._again(quantities, method, level, None)
        if (subject := self._summary.subject) and not estimator.quantities.exact:
            subject += " The estimates are functions of those."
        return derived._with(subject=subject)._warned()

    def exponentiate(self) -> "ModelResult":
        """Odds ratios or rate ratios: the exponential of each coefficient, and of its limits.

        The p-values stay as they are, and the forest plot gets a logarithmic axis.

        Examples
        --------
        >>> import bootjack as bj
        >>> data = {"y": [2, 3, 1, 4, 2, 6, 5, 9, 4, 6], "x": [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]}
        >>> ratios = bj.regress("y ~ x", data, family="poisson", rng=1).exponentiate()
        >>> ratios.estimate.round(2).tolist()
        [2.4, 2.5]
        """
        if self._is_derived:
            raise InputError("These estimates are not coefficients. Exponentiate the model's own.")
        name = _RATIOS.get(self._setup.model.name, "exponentiated coefficient")
        own = self._estimator.quantities
        terms = tuple(
            replace(t, bounds=tuple(np.exp(t.bounds).tolist()), scale="log", null=math.exp(t.null))
            for t in own.terms
        )
        ratios = self._again(
            replace(own, terms=terms, links=tuple(t.scale for t in terms)), None, None, None
        )
        return self._restated(
            ratios, name, f"Each estimate is the exponential of a coefficient ({name})."
        )

    def effect(
        self,
        covariate: Any,
        contrast: EffectName = "difference",
        *,
        values: Sequence[Any] | None = None,
        at: Mapping[Any, Any] | None = None,
        method: MethodName | None = None,
        level: float | None = None,
    ) -> "ModelResult":
        """The average marginal effect of a covariate, in the units of the response.

        The covariate is changed in every row, wherever it appears in the formula, and the model's
        predictions are averaged. Each resample averages over its own rows.

        Parameters
        ----------
        covariate : name or list of names
            Each level of a factor, or of a column with two values, is compared with the first. A
            number gets its average slope, which is the effect of one more unit.
        contrast : {"difference", "ratio", "odds_ratio", "mean"}
            How two averages are compared. "mean" gives the averages themselves.
        values : sequence, optional
            The numbers or levels to set the covariate to. Each is compared with the first.
        at : mapping, optional
            Values at which other covariates are held in every row, such as ``{"age": 30}``.
        method, level : optional
            By default those of this result.

        Examples
        --------
        >>> import bootjack as bj
        >>> data = {"y": [2, 3, 1, 4, 2, 6, 5, 9, 4, 6], "x": [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]}
        >>> effect = bj.regress("y ~ x", data, family="poisson", rng=1).effect("x")
        >>> effect.terms, round(effect.estimate, 2)
        (('x: 1 vs 0',), 3.6)
        """
        setup, model = self._setup, self._setup.model
        if not model.sample.holds_rows:
            needs_rows()
        if not isinstance(model, Predictive):
            raise InputError(
                "An effect needs a model that predicts from covariates, such as a regression. Use "
                "`derive` for a function of these estimates."
            )
        effects = Effects.of(model, covariate, contrast, values, at or {})
        scheme = setup.scheme if method == "inverted" else setup.for_averages or setup.scheme
        if quantities := effects.as_contrasts(keeps_rows := scheme.keeps_covariates):
            result = self._again(quantities, method, level, None)
        else:
            setup = Setup(effects, scheme)
            analysis = setup.analyse(effects.quantities(), self._options(method, level, None))
            result = ModelResult.of(analysis, _fitted=setup, _is_derived=True)
        name = "average " + _EFFECTS[contrast]
        held = in_words(f"{key} = {label(value)}" for key, value in at.items()) if at else ""
        held = held and f" at {held}"
        rows = "the rows of the sample, held fixed" if keeps_rows else "the rows of each resample"
        return self._restated(
            result,
            name + held,
            f"Its predictions{held} were averaged over {rows} (marginal standardisation), to give "
            f"the {name}.",
        )

    def _restated(self, result: "ModelResult", name: str, how: str) -> "ModelResult":
        """A result of the same model, with a name for its terms and a sentence about them."""
        model = self._setup.model.description
        files = self._analysis.file_notes
        result = result._with(
            model=f"{name}, from the {model}",
            statistic=name,
            subject=f"The model was fitted by {for_a_paper(model)}. {how}",
            findings=(*self._setup.notes, *result.findings),
        )._warned()
        return result._with_notes(files) if files else result

    def _again(
        self, quantities: Quantities, method: str | None, level: float | None, joint: bool | None
    ) -> "ModelResult":
        options = self._options(method, level, joint)
        analysis = self._setup.reanalyse(quantities, options, self._analysis)
        return ModelResult.of(analysis, _fitted=self._setup, _is_derived=True)

    def _beside_the_model(self) -> Iterator[Finding]:
        """Where the model's own standard error or interval would tell another story."""
        analysis, estimator = self._analysis, self._estimator
        tail, sides = self._question.tail(analysis.evidence), self._question.confidence.sides
        critical = t_beyond(tail, estimator.model.traits.residual_degrees)
        population = analysis.run.populations[0]
        is_crowded = population.repeats_rows and population.sample.n < 5 * len(estimator.terms)
        for row, evidence, term in zip(
            self._summary.rows, analysis.evidence, estimator.terms, strict=True
        ):
            error, found = row["model_standard_error"], []
            if not all(size > 0 for size in (term.degrees, error, evidence.standard_error)):
                continue
            limit, ratio = partial(_wald, critical * error), evidence.standard_error / error
            chance = math.sqrt(1.0 / term.degrees + 2.0 / self.n_resamples)
            if abs(math.log(ratio)) > math.log(1.3) + chance:
                limits = quoted(evidence, {side: limit(evidence, tail, side) for side in sides})
                found = [_disagreement(ratio, limits, is_crowded and ratio > 1)]
            elif analysis.options.method == "auto":
                own = Textbook("the model's own interval", limit, "the model's assumptions hold")
                asked = {side: row["high" if side > 0 else "low"] for side in sides}
                found = list(about_width(evidence, row["method"], own, tail, asked))
            yield from (replace(finding, term=row["term"]) for finding in found)

    def _usual_plot(self, terms: int) -> str:
        return "forest" if self._is_derived and terms > 1 else super()._usual_plot(terms)

    def _draw(self, kind: str, chosen: Sequence[int] | None, ax: Any, **options: Any) -> Any:
        if kind == "forest" and chosen is None:  # an intercept's size would squash the others
            chosen = [k for k, term in enumerate(self.terms) if term != "Intercept"] or None
        return super()._draw(kind, chosen, ax, **options)


def _wald(margin: float, evidence: Evidence, tail: float, side: Side) -> float:
    return evidence.stepped(side * margin)


def _disagreement(ratio: float, limits: str, is_overstated: bool) -> Finding:
    remedy = (
        "Prefer the bootstrap's. The model's own is right only if the rows are independent, and "
        "scatter just as the model assumes."
        if ratio > 1
        else "Report the interval in the table. The model's own error is right only if its "
        "assumptions hold, and the bootstrap's is too small where few rows or events decide a term."
    )
    return Finding(
        "model-standard-errors",
        "The bootstrap's standard error is "
        + number(ratio, ".2g")
        + " times the model's own, which would give "
        + limits
        + ".",
        "With so few rows for each term, drawing rows overstates errors. Use fewer terms, or a "
        "scheme that keeps every row."
        if is_overstated
        else remedy,
    )
