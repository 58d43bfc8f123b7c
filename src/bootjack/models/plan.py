"""A model as a statistic: its estimator, its default scheme, and its analysis under any scheme."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import Finding, InputError
from bootjack.core.messages import keyword
from bootjack.core.resamples import Resamples
from bootjack.core.sample import Sample
from bootjack.engine.analysis import Analysis
from bootjack.engine.options import Options
from bootjack.engine.plan import analyse, require_room, resolve_scheme
from bootjack.inference.model_terms import ModelTerm, fallbacks, own_limits
from bootjack.inference.rules import Case, Outcome, Rule
from bootjack.models.crossed import two_way_errors
from bootjack.models.model import Fits, Quantities, Refitter, RestrictedTests, touches
from bootjack.schemes import Bayesian, Ordinary, Wild
from bootjack.schemes.responses import Multiplied
from bootjack.schemes.scheme import Population, Scheme
from bootjack.schemes.two_way import TwoWay
from bootjack.statistics.statistic import Deletions, ErrorFormula, Estimator, ImposesNull, Statistic


@dataclass(frozen=True, eq=False)
class ModelStatistic(Statistic):
    model: Refitter
    quantities: Quantities
    imposes_null: bool = False

    reads_columns = False

    def bind(self, samples: Sequence[Sample]) -> list[Estimator]:
        (sample,) = samples
        model = self.model if sample is self.model.sample else self.model.regrouped(sample)
        return [FittedEstimator(model, self.quantities, self.imposes_null)]


_COSTLY_TESTS = 2_000_000
"""Products that a resample's wild tests may take by default."""


class FittedEstimator(ImposesNull):
    terms: tuple[ModelTerm, ...]

    def __init__(self, model: Refitter, quantities: Quantities, imposes_null: bool) -> None:
        self.model, self.quantities, self.imposes_null = model, quantities, imposes_null
        traits, self._influence = model.traits, model.influence(quantities)
        is_users = traits.cost.runs_user_code or quantities.exact is not None
        self.demand, self.cost = traits.demand, replace(traits.cost, runs_user_code=is_users)
        self.estimate = quantities.values(model.full.parameters)[:, 0]
        degrees, self.findings = self._influence.degrees, model.findings
        self._tested = np.flatnonzero(degrees)
        is_costly = traits.has_costly_errors
        lacks_tests = imposes_null and not isinstance(model, RestrictedTests)
        if can_test := imposes_null and not lacks_tests:
            units, p = model.sample.design.n_units, model.full.parameters.shape[1]
            is_costly = self._tested.size * units * min(p, units) > _COSTLY_TESTS and p > 8
        self.terms = tuple(
            replace(
                term,
                degrees=own,
                is_costly=is_costly,
                is_biased=traits.is_biased,
                robust=traits.is_quantile,
                lacks_tests=lacks_tests,
                limits=own_limits(
                    own, traits.trusts_information, can_test and term.is_linear, lacks_tests
                ),
            )
            for term, own in zip(quantities.terms, degrees.tolist(), strict=True)
        )
        self._correction = np.sqrt(1.0 + 1.0 / np.maximum(degrees, 1.0))[:, None]
        if traits.allows_for_leverage or len(model.sample.design.edges) > 2:
            self._correction[:] = 1.0

    def prepare(self, n_resamples: int, with_errors: bool) -> None:
        self.model.prepare(n_resamples, with_errors)

    def evaluate(self, *resamples: Resamples) -> Floats:
        return self.quantities.of_fits(self.model.refit(resamples[0], False))

    def error_formula(self) -> ErrorFormula | None:
        # Runs of a series cut across its units, so only sums over the rows can follow them.
        is_cut = self.model.sample.design.is_series and not self.demand.units_only
        if is_cut or self.model.full.covariance is None:
            return None
        return ErrorFormula(self._standard_error, self._with_standard_errors)

    def _with_standard_errors(self, *resamples: Resamples) -> tuple[Floats, Floats]:
        fits = self.model.refit(resamples[0], True)
        values = self.quantities.of_fits(fits)
        return values, self._errors(values, fits)

    def _standard_error(self) -> Floats:
        if self.model.sample.design.crossed:
            return two_way_errors(self.model, self.quantities)[0]
        return self._errors(self.estimate[:, None], self.model.full)[:, 0]

    def model_standard_error(self) -> Floats:
        covariance = self.model.model_covariance()[None]
        return self.quantities.errors(self.estimate[:, None], covariance)[:, 0]

    def under_null(self, *resamples: Resamples) -> Floats:
        assert isinstance(self.model, RestrictedTests)
        assert isinstance(resamples[0], Multiplied)
        ratios, tested = np.full((5, len(self.terms), resamples[0].count), np.nan), self._tested
        with np.errstate(all="ignore"):
            ratios[:, tested] = self.model.under_null(
                self.quantities.contrasts[tested], resamples[0]
            )
        # Distances are counted in the standard error that is reported, which is a little larger.
        ratios *= self._correction ** np.array([-1, 0, 0, 1, 2])[:, None, None]
        return ratios

    def jackknife(self, part: int, by_unit: bool = False) -> Deletions:
        return self._influence.jackknife

    def failures(self, resamples: Resamples) -> Floats:
        """For each cause in `CAUSES`, term and resample, 1 if the term failed for that cause."""
        fits = self.model.refit(resamples, False)
        failed = np.zeros((len(CAUSES), len(self.terms), resamples.count))
        failed[0] = np.isnan(fits.parameters).any(axis=1)
        for k, directions in fits.lost.items():
            failed[1 + (k in fits.separated), :, k] = touches(self.quantities.contrasts, directions)
        return failed

    def _errors(self, values: Floats, fits: Fits) -> Floats:
        assert fits.covariance is not None
        with np.errstate(all="ignore"):
            return self.quantities.errors(values, fits.covariance) * self._correction


CAUSES = ("not_converged", "lost_rank", "separated")


FEW_CLUSTERS = 100
"""Up to this many, least squares is better served by the wild bootstrap."""


@dataclass(frozen=True, eq=False)
class Setup:
    """A model under a scheme. With one seed, all its analyses share their resamples."""

    model: Refitter
    scheme: Scheme
    notes: tuple[Finding, ...] = ()
    for_averages: Scheme | None = None
    """The default for an average over the covariates, where `scheme` would hold them fixed."""

    def analyse(self, quantities: Quantities, options: Options) -> Analysis:
        _ = self.model.full  # now, since it needs the room that a scheme is about to take
        statistic, scheme = (
            ModelStatistic(self.model, quantities, self.scheme.impose_null),
            self.scheme,
        )
        if self.model.sample.design.crossed:
            scheme = TwoWay(two_way_errors(self.model, quantities)[0])
        scheme = _Bound(self.model, scheme, options.confidence.tail)
        return analyse([self.model.sample], [statistic], scheme, options)

    def reanalyse(self, quantities: Quantities, options: Options, earlier: Analysis) -> Analysis:
        """Without refits, if the earlier replicates tell what they were."""
        (before,) = earlier.collectors
        old, parameters = before.estimator, None
        assert isinstance(old, FittedEstimator)
        if self.model.sample.holds_rows and not before.is_rescaled:
            parameters = old.quantities.parameters(before.replicates)
        if (
            parameters is None
            or not np.isfinite(quantities.values(old.model.full.parameters)).any()
        ):
            return self.analyse(quantities, options)
        require_room(len(parameters), len(quantities.terms))
        estimator = FittedEstimator(old.model, quantities, old.imposes_null)
        run = replace(earlier.run, estimators=[estimator])
        replicates = run.spread(
            lambda start, stop: quantities.of_fits(Fits(parameters[start:stop])),
            len(parameters),
            1024 if quantities.exact else len(parameters),
            [estimator],
        )
        collector = replace(before, run=run, estimator=estimator)
        collector.receive(run, replicates[None])
        return Analysis.of([collector], options, reads_columns=False)


@dataclass(frozen=True, eq=False)
class _Bound(Scheme):
    """A scheme as it applies to a model."""

    model: Refitter
    scheme: Scheme
    tail: float

    @property
    def fallbacks(self) -> Sequence[Rule[Outcome]]:  # type: ignore[override]
        return fallbacks(self.tail)

    @property
    def rules(self) -> Sequence[Rule[Case]]:  # type: ignore[override]
        return self.scheme.model_rules

    def bind(self, sample: Sample, size: int | None = None) -> Population:
        return self.scheme.bind_model(sample, self.model)

    def account(self, population: Population) -> str:
        return self.scheme.account(population)


def run(
    model: Refitter, quantities: Quantities, scheme: Scheme | None, options: Options
) -> tuple[Setup, Analysis]:
    if model.sample.design.crossed:
        if scheme is not None:
            raise InputError(
                "That scheme would take the cells of crossed clusters to be independent. Leave out "
                + keyword("scheme")
                + ", or give one column as "
                + keyword("cluster")
                + "."
            )
        scheme = TwoWay()
    setup = _usual(model, options) if scheme is None else Setup(model, resolve_scheme(scheme))
    analysis = setup.analyse(quantities, options)
    if scheme is None and (other := _keeping_every_row(model, analysis)):
        try:
            return other, other.analyse(quantities, options)
        except InputError:
            pass  # not valid for this method or design, so the failures stand and are reported
    return setup, analysis


def _takes_wild(model: Refitter) -> bool:
    return isinstance(model, RestrictedTests) and model.sample.design.strata_edges is None


def _usual(model: Refitter, options: Options) -> Setup:
    design = model.sample.design
    is_few = design.is_clustered and design.n_units <= FEW_CLUSTERS
    suits_wild = is_few or model.traits.prefers_wild
    if _takes_wild(model) and (
        options.method == "inverted" or (suits_wild and options.method == "auto")
    ):
        # Drawing single rows would break up the levels of absorbed effects.
        draws = options.method == "auto" and design.is_clustered
        return Setup(model, Wild(), for_averages=Ordinary() if draws else None)
    return Setup(model, Ordinary())


def _keeping_every_row(model: Refitter, analysis: Analysis) -> Setup | None:
    """Failures count against each limit, so even a fifth of a tail of them is too many."""
    if analysis.options.method == "auto" and not _takes_wild(model):
        return None  # Dirichlet weights would cost the other terms their bootstrap intervals
    failures = {
        name: float(np.isnan(evidence.replicates).mean())
        for name, evidence in zip(analysis.names, analysis.evidence, strict=True)
        if evidence.term.degrees
    }
    worst = max(failures, key=failures.__getitem__, default=None)
    if worst is None or failures[worst] < 0.2 * analysis.options.confidence.tail:
        return None
    scheme = Wild() if _takes_wild(model) else Bayesian()
    note = Finding(
        "scheme-changed",
        f"{failures[worst]:.1%} of ordinary resamples leave {worst!r} without an estimate. That "
        f"happens with a rare category, or a predictor that separates the outcomes perfectly. So "
        f"the {type(scheme).__name__} scheme is used, which keeps every row.",
        "Nothing need be done, unless you want to name another scheme.",
    )
    return Setup(model, scheme, (note,))
