"""The answer that the user holds: a plain record, beside a handle for further questions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import InputError, listing, warn
from bootjack.core.lazy import lazy
from bootjack.core.messages import keyword
from bootjack.core.sample import renumbered
from bootjack.engine.analysis import Analysis, Answer
from bootjack.engine.collector import Collector
from bootjack.engine.derived import derive
from bootjack.engine.influence import influence, jackknife_after_bootstrap
from bootjack.engine.options import Options, numbers_for
from bootjack.engine.resampling import as_passed
from bootjack.inference.methods import MethodName, method_name
from bootjack.inference.question import Confidence, Question
from bootjack.inference.replicates import covariance
from bootjack.inputs.tables import Note
from bootjack.results import summary
from bootjack.results.choices import Alternative, ContrastName
from bootjack.results.interval import Interval, PerTerm, one_method, per_resample, per_term
from bootjack.results.plots import CAPTIONS, PlotKind
from bootjack.results.presented import Drawings, Presented, known
from bootjack.results.record import Estimates, Kept
from bootjack.statistics.statistic import IndexUse

if TYPE_CHECKING:
    import pandas as pd

    from bootjack.results.comparison import Comparison
    from bootjack.results.jointly import JointTest, Ranks

_MOST_FOR_COVARIANCE = 10_000
_MOST_PANELS, _MOST_DRAWN = 9, 1000
_OURS = {
    other: ours
    for ours, others in {
        ".low and .high, or .interval()": ("confidence_interval", "conf_int", "ci"),
        ".p_value()": ("pvalue", "pvalues", "p_values"),
        ".estimate": ("params", "coef", "statistic"),
        ".standard_error": ("bse", "se", "stderr"),
        ".replicates": ("bootstrap_distribution",),
        ".table()": ("to_frame", "to_pandas", "summary"),
    }.items()
    for other in others
}
"""For names that other libraries have taught, what to write here."""


@dataclass(frozen=True, eq=False, repr=False)
class Result(Presented):
    """A finished bootstrap: immutable, picklable, and able to give any other interval or test.

    `estimate`, `standard_error`, `bias`, `low` and `high` are floats for one term, and arrays in
    the order of `terms` for several. An open limit is infinite, or the end of the term's range,
    and `findings` says why.
    """

    _summary: Estimates
    _answer: Answer | None = None
    """None if the result was loaded."""

    _kind = "estimates"

    @classmethod
    def of(cls, analysis: Analysis, **more: Any) -> Self:
        """The answer to the options' own question."""
        options = analysis.options
        answer = analysis.answer(options.method, options.confidence, options.simultaneous)
        record = summary.of(answer, cls._kind)
        return cls(record, answer, _sources=options.sources, **more)._completed()

    @classmethod
    def announced(cls, analysis: Analysis, **more: Any) -> Self:
        """With a warning for any serious finding."""
        return cls.of(analysis, **more)._warned()

    def _completed(self) -> Self:
        """With what its own kind adds to the record."""
        return self

    def _with_notes(self, notes: Sequence[Note]) -> Self:
        self._analysis.file_notes = notes
        dropped = self.n_dropped + sum(note.rows for note in notes)
        return super()._with_notes(notes)._with(n_dropped=dropped)

    @lazy
    def _record(self) -> Estimates:
        return summary.completed(self._summary, self._answer) if self._answer else self._summary

    @property
    def _analysis(self) -> Analysis:
        return known(self._answer).analysis

    @property
    def _question(self) -> Question:
        return known(self._answer).question

    def _kept(self) -> Kept:
        return summary.kept(self._answer, self._lines) if self._answer else super()._kept()

    if not TYPE_CHECKING:  # or type checkers would accept any name

        def __getattr__(self, name: str) -> Any:
            if name in _OURS:
                raise AttributeError(f"A result has no `{name}`. Use {_OURS[name]}.")
            return object.__getattribute__(self, name)

        def __getitem__(self, key: Any) -> Any:
            raise TypeError("A result has no items. Use .table().set_index('term').loc[name].")

        __iter__ = None  # which `__getitem__` would otherwise supply

    @property
    def terms(self) -> tuple[str, ...]:
        """The name of each row of the table."""
        return tuple(self._summary.columns["term"])

    @property
    def at(self) -> PerTerm:
        """Each term's coordinate on its curve, such as a time; NaN for a term that is on none."""
        return per_term(self._summary.columns.get("at", [np.nan] * len(self.terms)))

    @property
    def estimate(self) -> PerTerm:
        """The statistic's value on your data."""
        return self._column("estimate")

    @property
    def standard_error(self) -> PerTerm:
        """That of the finite replicates, or NaN for a model's term that rests on a single unit."""
        return self._column("standard_error")

    @property
    def bias(self) -> PerTerm:
        """The mean of the finite replicates, less `population_value`."""
        return self._column("bias")

    @property
    def low(self) -> PerTerm:
        """The lower limit of the confidence interval."""
        return self._column("low")

    @property
    def high(self) -> PerTerm:
        """The upper limit of the confidence interval."""
        return self._column("high")

    @property
    def methods(self) -> tuple[str, ...]:
        """The method really used for each term."""
        return tuple(self._summary.columns["method"])

    @property
    def method(self) -> str | tuple[str, ...]:
        """The method really used; one for each term if they differ."""
        return one_method(self.methods)

    @property
    def level(self) -> float:
        """The confidence level, such as 0.95."""
        return self._summary.level

    @property
    def alternative(self) -> str:
        """Whether the interval and the test have two sides, or which one."""
        return self._summary.alternative

    @property
    def monte_carlo_error(self) -> tuple[PerTerm, PerTerm]:
        """The standard deviations of `low` and `high` from one seed to another."""
        return self._own_interval().monte_carlo_error

    @property
    def population_value(self) -> PerTerm:
        """The statistic in the resampled population: the estimate, unless smoothed or fitted."""
        return per_term(known(self._summary.population_values))

    @property
    def scheme(self) -> str:
        """What was resampled, with any bandwidth, fitted parameters or size that was chosen."""
        return self._summary.scheme

    @property
    def n(self) -> int:
        """The number of rows used, in all samples together."""
        return known(self._summary.n)

    @property
    def evaluation(self) -> str:
        """How the replicates were computed: "compiled", or by a function that was "batched" or
        "called" on each resample. Of several statistics it names the slowest."""
        return known(self._summary.evaluation)

    @property
    def n_dropped(self) -> int:
        """The number of rows left out under ``nan_policy="omit"``, or of a file, such as totals."""
        return self._summary.n_dropped

    @property
    def n_resamples(self) -> int:
        """How many resamples were drawn."""
        return self._summary.n_resamples

    @property
    def replicates(self) -> Floats:
        """The statistic on each resample: shape (n_resamples,), or (n_resamples, terms)."""
        return per_resample(self._lines)

    @lazy
    def _lines(self) -> Floats:
        return self._analysis.lines() if self._answer else self._kept().values

    @property
    def covariance(self) -> Floats:
        """Between the terms, each pair over the resamples on which both are finite."""
        if len(self.terms) > _MOST_FOR_COVARIANCE:
            raise InputError(
                f"The covariance is limited to {_MOST_FOR_COVARIANCE:,} terms, and there are "
                f"{len(self.terms):,}. Compute it from the columns of `replicates` that you need."
            )
        is_unknown = np.isnan(self._summary.columns["standard_error"])
        return np.where(is_unknown | is_unknown[:, None], np.nan, covariance(self._lines))

    def interval(
        self,
        method: MethodName | None = None,
        level: float | None = None,
        alternative: Alternative | None = None,
        *,
        simultaneous: bool | None = None,
    ) -> Interval:
        """Another interval from the same resamples. What is left out stays as in this result.

        With `simultaneous`, the intervals of all terms hold together at the level.

        Examples
        --------
        >>> import bootjack as bj
        >>> result = bj.bootstrap([2.1, 3.4, 1.9, 5.6, 4.4, 3.8, 2.7, 9.5, 3.1, 4.9], rng=1)
        >>> low, high = result.interval("percentile", level=0.9)
        >>> print(f"{low:.1f} {high:.1f}")
        3.1 5.3
        """
        if method is None and self._is_own(level, alternative, simultaneous):
            return self._own_interval()
        answer = self._analysis.answer(*self._asked(method, level, alternative, simultaneous))
        record = summary.of(answer, Result._kind)
        record.warn(set(self.findings))
        return Result(record, answer)._own_interval()

    def _own_interval(self) -> Interval:
        stored = [self._summary.columns.get(name) for name in ("low_error", "high_error")]
        errors = self._answer.errors if self._answer else partial(np.array, stored)
        return Interval(
            self.low, self.high, self.methods, self.level, self.alternative, self.findings, errors
        )

    def _is_own(self, *asked: object) -> bool:
        """Whether a level, an alternative and `simultaneous` are those of this result."""
        own = self.level, self.alternative, self._summary.simultaneous
        return all(a is None or np.array_equal(a, b) for a, b in zip(asked, own, strict=True))  # type: ignore[arg-type]

    def p_value(
        self,
        null: float | Sequence[float] | None = None,
        *,
        method: MethodName | None = None,
        alternative: Alternative | None = None,
        simultaneous: bool | None = None,
        step_down: bool = False,
    ) -> PerTerm:
        """The smallest 1 - level at which the interval excludes `null`.

        Resampled limits cannot give less than 2 / (n_resamples + 1), or half that for one side.
        The default null is 0; 1 for a ratio of arms or the exponential of a coefficient; and 0.5
        for the AUC. The p-value is NaN for a term that has no interval, or whose null is neither
        known nor given. With `simultaneous`, the p-values are adjusted for testing all terms.
        `step_down` adjusts them less, and is as valid, but no interval goes with it.
        """
        is_own = null is None and method is None and self._is_own(None, alternative, simultaneous)
        if is_own and not step_down and "p_value" in self._summary.columns:
            return self._column("p_value")
        question = self._analysis.question(*self._asked(method, None, alternative, simultaneous))
        test = question.step_down if step_down else question.p_values
        nulls = self._nulls(null)
        if unknown := [self.terms[k] for k in np.flatnonzero(np.isnan(nulls))]:
            warn([f"No value to test {listing(unknown)} against is known. Give it as `null`."])
        return per_term(test(nulls, self._analysis.evidence))

    def p_value_error(
        self,
        null: float | Sequence[float] | None = None,
        *,
        method: MethodName | None = None,
        alternative: Alternative | None = None,
        simultaneous: bool | None = None,
    ) -> PerTerm:
        """The standard deviation of `p_value` from one seed to another."""
        question = self._analysis.question(*self._asked(method, None, alternative, simultaneous))
        return per_term(question.p_value_errors(self._nulls(null), self._analysis.evidence))

    def derive(
        self,
        function: Callable[..., Any],
        null: float | Sequence[float] | None = None,
        *,
        method: MethodName | None = None,
        level: float | None = None,
    ) -> "Result":
        """The bootstrap of a function of the terms, from the same resamples.

        The function gets an array of the terms: a whole number is a position in it, and text is a
        term's name. It returns a number, an array or a mapping of named numbers. An elementwise
        function, such as ``np.exp``, keeps the names of several terms.

        `null` is the value to test against. Without it there is a p-value only where the value for
        no effect is plain, as it is for a difference or a ratio of terms.

        Examples
        --------
        >>> import bootjack as bj
        >>> x = [2.1, 3.4, 1.9, 5.6, 4.4, 3.8, 2.7, 9.5, 3.1, 4.9]
        >>> result = bj.bootstrap(x, ["mean", "sd"], rng=1)
        >>> print(f"{result.derive(lambda t: t['sd'] / t['mean']).estimate:.2f}")
        0.54
        """
        if self._answer is None:
            record = summary.derived(self._summary, function, null, method, level)
            return Result(record, _sources=self._sources)._warned()
        derived = Result.of(
            derive(self._answer, function, null, self._options(method, level, None))
        )
        nulls = derived._nulls(None)
        tested = () if np.isnan(nulls).all() else tuple(nulls.tolist())
        return derived._with(nulls=tested, n_dropped=self.n_dropped)._warned()

    def pairwise(
        self, contrast: ContrastName = "difference", *, terms: Any = None, simultaneous: bool = True
    ) -> "Comparison":
        """Each term against each later one, such as several models scored on one test set.

        The intervals hold together, and allow for the rows that the terms share. `contrast` is
        "difference", "ratio" or "lift", and `terms` chooses some terms, as in `test`.
        """
        from bootjack.results.comparison import all_pairs

        return all_pairs(self, contrast, terms, simultaneous)

    def ranks(self, terms: Any = None, *, better: Any = None) -> "Ranks":
        """Each term's rank, an interval for it, and its share of the resamples as the best.

        `better` is "higher" or "lower". By default it is "lower" only for a built-in loss, such as
        "rmse". `terms` chooses some terms, as in `test`. The intervals hold together. Terms that
        are truly equal have all the ranks that they share.
        """
        from bootjack.results.comparison import ranks_of_terms

        return ranks_of_terms(self, terms, better)

    def test(self, terms: Any = None, null: Any = None) -> "JointTest":
        """One p-value for the hypothesis that several terms all take their null values.

        Parameters
        ----------
        terms : name, position, or list of them, optional
            The name of a factor, an interaction, a metric or a group stands for all of its terms.
            By default all terms but an intercept.
        null : number, one for each term, or "equal", optional
            By default each term's value for no effect, as in `p_value`. "equal" tests whether the
            terms are equal to each other.
        """
        from bootjack.results.jointly import tested

        return tested(self, terms, null, [range(len(self.terms))])

    def influence(self) -> Floats:
        """Each row's jackknife influence: for the mean, its distance from the mean.

        The shape is (n,) or (n, terms). Independent samples follow each other.
        """
        values = influence(self._own_collectors())
        return values[0] if len(values) == 1 else values.T

    def jackknife_after_bootstrap(self) -> "pd.DataFrame":
        """For each row and term, what the resamples that lack the row say.

        The columns are the row's influence, the number of such resamples, and their mean,
        standard error and percentile limits.
        """
        import pandas as pd

        tail = self._question.confidence.tail
        return pd.DataFrame(jackknife_after_bootstrap(self._own_collectors(), self.terms, tail))

    def resample(self, k: int) -> Any:
        """The data that gave ``replicates[k]``, in the form in which the data were passed."""
        k = range(self.n_resamples)[k]
        run = self._own_collectors()[0].run
        resample = as_passed(run.draw(k, k + 1))[0]
        if run.index_use is IndexUse.RENUMBERED:
            renumbered(resample if isinstance(resample, tuple) else [resample])
        return resample

    def plot(
        self, ax: Any = None, *, kind: PlotKind | None = None, term: Any = None, **options: Any
    ) -> Any:
        """Draw the result, and return the Matplotlib Axes, or an array if there are several.

        Parameters
        ----------
        ax : Axes or array of them, optional
            A single one is divided if the plot has several panels.
        kind : str, optional
            By default "distribution"; "forest" for groups, coefficients or many terms;
            "estimation" for `compare`; and "band" for a curve, or a regression on one covariate.
            The others are "methods", "qq", "influence", "convergence", "smoothing" and
            "bandwidths".
        term : name, position, or list of them, optional
            As in `test`. By default all terms.
        density : function or SciPy distribution, optional
            For "distribution": a theoretical density to draw on top.
        methods, bandwidths : list, optional
            For the kinds of those names: which to set side by side.
        size : int, optional
            For "smoothing": the number of values in the resample that is drawn over the sample.
        covariate : str, optional
            For "band": the column along which to draw it.
        """
        from bootjack.results.figures import kind_for

        chosen = None if term is None else self._summary.chosen(term, "term")
        return self._draw(kind_for(self, kind, chosen, options), chosen, ax, **options)

    def _draw(self, kind: str, chosen: Sequence[int] | None, ax: Any, **options: Any) -> Any:
        from bootjack.results.figures import Figures

        drawer = Figures(self, chosen or range(len(self.terms)), ax)
        return getattr(drawer, kind)(**options)

    def _usual_plot(self, terms: int) -> str:
        return "distribution" if terms <= _MOST_PANELS else "forest"

    def drawings(self) -> Drawings:
        """The figures of the HTML page: the usual one, and checks if there are few terms."""
        count = len(self.terms)
        if self._summary.curves:
            return {CAPTIONS["curve"]: self.plot}
        kinds: list[Any] = [self._usual_plot(count) if self._answer else "forest"]
        if count <= _MOST_PANELS and self._answer and not self._analysis.run.streams:
            kinds += ["distribution"] * (kinds != ["estimation"]) + ["qq", "convergence"]
        elif count <= _MOST_PANELS and self._summary.replicates:
            kinds += ["distribution", "qq"]
        return {CAPTIONS[k]: partial(self.plot, kind=k) for k in kinds if count <= _MOST_DRAWN}

    def _options(self, method: str | None, level: float | None, joint: bool | None) -> Options:
        """For other terms on the same resamples."""
        name, confidence, simultaneous = self._asked(method, level, None, joint)
        return replace(
            self._analysis.options,
            method=name,
            confidence=confidence,
            simultaneous=simultaneous,
            n_resamples=self.n_resamples,
            precision=None,
        )

    def _own_collectors(self) -> Sequence[Collector]:
        if self._analysis.run.streams:
            raise InputError("Each group has rows of its own. Bootstrap the one group for this.")
        return self._analysis.collectors

    def _asked(
        self, method: str | None, level: float | None, alternative: str | None, joint: bool | None
    ) -> tuple[str, Confidence, bool]:
        if isinstance(method, int | float):
            raise InputError(
                "The first argument is the method. Use " + keyword("level", method) + "."
            )
        return (
            self._analysis.options.method if method is None else method_name(method),
            Confidence(
                self.level if level is None else level,
                self.alternative if alternative is None else alternative,
            ),
            self._question.simultaneous if joint is None else joint,
        )

    def _nulls(self, null: float | Sequence[float] | None) -> Floats:
        if null is None:
            return np.array([evidence.term.null for evidence in self._analysis.evidence])
        return np.array(numbers_for("null", null, self.terms))
