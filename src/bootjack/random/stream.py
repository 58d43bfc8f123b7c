"""From what the user passes as ``rng`` to independent streams of random words."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from bootjack.errors import InputError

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
