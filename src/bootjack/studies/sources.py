"""Known populations: a SciPy distribution, a sampling function, or a data set."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import InputError
from bootjack.core.random.words import Stream
from bootjack.core.resamples import AsRows, Cost, Demand, Resamples
from bootjack.core.sample import Sample
from bootjack.engine.resampling import as_passed
from bootjack.engine.run import value_on
from bootjack.inputs.samples import gather, sample_of
from bootjack.inputs.tables import Reader, Table
from bootjack.schemes.families.external import (
    Distributions,
    draw_rows,
    is_distribution,
    keep_frozen,
)
from bootjack.schemes.ordinary import Rows
from bootjack.schemes.scheme import Population
from bootjack.schemes.simulated import Simulated
from bootjack.statistics.statistic import Statistic

_LARGE = 1 << 20


class KnownPopulation(ABC):
    """Sample k of size n depends on nothing but k, n and the seed."""

    is_thread_safe = True
    _nan_policy = "raise"

    def __init__(self, seed: int, paired: bool | None, reader: Reader) -> None:
        self._stream, self._paired, self._reader = Stream.of(seed).child("samples"), paired, reader

    @abstractmethod
    def data(self, k: int, n: int) -> Any:
        """In the form that a user would pass to `bootstrap`."""

    def samples(self, k: int, n: int) -> list[Sample]:
        return gather(self.data(k, n), None, self._paired, self._nan_policy, self._reader)

    @abstractmethod
    def population(self, n: int) -> Population | None:
        """What draws many samples at once, if anything can."""

    def values(self, statistics: Sequence[Statistic], n: int) -> Floats:
        """Each term's value in the population, as well as a million rows can show it."""
        population = self.population(n)
        if population is None:
            large = self.samples(-1, _LARGE)
            if len(large) > 1 or large[0].n != _LARGE:
                return np.concatenate([e.estimate for s in statistics for e in s.bind(large)])
            population = _FreshRows(large[0], n)  # so that a sum is that of n rows
        values = []
        for estimator in (e for s in statistics for e in s.bind([population.sample])):
            ideal = population.ideal(
                min(_LARGE, max(estimator.cost.most_rows, 65536 * estimator.cost.runs_user_code))
            )
            assert ideal is not None
            values.append(value_on(estimator, [ideal]))
        return np.concatenate(values)

    def _generator(self, k: int, n: int) -> np.random.Generator:
        return self._stream.child(n).child(k).generator()


def source_of(
    population: Any, seed: int, columns: Any, paired: bool | None, nan_policy: str, reader: Reader
) -> KnownPopulation:
    if is_distribution(population):
        if getattr(population, "numargs", 0) and hasattr(population, "freeze"):
            raise InputError(
                f"The population needs its parameters: {population.name}({population.shapes})."
            )
        return _FromDistribution(population, seed, reader)
    if callable(population):
        return _FromFunction(population, seed, paired, nan_policy, reader)
    samples = gather(population, columns, paired, nan_policy, reader)
    return _FromData(samples, seed, paired, reader)


class _FromDistribution(KnownPopulation):
    def __init__(self, distribution: Any, seed: int, reader: Reader) -> None:
        super().__init__(seed, None, reader)
        self._distribution = distribution

    def data(self, k: int, n: int) -> Any:
        rows = draw_rows(self._distribution, n, self._generator(k, n))
        return rows[:, 0] if rows.shape[1] == 1 else rows

    def population(self, n: int) -> Population:
        model, fitted = (
            partial(keep_frozen, self._distribution),
            Distributions([self._distribution], 1024),
        )
        population = Simulated(self.samples(-1, n)[0], n, model, fitted, "the population")
        population.cost = Cost(20.0)  # SciPy's draws
        return population


class _FromFunction(KnownPopulation):
    is_thread_safe = False

    def __init__(
        self,
        draw: Callable[..., Any],
        seed: int,
        paired: bool | None,
        nan_policy: str,
        reader: Reader,
    ) -> None:
        super().__init__(seed, paired, reader)
        try:
            signature = inspect.signature(draw)
            signature.bind(1, 2)
        except (TypeError, ValueError):
            raise InputError(
                "A population that is a function must take (n, rng), and return n rows drawn with "
                "that NumPy generator."
            ) from None
        self._draw, self._nan_policy = draw, nan_policy
        self._rng_first = next(iter(signature.parameters)) in ("rng", "generator", "random_state")

    def data(self, k: int, n: int) -> Any:
        generator = self._generator(k, n)
        return self._draw(generator, n) if self._rng_first else self._draw(n, generator)

    def population(self, n: int) -> None:
        return None


class _FromData(KnownPopulation):
    def __init__(self, whole: list[Sample], seed: int, paired: bool | None, reader: Reader) -> None:
        super().__init__(seed, paired, reader)
        self._whole = whole

    def _drawn(self, k: int, n: int) -> list[Resamples]:
        stream, demand = self._stream.child(n).child(k), Demand(rows=True)
        return [Rows(s, n).draw(stream.child(j), 0, 1, demand) for j, s in enumerate(self._whole)]

    def data(self, k: int, n: int) -> Any:
        return as_passed(self._drawn(k, n))[0]

    def samples(self, k: int, n: int) -> list[Sample]:
        parts = self._drawn(k, n)
        return [
            sample_of(Table("The sample", list(s.arguments), {}, s.row_name), rows, 0, self._reader)
            for s, part in zip(self._whole, parts, strict=True)
            for rows, _ in cast(AsRows, part).rows()
        ]

    def population(self, n: int) -> Population | None:
        return _FreshRows(self._whole[0], n) if len(self._whole) == 1 else None


class _FreshRows(Rows):
    """Samples of n rows in their own right, not resamples that stand for the whole data set."""

    def draw(self, stream: Stream, start: int, stop: int, demand: Demand) -> Any:
        return self._on_their_own(super().draw(stream, start, stop, demand))

    def ideal(self, rows: int) -> Any:
        return self._on_their_own(super().ideal(rows))

    def _on_their_own(self, resamples: Any) -> Any:
        resamples.stands_for = self.size
        return resamples
