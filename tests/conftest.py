from functools import partial

import pytest
from partitioned import client, streaming  # noqa: F401
from shell import shell  # noqa: F401

from bootjack.schemes import ordinary


def pytest_configure(config):
    # Tiny samples warn as they should. Tests of warnings catch them themselves.
    config.addinivalue_line("filterwarnings", "ignore::bootjack.BootstrapWarning")


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Draws small samples as large ones are drawn, with blocks of 2 rows and tiles of 4."""
    monkeypatch.setattr(ordinary, "NARROW", 0)
    monkeypatch.setattr(ordinary, "BlockedCounts", partial(ordinary.BlockedCounts, block=2, tile=4))


@pytest.fixture(params=["listed", "blocked"])
def each_drawing(request):
    if request.param == "blocked":
        request.getfixturevalue("tiny_blocks")
