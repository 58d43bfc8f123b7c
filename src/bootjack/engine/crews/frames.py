"""Where the partitions of a Dask frame are computed."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bootjack.engine.crews.cluster import Cluster
from bootjack.engine.crews.hiring import lent_crew
from bootjack.errors import InputError


@dataclass(frozen=True)
class Computer:
    cluster: Cluster | None

    @property
    def slots(self) -> int | None:
        return 2 * self.cluster.slots if self.cluster else None

    def __call__(self, value: Any) -> Any:
        if self.cluster is None or self.cluster.client.status != "running":
            return value.compute(scheduler="synchronous")  # the loop's threads are enough
        return self.cluster.result(self.cluster.client.compute(value))


def computer() -> Computer:
    """On the call's client, or else on Dask's default one, which may hold the partitions."""
    if isinstance(crew := lent_crew(), Cluster):
        return Computer(crew)
    if crew:
        raise InputError("Only Dask can compute a Dask frame. Pass a client as `executor`.")
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return Computer(Cluster(distributed.default_client()))
    return Computer(None)
