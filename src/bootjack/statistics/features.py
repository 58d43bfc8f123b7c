"""Where sums come from: products of centred variables for each unit, which are its features."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from bootjack.core.arrays import Flags, Floats, Indices, Weights
from bootjack.core.design import Design
from bootjack.core.jit import exact_kernel, kernel
from bootjack.core.lazy import lazy
from bootjack.core.resamples import AsRows, AsRuns, AsValues, AsWeights, Resamples, gather
from bootjack.statistics.statistic import Deletions

Product: TypeAlias = tuple[int, ...]
"""The variables multiplied together, in order: (0, 0, 1) is x * x * y."""

Values: TypeAlias = Callable[[Floats], Floats]
"""From sums (products, groups, deletions) to the terms (terms, deletions)."""

_PIECE_CELLS = 1 << 17
_KEPT_CELLS = 1 << 20
_WORTH_POOLING, _POOLED_CELLS = 5000, 12_000_000


def frames_of(variables: Sequence[Any], centre: float | None) -> list[tuple[float, float] | None]:
    """For each, a centre and a unit that round nothing: a central value, and a power of two.

    There are none if a value is infinite. A `centre` that is given is kept.
    """
    frames: list[tuple[float, float] | None] = []
    step = max(_PIECE_CELLS // variables[0].size, 1)
    for some in (variables[k : k + step] for k in range(0, len(variables), step)):
        values = np.asarray(some if len(some) > 1 else some[0][None], np.float64)
        centres = central(values).tolist() if centre is None else [centre] * len(some)
        frames += map(_frame, centres, values.min(axis=1).tolist(), values.max(axis=1).tolist())
    return frames


def _frame(centre: float, lowest: float, highest: float) -> tuple[float, float] | None:
    if math.isinf(lowest) or math.isinf(highest):
        return None
    exponent = math.frexp(max(highest - centre, centre - lowest))[1]
    return centre, 2.0 ** min(max(exponent, -1000), 1000)


def central(values: Floats) -> Floats:
    """The median of up to 63 evenly spaced values, along the last axis."""
    some = np.sort(values[..., :: -(-values.shape[-1] // 63)])
    return some[..., some.shape[-1] // 2]


class Sums(ABC):
    """The sums that a formula reads, with the shape (products, groups, resamples)."""

    design: Design

    @lazy
    def totals(self) -> Floats:
        return self.of(None)

    @abstractmethod
    def of(self, resamples: Resamples | None) -> Floats:
        """Resamples of None are the sample itself."""

    @abstractmethod
    def variance(self, slopes: Floats, resamples: Resamples | None) -> Floats:
        """Of the sum over units of slopes @ features, estimated from each resample on its own.

        The slopes are shaped like the sums, and the variances (groups, resamples).
        """

    @abstractmethod
    def jackknife(self, values: Values) -> Deletions: ...

    def prepare(self, n_resamples: int, with_errors: bool) -> None:
        """As in `Estimator`."""
        return


_Piece: TypeAlias = tuple[int, Floats, Weights | None, int]
"""A first unit, features (groups, products, resamples, units), weights and their first column.

Either the features of one resample serve all of them, or there are no weights.
"""


class Features(Sums):
    """Sums from the features of each unit, which have the shape (groups, products, units)."""

    def __init__(
        self, design: Design, groups: int, products: Sequence[Product], by_unit: Floats | None
    ) -> None:
        self.design, self.products, self._by_unit = design, products, by_unit
        self._shape, self._count = (groups, len(products)), groups * len(products)
        self._fits_in_memory = True

    def of_units(self, start: int, stop: int) -> Floats:
        assert self._by_unit is not None
        return self._by_unit[..., start:stop]

    @lazy
    def _of_all_units(self) -> Floats:
        return self.of_units(0, self.design.n_units).reshape(self._count, -1)

    @lazy
    def _packed(self) -> "_Packed | None":
        n = self.design.n_units
        if self._count <= 3 or self._count * n > 4 * _KEPT_CELLS:
            return None
        for some in (min(n, 64), n):  # most are ruled out by a few units
            features = self.of_units(0, some).reshape(self._count, -1)
            steps = features.max(axis=1, keepdims=True) + features.min(axis=1, keepdims=True)
            if not ((features == 0) | (features == steps)).all():
                return None
        return _Packed(self.design, features != 0, steps)

    def _spans(self, n: int) -> list[tuple[int, int]]:
        piece = max(_PIECE_CELLS // self._count // 1024, 1) * 1024
        return [(start, min(start + piece, n)) for start in range(0, n, piece)]

    def of(self, resamples: Resamples | None) -> Floats:
        if resamples is None:
            return self._totals_without(-1)
        if self in resamples.sums:
            return resamples.sums[self]
        if self._packed and self._packed.takes(resamples):
            return self._packed.of(resamples).reshape(*self._shape, -1).transpose(1, 0, 2)
        sums, drawn = np.zeros((*self._shape, resamples.count)), _listed(resamples)
        if drawn is not None and self._is_quicker_listed(resamples.size):
            add_listed(drawn, self._of_all_units, sums.reshape(self._count, -1))
        else:
            for _, features, weights, offset in self._pieces(resamples):
                if weights is None:
                    _add_units(features.reshape(sums.size, -1), sums.reshape(-1))
                else:
                    add_weighted(weights, offset, features, sums)
        return sums.transpose(1, 0, 2)

    def _totals_without(self, unit: int) -> Floats:
        sums = np.zeros((*self._shape, 1))
        for start, features, weights, _ in self._pieces(None):
            assert weights is not None
            own = weights[0].astype(np.float64)
            if start <= unit < start + own.size:
                own[unit - start] -= 1
            sums += (features * own).sum(axis=3)  # pairwise, which keeps more digits than einsum
        return sums.transpose(1, 0, 2)

    def jackknife(self, values: Values) -> Deletions:
        return Deletions(self.design.n_units, partial(self._a_few_left_out, values))

    def _a_few_left_out(self, values: Values, start: int, stop: int) -> Floats:
        step = max(_KEPT_CELLS // self._count, 256)
        spans = ((a, min(a + step, stop)) for a in range(start, stop, step))
        each = [self.left_out(values, self.totals, *span) for span in spans]
        return each[0] if len(each) == 1 else np.concatenate(each, axis=-1)

    def left_out(self, values: Values, totals: Floats, start: int, stop: int) -> Floats:
        """The terms without each of some units. The `totals` may include other rows than these."""
        rest = totals - self.of_units(start, stop).transpose(1, 0, 2)
        for k, product in enumerate(self.products):
            if len(product) == 2 and product[0] == product[1]:
                # Subtracting an outlier's square would leave only its rounding error.
                for group, unit in np.argwhere(rest[k] < 0.01 * totals[k]):
                    exact = self._totals_without(start + unit) + (totals - self.totals)
                    rest[:, group, unit] = exact[:, group, 0]
        return values(rest)

    def _is_quicker_listed(self, size: int) -> bool:
        """Looking up what was drawn beats counting it if the features are few, or the draws are."""
        n = self.design.n_units
        return self._fits_in_memory and self._count * size <= (2 * n if n <= 4096 else n // 4)

    def _few_units(self, resamples: Resamples) -> Indices | None:
        """Those drawn, if looking them all up is quicker than a pass over their weights."""
        drawn = _listed(resamples)
        if drawn is None or 8 * resamples.size > self.design.n_units:
            return None
        return drawn if self._is_quicker_listed(resamples.size) else None

    def variance(self, slopes: Floats, resamples: Resamples | None) -> Floats:
        slopes = np.ascontiguousarray(slopes.transpose(1, 0, 2))
        edges = self.design.edges
        if resamples and (
            isinstance(resamples, AsValues) or self._few_units(resamples) is not None
        ):
            edges = np.array([0, resamples.size])
        state = np.zeros((len(slopes), slopes.shape[2], 4))
        for start, features, weights, offset in self._pieces(resamples, by_unit=True):
            weights = _ones(features.shape[3]) if weights is None else weights
            room = np.zeros(features.shape[3])
            add_scatter(weights, offset, features, slopes, edges - start, state, room)
        return state[..., 0]

    def _pieces(self, resamples: Resamples | None, by_unit: bool = False) -> Iterator[_Piece]:
        assert not isinstance(resamples, AsValues)
        if resamples is None:
            copies = self.design.copies
            for start, stop in self._spans(self.design.n_units):
                weights = _ones(stop - start) if copies is None else copies[None, start:stop]
                yield start, self._shared(start, stop), weights, 0
        elif (drawn := self._few_units(resamples)) is not None:
            features = np.array([gather(own, drawn) for own in self._of_all_units])
            yield 0, features.reshape(*self._shape, *drawn.shape), None, 0
        else:
            first = 0
            for weights in resamples.tiles():
                for start, stop in self._spans(weights.shape[1]):
                    yield first + start, self._shared(first + start, first + stop), weights, start
                first += weights.shape[1]

    def _shared(self, start: int, stop: int) -> Floats:
        return np.ascontiguousarray(self.of_units(start, stop))[:, :, None]


class _Packed:
    """Features that are 0 or one other value count rows, and a float holds several such counts."""

    def __init__(self, design: Design, flags: Flags, steps: Floats) -> None:
        bits, self._steps = int(design.count).bit_length(), steps
        self._limit, floats = 1 << bits, -(-len(flags) // (53 // bits))
        places, self._floats = np.divmod(np.arange(len(flags)), floats)
        self._shifts, packed = bits * places[:, None], np.zeros((1, floats, flags.shape[1]))
        for first in range(0, len(flags), floats):
            some = flags[first : first + floats]
            packed[0, : len(some)] += some * 2.0 ** (bits * first // floats)
        self._features = Features(design, 1, [()] * floats, packed)
        self._features._packed = None

    def takes(self, resamples: Resamples) -> bool:
        is_counted = isinstance(resamples, AsRows) and not isinstance(resamples, AsRuns)
        return is_counted and bool(np.max(resamples.size) < self._limit)

    def of(self, resamples: Resamples) -> Floats:
        """(features, resamples)."""
        sums = self._features.of(resamples)[:, 0].astype(np.int64)
        counts: Floats = ((sums[self._floats] >> self._shifts) & (self._limit - 1)) * self._steps
        return counts


class RowFeatures(Features):
    """Those of many rows are computed a piece at a time, to save memory. Clusters are summed once.

    `variables` are one group's after another's, and `frames` their centres and units: (groups,
    variables, 2). `derive` turns simulated columns into variables.
    """

    def __init__(
        self,
        variables: Sequence[Floats],
        design: Design,
        frames: Floats,
        products: Sequence[Product],
        derive: Callable[[Any], Sequence[Floats]] = list,
    ) -> None:
        super().__init__(design, len(frames), products, None)
        self._variables, self._frames, self._derive = variables, frames, derive
        self._n, longest = len(variables[0]), max(map(len, products))
        self._factors = np.array([(*p, *[-1] * (longest - len(p))) for p in products])
        if (units := design.unit_of_rows) is not None:
            self._by_unit = np.zeros((*self._shape, design.n_units))
            for start, stop in self._spans(self._n):
                add_to_units(self.of_rows(start, stop), units[start:stop], self._by_unit)
        elif self._count * self._n <= _KEPT_CELLS:
            self._by_unit = self.of_rows(0, self._n)
        else:
            self._fits_in_memory = self._count <= 2 * len(variables)
        if design.is_series:
            self._varies = np.array([bool(product) for product in products])
            self._stretch_edges = np.concatenate([[0], np.cumsum(design.unit_sizes)])
            self._running = self._running_sums()

    def of_rows(self, start: int, stop: int, simulated: Sequence[Floats] = ()) -> Floats:
        """(groups, products, rows), or of simulated values (groups, products, resamples, rows)."""
        some = [values[..., start:stop] for values in simulated or self._variables]
        cells = np.ascontiguousarray(some if len(some) > 1 else some[0][None], np.float64)
        features = np.empty((*self._shape, *cells.shape[1:]))
        flat = cells.reshape(*self._frames.shape[:2], -1), features.reshape(*self._shape, -1)
        multiply(self._frames, self._factors, *flat)
        if self.design.weights is not None:
            features *= self.design.weights[start:stop]
        return features

    def of_units(self, start: int, stop: int) -> Floats:
        return self.of_rows(start, stop) if self._by_unit is None else super().of_units(start, stop)

    def _running_sums(self) -> Floats:
        """For each group and product that varies, the sum over the rows before each row.

        An outlier would drown the rows after it. Features, which are at most 1, are then summed in
        two parts: multiples of a step, whose sums are exact, and what is left.
        """
        n, some = self._n, np.sort(np.abs(self.of_rows(0, min(self._n, 101))))
        is_split, step = some[..., some.shape[2] // 2].min() < 1e-7, 2.0 ** (n.bit_length() - 52)
        running = np.zeros((len(some) * self._varies.sum() * (1 + is_split), n + 1))
        for start, stop in self._spans(n):
            parts = self.of_rows(start, stop)[:, self._varies].reshape(-1, stop - start)
            if is_split:
                whole = np.rint(parts / step) * step
                parts = np.concatenate([whole, parts - whole])
            running[:, start + 1 : stop + 1] = running[:, start, None] + np.cumsum(parts, axis=1)
        return running

    def _pieces(self, resamples: Resamples | None, by_unit: bool = False) -> Iterator[_Piece]:
        if isinstance(resamples, AsRuns):
            # Each resample is cut into stretches as the series was, or left whole for plain sums.
            edges = self._stretch_edges if by_unit else np.array([0, resamples.size])
            parts = resamples.stretch_sums(self._running, edges)
            sums = np.full((*self._shape, *parts.shape[1:]), np.diff(edges), np.float64)
            parts = parts.reshape(-1, len(sums), self._varies.sum(), *parts.shape[1:])
            sums[:, self._varies] = sum(parts[1:], parts[0])
            yield 0, sums, None, 0
        elif isinstance(resamples, AsValues):
            first = 0
            for columns in resamples.pieces():
                variables = self._derive(columns)
                for start, stop in self._spans(columns.shape[2]):
                    yield first + start, self.of_rows(start, stop, variables), None, 0
                first += columns.shape[2]
        else:
            yield from super()._pieces(resamples)


class Pool:
    """The distinct features of several statistics of one sample. One pass over the weights then
    serves them all, and what they have in common, such as a cluster's size, is summed once."""

    def __init__(self, summed: Sequence[object]) -> None:
        self._places: dict[Features, Indices] = {}
        members = [own for own in summed if isinstance(own, RowFeatures) and _may_pool(own)]
        if len(members) < 2:
            return
        design, count, seen = members[0].design, 0, dict[float, int]()
        n = design.n_units
        rows = np.empty((min(sum(own._count for own in members), _POOLED_CELLS // n), n))
        for own in members:
            if count + own._count > len(rows):
                continue
            places = []
            for row in own.of_units(0, n).reshape(-1, n):
                place = seen.setdefault(float(row.sum()), count)
                if place == count or not np.array_equal(row, rows[place]):
                    rows[count], place, count = row, count, count + 1
                places.append(place)
            self._places[own] = np.reshape(places, own._shape).T
        self._features = Features(design, 1, [()] * count, rows[None, :count])

    def read(self, resamples: Resamples) -> None:
        """Leaves each member's sums with the resamples."""
        if self._places and isinstance(resamples, AsWeights):
            sums = self._features.of(resamples)[:, 0]
            resamples.sums.update((own, sums[places]) for own, places in self._places.items())


def _may_pool(own: Features) -> bool:
    n = own.design.n_units
    fits = n >= _WORTH_POOLING and 2 * own._count * n <= _POOLED_CELLS
    return fits and not (own.design.is_series or own._packed)


def _listed(resamples: Resamples) -> Indices | None:
    return resamples.listed_units() if isinstance(resamples, AsWeights) else None


def _ones(width: int) -> Weights:
    return np.ones((1, width), np.uint8)


ROUNDING = 64 * float(np.finfo(np.float64).eps)
"""A difference of sums that is a smaller share of them than this is 0."""
_BLOCK = 1024


@exact_kernel
def multiply(frames: Floats, factors: Indices, cells: Floats, out: Floats) -> None:
    """`cells` is (groups, variables, rows). `factors` lists each product's variables, then -1."""
    for group in range(out.shape[0]):
        for start in range(0, out.shape[2], _BLOCK):
            for product in range(out.shape[1]):
                block = out[group, product, start : start + _BLOCK]
                for k in range(factors.shape[1]):
                    variable = factors[product, k]
                    x = cells[group, variable, start : start + _BLOCK]
                    centre, per_unit = frames[group, variable, 0], 1.0 / frames[group, variable, 1]
                    if k == 0:
                        for i in range(block.size):
                            block[i] = (x[i] - centre) * per_unit if variable >= 0 else 1.0
                    elif variable >= 0:
                        for i in range(block.size):
                            block[i] *= (x[i] - centre) * per_unit


@kernel
def add_to_units(features: Floats, units: Indices, sums: Floats) -> None:
    for group in range(features.shape[0]):
        for product in range(features.shape[1]):
            for row in range(units.size):
                sums[group, product, units[row]] += features[group, product, row]


@exact_kernel
def add_listed(drawn: Indices, features: Floats, sums: Floats) -> None:
    """Four resamples at a time, so that no addition waits for the one before."""
    last = len(drawn) - 1
    for feature in range(len(features)):
        f, out = features[feature], sums[feature]
        for first in range(0, len(drawn), 4):
            p, q, r = (
                np.uint64(first),
                np.uint64(min(first + 1, last)),
                np.uint64(min(first + 2, last)),
            )
            s = np.uint64(min(first + 3, last))
            a = b = c = d = 0.0
            for k in range(drawn.shape[1]):
                a, b = a + f[drawn[p, k]], b + f[drawn[q, k]]
                c, d = c + f[drawn[r, k]], d + f[drawn[s, k]]
            out[p], out[q], out[r], out[s] = a, b, c, d


def add_weighted(weights: Weights, offset: int, features: Floats, sums: Floats) -> None:
    """To `sums` (groups, products, resamples), from the parts of a `_Piece`."""
    flat = features.reshape(-1, features.shape[3])
    _add_products(weights, offset, flat, sums.reshape(len(flat), -1), np.zeros(3 * _BLOCK + 8))


@kernel
def _add_units(features: Floats, sums: Floats) -> None:
    for k in range(sums.size):
        total = 0.0
        for unit in range(features.shape[1]):
            total += features[k, unit]
        sums[k] += total


@kernel
def _add_products(
    weights: Weights, offset: int, features: Floats, sums: Floats, room: Floats
) -> None:
    """Three features at a time share the conversion of the weights. They are copied to the start
    of a cache line, from where they load twice as fast."""
    block = room[(64 - np.int64(room.ctypes.data) % 64) // 8 :]
    x, y, z = block[:_BLOCK], block[_BLOCK:], block[2 * _BLOCK :]
    for start in range(0, features.shape[1], _BLOCK):
        width, column = min(_BLOCK, features.shape[1] - start), np.uint64(offset + start)
        for first in range(0, len(features), 3):
            count = min(3, len(features) - first)
            for k in range(count):
                source, target = features[first + k, start:], block[k * _BLOCK :]
                for i in range(width):
                    target[i] = source[i]
            for resample in range(len(weights)):
                a = b = c = 0.0
                if count == 1:
                    for i in range(width):
                        a += weights[resample, column + np.uint64(i)] * x[i]
                else:
                    for i in range(width):
                        w = np.float64(weights[resample, column + np.uint64(i)])
                        a, b, c = a + w * x[i], b + w * y[i], c + w * z[i]
                    sums[first + 1, resample] += b
                    if count == 3:
                        sums[first + 2, resample] += c
                sums[first, resample] += a


@kernel
def add_scatter(
    weights: Weights,
    offset: int,
    features: Floats,
    slopes: Floats,
    edges: Indices,
    state: Floats,
    others: Floats,
) -> None:
    """`state` holds the variance of finished strata, then three sums over the current one.
    `others` is a zero for each unit."""
    width, first_stratum = features.shape[3], 0
    while edges[first_stratum + 1] <= 0:
        first_stratum += 1
    for group in range(state.shape[0]):
        for r in range(state.shape[1]):
            f, w = min(r, features.shape[2] - 1), min(r, weights.shape[0] - 1)
            for product in range(1, features.shape[1]):
                slope, keep = slopes[group, product, r], product > 1
                for unit in range(0 if keep and slope == 0.0 else width):
                    share = slope * features[group, product, f, unit]
                    others[unit] = others[unit] + share if keep else share
            slope, variance = slopes[group, 0, r], 0.0
            count, total, squares = state[group, r, 1], state[group, r, 2], state[group, r, 3]
            for stratum in range(first_stratum, edges.size - 1):
                start, stop = max(edges[stratum], 0), min(edges[stratum + 1], width)
                for place in range(np.uint64(start), np.uint64(stop)):
                    weight = np.float64(weights[w, np.uint64(offset) + place])
                    linear = others[place] + slope * features[group, 0, f, place]
                    count += weight
                    total += weight * linear
                    squares += weight * linear * linear
                if edges[stratum + 1] > width:
                    break
                scatter = squares * count - total * total
                if not scatter <= ROUNDING * squares * count:
                    variance += scatter / (count - 1.0)
                count = total = squares = 0.0
            state[group, r, 0] += variance
            state[group, r, 1], state[group, r, 2], state[group, r, 3] = count, total, squares
