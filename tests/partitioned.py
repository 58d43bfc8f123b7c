"""Small data that are streamed as large ones are, and a Dask cluster on this machine."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bootjack.inputs.partitions import opening, parquet, text

N = 30_000
EVEN = [5000] * 6
UNEVEN = [0, 1, 26_000, 0, 2, 3990, 7, 0]


def table(n=N):
    """Sorted by x, so that no partition is like another."""
    rng = np.random.default_rng(8)
    x, user = np.sort(rng.lognormal(size=n)), rng.integers(400, size=n)
    y = 2 + x + rng.normal(size=400)[user] + rng.normal(size=n) * np.sqrt(x)
    truth = rng.random(n) < 0.3
    return pd.DataFrame(
        {
            "x": x,
            "y": y,
            "truth": truth.astype(float),
            "guess": (truth ^ (rng.random(n) < 0.2)).astype(float),
            "arm": rng.choice(["a", "b", "rare"], n, p=[0.55, 0.44, 0.01]),
            "user": user,
        }
    )


FRAME = table()


def write(frame, folder, sizes=EVEN):
    """A file for each partition."""
    folder.mkdir(exist_ok=True)
    whole, edges = pa.Table.from_pandas(frame, preserve_index=False), np.cumsum([0, *sizes])
    for k, size in enumerate(sizes):
        pq.write_table(whole.slice(edges[k], size), folder / f"part-{k:02}.parquet")
    return folder


@pytest.fixture
def streaming(monkeypatch):
    monkeypatch.setattr(opening, "MOST_LOADED", 100)
    monkeypatch.setattr(parquet, "PARTITION_ROWS", 4000)
    monkeypatch.setattr(text, "PARTITION_BYTES", 200_000)


@pytest.fixture(scope="session")
def client():
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected
