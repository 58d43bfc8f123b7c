"""Kernels that stride over weighted rows, against the same rows spelled out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bootjack as bj
from bootjack.statistics.order import apply_formulas
from bootjack.statistics.ranked import SortedValues


@pytest.mark.parametrize("kind", [np.uint8, np.float64])
@pytest.mark.parametrize("rows", [17, 129, 700])
@pytest.mark.parametrize(
    ("statistic", "plain"),
    [
        (bj.stats.median(), np.median),
        (bj.stats.mad(), stats.median_abs_deviation),
        (bj.stats.trimmed_mean(), lambda x: stats.trim_mean(x, 0.2)),
    ],
)
def test_ties_infinities_and_long_runs_without_weight(statistic, plain, rows, kind):
    rng = np.random.default_rng(rows)
    for digits in (0, 1, 9):
        values = np.sort(rng.standard_cauchy(rows).round(digits))
        values[[0, -1]] = -np.inf, np.inf
        counts = rng.poisson(2.0, (20, rows))
        counts[::2, rows // 3 : 2 * rows // 3] = 0
        counts[:, [0, -1]] = rng.integers(2, size=(20, 2))
        ranked = SortedValues(values[None], counts.astype(kind), counts.sum(axis=1))
        expected = [plain(np.repeat(values, line)) for line in counts]
        assert_allclose(apply_formulas(statistic.formulas, ranked)[0], expected, atol=1e-10)


@pytest.mark.parametrize("kind", [np.uint8, np.float64])
@pytest.mark.parametrize("digits", [1, 3, 12])
@pytest.mark.parametrize("gap", [0, 1000])
def test_hodges_lehmann_is_exact_after_a_guess_from_blocks(gap, digits, kind):
    rng = np.random.default_rng(digits)
    values = np.sort((rng.standard_cauchy(900) + gap * (rng.random(900) < 0.3)).round(digits))
    counts = rng.poisson(1.0, (6, 900))
    ranked = SortedValues(values[None], counts.astype(kind), counts.sum(axis=1))
    rows = [np.repeat(values, line) for line in counts]
    expected = [np.median(np.add.outer(x, x)[np.tri(x.size, dtype=bool)]) / 2 for x in rows]
    assert apply_formulas(bj.stats.hodges_lehmann().formulas, ranked)[0].tolist() == expected
