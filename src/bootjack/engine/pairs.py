"""Contrasts of groups, each of which is bound, resampled and jackknifed once for all its pairs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.sample import Sample
from bootjack.engine.analysis import Analysis
from bootjack.engine.collector import Collector
from bootjack.engine.options import Options
from bootjack.engine.plan import analyse, analyse_bound, populations_of, resolve_scheme
from bootjack.engine.run import Checked, Run
from bootjack.engine.shared_clusters import joined
from bootjack.schemes.ordinary import Ordinary
from bootjack.schemes.scheme import Scheme
from bootjack.statistics.contrasts import Contrast, ContrastEstimator, are_alike
from bootjack.statistics.statistic import Deletions, Statistic


@dataclass(eq=False)
class _Arm:
    collectors: Sequence[Collector]
    blocks: Sequence[Floats] = ()
    """The replicates so far, as `Run.replicates` gives them."""
    is_shared: bool = True

    @property
    def run(self) -> Run:
        return self.collectors[0].run

    def checked(self, run: Run, with_errors: Sequence[bool]) -> Checked:
        """For a pair's run."""
        count, held = run.n_resamples, self.blocks
        have = held[0].shape[-1] if held else 0
        # The first of a balanced set, for one, are not balanced.
        fits = have == count or (have > count and isinstance(self.collectors[0].scheme, Ordinary))
        if fits and all(len(own) > wanted for own, wanted in zip(held, with_errors, strict=True)):
            return [own[: 1 + w, :, :count] for own, w in zip(held, with_errors, strict=True)], []
        alone = replace(self.run, n_resamples=count, workers=run.workers, progress=run.progress)
        blocks, wrong = alone.checked(with_errors)
        if self.is_shared and not wrong:
            self.blocks = blocks
        return blocks, wrong


class _Pair(ContrastEstimator):
    def __init__(self, kind: str, a: Collector, b: Collector) -> None:
        samples = [own.population.sample for own in (a, b)]
        super().__init__(kind, False, samples, a.estimator, b.estimator)
        self._collectors, self._is_linear = (a, b), kind == "difference"

    def jackknife(self, part: int, by_unit: bool = False) -> Deletions:
        deletions, arm = super().jackknife(part, by_unit), self._collectors[part]
        known = partial(self._summaries, part, lambda: arm.summaries[0])
        return replace(deletions, known=known) if self._is_linear else deletions

    def from_arms(self, a: Floats, b: Floats) -> Floats:
        errors = [self._error(a[0], b[0], a[1], b[1])] if len(a) > 1 else []
        return np.array([self._join(a[0], b[0]), *errors])


class Pairs:
    """`streams` are those of each pair, and `groups` is the analysis of the groups alone."""

    def __init__(self, streams: Iterable[Sequence[str]], groups: Analysis) -> None:
        self._uses = Counter(name for pair in streams for name in pair)
        runs = defaultdict(list)
        for own in groups.collectors:
            # What holds the place of a failed group has borrowed another group's run.
            if own.estimator in own.run.estimators and own.run.streams[0] in self._uses:
                runs[own.run.streams[0]].append(own)
        self._arms = {name: _Arm(own, [c.block for c in own]) for name, own in runs.items()}

    def analyse(
        self,
        samples: Sequence[Sample],
        statistics: Sequence[Statistic],
        scheme: Scheme | None,
        options: Options,
    ) -> Analysis:
        """As the plan's own, which it leaves any contrast that reads both arms together."""
        scheme, contrasts = resolve_scheme(scheme), [s for s in statistics if type(s) is Contrast]
        if not contrasts or scheme.takes_one_sample or len(samples := joined(samples, scheme)) < 2:
            return analyse(samples, statistics, scheme, options)
        each = zip(samples, options.streams, strict=True)
        a, b = (self._arm(sample, name, contrasts, scheme, options) for sample, name in each)
        if not are_alike(a.run.estimators, b.run.estimators):
            return analyse(samples, statistics, scheme, options)
        pairs = list(map(partial(_Pair, contrasts[0].kind), a.collectors, b.collectors))
        populations = [*a.run.populations, *b.run.populations]

        def checked(run: Run, with_errors: Sequence[bool]) -> Checked:
            if run.populations[0] is populations[0]:  # or it was tuned to this pair
                (first, x), (second, y) = a.checked(run, with_errors), b.checked(run, with_errors)
                if not (x or y):
                    return list(map(_Pair.from_arms, pairs, first, second)), []
            return run.checked(with_errors)

        return analyse_bound(populations, pairs, scheme, options, options.streams, True, checked)

    def _arm(
        self, sample: Sample, name: str, contrasts: list[Contrast], scheme: Scheme, options: Options
    ) -> _Arm:
        if name in self._arms:
            return self._arms[name]
        (population,) = populations_of([sample], contrasts, scheme)
        estimators = [e for own in contrasts for e in own.statistic.bind([population.sample])]
        run = Run([population], estimators, options.seed, 0, 0, options.workers, False, [name])
        arm = _Arm([Collector(run, e, scheme) for e in estimators], (), self._uses[name] > 1)
        return self._arms.setdefault(name, arm)
