import numpy as np
import pytest

import bootjack as bj


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": np.linspace(0.5, 2.0, 60)},
        {"scheme": bj.schemes.Residual()},
        {"scheme": bj.schemes.Block(length=4)},
    ],
)
def test_the_table_of_products_gives_what_the_rows_give(options, monkeypatch):
    rng = np.random.default_rng(5)
    x = rng.lognormal(size=(60, 5))
    y = x.sum(axis=1) + x[:, 0] * rng.normal(size=60)
    options |= {"n_resamples": 199, "method": "studentized", "rng": 1}
    tabled = bj.regress(y, x, **options)
    monkeypatch.setattr("bootjack.models.products._MOST_CELLS", 0)
    visited = bj.regress(y, x, **options)
    np.testing.assert_allclose(tabled.replicates, visited.replicates, atol=1e-11)
    np.testing.assert_allclose(tabled.interval().low, visited.interval().low, atol=1e-10)
