"""SplitMix64 (Steele, Lea and Flood 2014), read at any position, and uniform draws from it."""

import hashlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bootjack.core.arrays import Floats, Indices
from bootjack.core.errors import InputError
from bootjack.core.jit import exact_kernel, helper, kernel

Word: TypeAlias = np.uint64
Words: TypeAlias = NDArray[np.uint64]

MAX_ROWS = 2**32 - 1
NARROW = 4096
"""Up to this bound a word yields four 16-bit indices; above it, two 32-bit ones."""
GROUP = 256
"""Words whose draws are made together, so that their rounding cannot depend on the chunks."""

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.float64(1.0).view(np.uint64)
_LOW_HALF = np.uint64(0xFFFFFFFF)
_REJECTED = np.uint64(0xFFFFFFFFFFFFFFFF)  # its indices lie past every bound


@helper
def _advanced(key: Word, positions: int) -> Word:
    """A loop that advances its key saves one of the three multiplications of each word."""
    return key + np.uint64(positions) * _GAMMA


@helper
def word(key: Word, position: int) -> Word:
    z = _advanced(key, position + 1)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def uniform(key: Word, position: int) -> float:
    """A draw strictly between 0 and 1."""
    from_one_to_two = np.uint64(word(key, position) >> np.uint64(12) | _ONE).view(np.float64)
    return float(from_one_to_two - (1.0 - 2.0**-53))


@helper
def fill_words(key: Word, position: int, out: Words, count: int) -> None:
    key = _advanced(key, position)
    for i in range(count):
        out[i], key = word(key, 0), _advanced(key, 1)


@exact_kernel
def fill_uniforms(key: Word, position: int, out: Floats) -> None:
    key = _advanced(key, position)
    for i in range(out.size):
        out[i], key = uniform(key, 0), _advanced(key, 1)


@helper
def _bounded(bits: Word, bound: Word, narrow: bool) -> tuple[Word, Word]:
    """One or two indices from 32 bits by multiplication (Lemire 2019), and the bits left."""
    product = bits * bound
    indices = product >> np.uint64(32)
    if narrow:
        product = (product & _LOW_HALF) * bound
        indices |= (product >> np.uint64(32)) << np.uint64(16)
    return indices, product & _LOW_HALF


@helper
def _pack(bits: Word, bound: Word, surplus: Word, narrow: bool) -> Word:
    low, low_left = _bounded(bits & _LOW_HALF, bound, narrow)
    high, high_left = _bounded(bits >> np.uint64(32), bound, narrow)
    # Rejecting the surplus makes every index exactly as likely as any other.
    rejected = (low_left < surplus) | (high_left < surplus)
    return _REJECTED if rejected else low | (high << np.uint64(32))


@helper
def fill_indices(key: Word, position: int, n: int, narrow: bool, out: Words, count: int) -> None:
    """Fill `count` words with indices below `n`."""
    bound = np.uint64(n) & _LOW_HALF
    surplus = np.uint64(2**32) % (bound * bound if narrow else bound)
    rejections = 0
    fill_words(key, position, out, count)
    for i in range(count):
        packed = _pack(out[i], bound, surplus, narrow)
        out[i] = packed
        rejections += 1 if packed == _REJECTED else 0
    i = 0
    while rejections:
        attempt = 0
        while out[i] == _REJECTED:
            out[i] = _pack(word(word(key, position + i), attempt), bound, surplus, narrow)
            attempt += 1
        rejections -= attempt > 0
        i += 1


@helper
def fill_below(
    key: Word, firsts: Indices, sizes: Indices, packed: Words, bits: Indices, out: Indices
) -> None:
    """Indices that each have their own range. `bits` is a view of `packed`, in halves."""
    fill_words(key, 0, packed, (out.size + 1) // 2)
    is_doubtful = False
    for i in range(out.size):
        product = np.uint64(bits[i]) * np.uint64(sizes[i])
        out[i] = firsts[i] + np.uint32(product >> np.uint64(32))
        is_doubtful |= bool(np.uint32(product) < sizes[i])
    for i in range(out.size if is_doubtful else 0):
        bound, attempt = np.uint64(sizes[i]), 0
        index, left = _bounded(np.uint64(bits[i]), bound, False)
        while left < bound and left < np.uint64(2**32) % bound:
            index, left = _bounded(word(word(key, out.size + i), attempt) & _LOW_HALF, bound, False)
            attempt += 1
        out[i] = firsts[i] + index


@kernel
def _index_words(key: Word, position: int, n: int, out: Words) -> None:
    # Short runs keep the search for a rejected word short.
    for start in range(0, out.size, 256):
        fill_indices(key, position + start, n, n <= NARROW, out[start:], min(256, out.size - start))


def indices(key: Word, start: int, stop: int, size: int, n: int) -> Indices:
    """(stop - start, size): those rows of an endless table of indices below `n`."""
    per_word = 4 if n <= NARROW else 2
    first, skip = divmod(start * size, per_word)
    count = (stop - start) * size
    packed = np.empty(-(-(skip + count) // per_word), np.uint64)
    _index_words(key, first, n, packed)
    drawn: Indices = packed.view(np.uint16) if n <= NARROW else packed.view(np.uint32)
    return drawn[skip : skip + count].reshape(stop - start, size)


def uniforms(key: Word, start: int, stop: int, size: int) -> Floats:
    """(stop - start, size): those rows of an endless table of uniform draws."""
    out = np.empty((stop - start, size))
    fill_uniforms(key, start * size, out.reshape(-1))
    return out


def in_groups(
    fill: Callable[[Word, int, Any], None], dtype: type, key: Word, start: int, stop: int, size: int
) -> Any:
    """Lines `start` to `stop` of an endless table, which is filled in whole groups.

    `fill` gets the first group's number, and a row of draws for each group.
    """
    width = 8 * GROUP // np.dtype(dtype).itemsize
    first_group, skip = divmod(start * size, width)
    count = (stop - start) * size
    out: Any = np.empty((-(-(skip + count) // width), width), dtype)
    fill(key, first_group, out)
    return out.reshape(-1)[skip : skip + count].reshape(stop - start, size)


RandomSource: TypeAlias = (
    "int | np.random.Generator | np.random.SeedSequence | np.random.RandomState | None"
)

# A generated seed survives JSON and spreadsheets, which keep 15 digits.
_SEED_BITS = 48


def seed_from(rng: RandomSource) -> int:
    """The integer that fixes a result. A generator gives one draw and is not used again."""
    if rng is None:
        return secrets.randbits(_SEED_BITS)
    if isinstance(rng, int | np.integer) and not isinstance(rng, bool) and rng >= 0:
        return int(rng)
    if isinstance(rng, np.random.SeedSequence):
        rng = np.random.default_rng(rng)
    if isinstance(rng, np.random.Generator | np.random.RandomState):
        return int.from_bytes(rng.bytes(_SEED_BITS // 8), "little")
    raise InputError(
        f"The seed is {rng!r}. Use a whole number that is not negative, or a NumPy Generator."
    )


@dataclass(frozen=True)
class Stream:
    """A sequence of random words, named by a seed and a path of labels."""

    name: str

    @classmethod
    def of(cls, seed: int) -> "Stream":
        return cls(str(seed))

    def child(self, label: str | int) -> "Stream":
        return Stream(f"{self.name}/{label}")

    @property
    def key(self) -> np.uint64:
        # Hashing makes neighbouring seeds and labels unrelated.
        digest = hashlib.blake2b(self.name.encode(), digest_size=8).digest()
        return np.uint64(int.from_bytes(digest, "little"))

    def generator(self) -> "np.random.Generator":
        return np.random.default_rng(int(self.key))
