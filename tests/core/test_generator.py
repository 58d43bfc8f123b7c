"""Random words, and the uniform, binomial and gamma draws made from them."""

import numpy as np
import pytest
from scipy import stats
from support import RARE, assert_frequencies

from bootjack.core.random import discrete, words
from bootjack.core.random.continuous import exponentials, gammas, normals, take_logs
from bootjack.core.random.words import Stream
from bootjack.schemes.counts import count_tiles

KEY = np.uint64(1234567)
KEYS = np.random.default_rng(0).integers(2**64, size=20_000, dtype=np.uint64)
# The first outputs of Vigna's splitmix64.c for the seed 1234567.
PUBLISHED = [
    6457827717110365317,
    3203168211198807973,
    9817491932198370423,
    4593380528125082431,
    16408922859458223821,
]


def splitmix(state, position):
    z = (state + (position + 1) * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z = (z ^ z >> shift) * factor % 2**64
    return z ^ z >> 31


def draws(sampler, *parameters):
    with np.errstate(over="ignore"):
        return np.array([sampler(key, *parameters) for key in KEYS])


def test_words_match_the_published_vectors():
    with np.errstate(over="ignore"):
        assert [int(words.word(KEY, k)) for k in range(5)] == PUBLISHED
    assert [splitmix(int(KEY), k) for k in range(5)] == PUBLISHED


def test_compiled_uniforms_are_the_top_bits_of_the_published_vectors():
    expected = [((word >> 12) + 0.5) / 2**52 for word in PUBLISHED]
    assert words.uniforms(KEY, 0, 1, 5)[0].tolist() == expected


@pytest.mark.parametrize(
    ("n", "rejects"),
    [(1, False), (4096, False), (4090, True), (4097, False), (3 << 30, True), (2**32 - 1, False)],
)
def test_indices_are_lemires_exactly_uniform_draws(n, rejects):
    narrow = n <= words.NARROW
    outcomes = n * n if narrow else n
    expected, rejections = [], 0
    for position in range(3000):
        first = bits = splitmix(int(KEY), position)
        attempt = 0
        while True:
            halves = [divmod(half * outcomes, 2**32) for half in (bits % 2**32, bits >> 32)]
            if all(left >= 2**32 % outcomes for _, left in halves):
                break
            bits, attempt = splitmix(first, attempt), attempt + 1
        rejections += attempt
        for outcome, _ in halves:
            expected.extend(divmod(outcome, n) if narrow else [outcome])
    assert (rejections > 0) == rejects
    assert words.indices(KEY, 0, 1, len(expected), n)[0].tolist() == expected


def test_rejection_removes_the_bias_of_multiplying():
    # Without it, multiples of 3 would take half of these draws.
    drawn = words.indices(KEY, 0, 1, 100_000, 3 << 30)[0]
    assert_frequencies(np.bincount(drawn % 3), np.full(3, 1 / 3))


@pytest.mark.parametrize("n", [2, 7, 1000, 4096, 4097, 10_007])
def test_indices_are_uniform(n):
    drawn = words.indices(KEY, 0, 1, 400_000, n)[0]
    assert_frequencies(np.bincount(drawn, minlength=n), np.full(n, 1 / n))


def test_indices_from_one_word_are_independent():
    drawn = words.indices(KEY, 0, 100_000, 4, 5)
    assert_frequencies(np.bincount(drawn @ 5 ** np.arange(4)), np.full(625, 1 / 625))


@pytest.mark.parametrize("n", [7, 5000])
def test_a_line_of_indices_is_the_same_wherever_reading_starts(n):
    assert (words.indices(KEY, 0, 90, 7, n)[13:] == words.indices(KEY, 13, 90, 7, n)).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trials", "p"),
    [(5, 0.3), (19, 0.5), (10**6, 5e-6), (40, 0.9), (20, 0.5), (5000, 0.82), (10**7, 4e-4)],
)
def test_binomial_draws_follow_scipy(trials, p):
    law = stats.binom(trials, p)
    support = np.arange(int(law.isf(1e-12)) + 1)
    observed = np.bincount(draws(discrete.binomial, trials, p), minlength=support.size)
    assert_frequencies(observed, law.pmf(support))


@pytest.mark.parametrize(("trials", "p", "certain"), [(0, 0.3, 0), (50, 0.0, 0), (50, 1.0, 50)])
def test_binomial_draws_that_are_certain(trials, p, certain):
    assert set(draws(discrete.binomial, trials, p)) == {certain}


@pytest.mark.parametrize("shape", [1.0, 2.0, 7.0, 500.0, 2e9])
def test_gamma_draws_follow_scipy(shape):
    z, u = normals(KEY, 0, 1, 200_000), words.uniforms(KEYS[0], 0, 1, 200_000)
    assert stats.kstest(gammas(np.array([shape]), z, u)[0], stats.gamma(shape).cdf).pvalue > RARE


@pytest.mark.parametrize("shape", [1.0, 1.5, 7.0, 500.0])
def test_a_gamma_draw_is_kept_just_when_marsaglia_and_tsang_keep_it(shape):
    z, u = 2 * normals(KEY, 0, 1, 50_000), words.uniforms(KEYS[0], 0, 1, 50_000)
    d = shape - 1 / 3
    cube = (1 + z / np.sqrt(9 * d)) ** 3
    with np.errstate(invalid="ignore"):
        is_kept = np.log(u) < z * z / 2 + d * (1 - cube + np.log(cube))
    drawn = gammas(np.array([shape]), z, u)
    assert np.array_equal(np.isclose(drawn, d * cube, 1e-10, 0), is_kept)


def test_gamma_draws_of_a_failed_fit_are_undefined():
    z, u = normals(KEY, 0, 2, 9), words.uniforms(KEYS[0], 0, 2, 9)
    assert np.isnan(gammas(np.array([np.nan, np.inf]), z, u)).all()


@pytest.mark.parametrize(("a", "b"), [(1, 9), (12, 3), (10, 11), (700, 650), (3e6, 3e6 + 40)])
def test_ratios_of_factorials(a, b):
    logs = np.sign(a - b) * np.log(np.arange(min(a, b), max(a, b))).sum()
    expected = logs - (a - b) * (np.log(b) - 1)
    assert discrete._log_factorials(a, b) == pytest.approx(expected, abs=1e-11)


def test_the_rough_poisson_counts_and_their_correction_are_exact_together():
    for step, table in enumerate(discrete.poisson_tables(), 1):
        rough = np.pad(np.diff([0, *table[:6], 2**16]) / 2**16, (0, 17))
        kept, rest = np.exp(table[6]), np.diff(table[7:], prepend=0)
        assert rest.min() >= -1e-11
        exact = stats.poisson.pmf(np.arange(24), step / 64)
        assert kept * rough + (1 - kept) * rest == pytest.approx(exact, abs=1e-15)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "size"), [(256, 256), (1013, 1013), (1013, 400), (4100, 9000)])
def test_counts_are_multinomial(n, size):
    lines = 30_000_000 // n
    (drawn,) = count_tiles(Stream("counts"), 0, np.full(lines, size), n, n)
    assert (drawn.sum(axis=1) == size).all()
    # This many counts show the far tail, which only the correction reaches.
    assert_frequencies(
        np.bincount(drawn.ravel(), minlength=30), stats.binom.pmf(range(30), size, 1 / n)
    )
    assert_frequencies(drawn.sum(axis=0), np.full(n, 1 / n))
    for places in (slice(n // 3), slice(None, None, 4), slice(-2, None)):
        law = stats.binom.pmf(range(size + 1), size, len(range(n)[places]) / n)
        assert_frequencies(
            np.bincount(drawn[:, places].sum(axis=1, dtype=int), minlength=size + 1), law
        )


def test_indices_with_their_own_ranges_lose_the_bias_of_multiplying():
    sizes, packed = np.full(6000, 3 << 30, np.uint32), np.empty(3000, np.uint64)
    drawn = np.empty_like(sizes)
    with np.errstate(over="ignore"):
        words.fill_below(KEY, 0 * sizes, sizes, packed, packed.view(np.uint32), drawn)
    assert_frequencies(np.bincount(drawn % 3), np.full(3, 1 / 3))


def test_exponential_draws_are_the_logs_of_the_words_to_six_digits():
    halves = np.array([splitmix(int(KEY), k) for k in range(1500)], np.uint64).view(np.uint32)
    drawn = exponentials(KEY, 0, 3, 1000)
    np.testing.assert_allclose(drawn.ravel(), -np.log((halves >> 1 | 1) / 2**31), 1e-6, 2e-7)
    assert (drawn[1:] == exponentials(KEY, 1, 3, 1000)).all()


def test_logs_are_exact_to_rounding():
    x = np.append(np.geomspace(1e-300, 1e300, 9999), 1 + np.linspace(-0.5, 1, 9999))
    np.testing.assert_allclose(take_logs(x.copy()), np.log(x), 1e-15)
