"""Times bootjack beside its peers, in one run, and prints the ratios."""

import time
from collections.abc import Callable
from dataclasses import dataclass

Call = Callable[[], object]


@dataclass(frozen=True)
class Job:
    name: str
    floor: float
    """The least acceptable ratio of the fastest peer's time to ours."""
    ours: Call
    peers: dict[str, Call]


def best_times(calls: list[Call], seconds: float = 1.0) -> list[float]:
    """The best time of each after a warm-up. They take turns, so that noise hits all alike."""
    best = [float("inf")] * len(calls)
    for turn in range(3):
        for k, call in enumerate(calls):
            if turn and best[k] > (20 if turn == 1 else 2) * max(seconds, 0.5):
                continue
            began = time.perf_counter()
            while True:
                start = time.perf_counter()
                call()
                end = time.perf_counter()
                best[k] = min(best[k], end - start)
                if end - began > seconds / 3:
                    break
    return best


def report(job: Job) -> bool:
    ours, *others = best_times([job.ours, *job.peers.values()])
    ratios = {name: seconds / ours for name, seconds in zip(job.peers, others, strict=True)}
    met = min(ratios.values()) >= job.floor
    peers = ", ".join(f"{name} {ratio:.1f}x" for name, ratio in ratios.items())
    verdict = "" if met else " MISSED"
    print(
        f"| {job.name} | {1e3 * ours:,.2f} ms | {peers} | {job.floor:.3g}x{verdict} |", flush=True
    )
    return met
