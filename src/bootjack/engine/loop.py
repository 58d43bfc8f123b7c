"""Splits a job into chunks and shares them among threads.

The pool is made for each call: a lasting one would hang in a forked child, and Numba's own
parallel loops are not safe under fork or from several threads.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from bootjack import interrupt
from bootjack.arrays import Floats
from bootjack.engine.progress import ProgressBar

Job = Callable[[int, int], Floats]
"""Computes items `start` to `stop`, along the last axis of its array."""


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def repeat(job: Job, total: int, chunk: int, workers: int, progress: bool | None) -> Floats:
    """All `total` items of a job, computed `chunk` at a time."""
    if total <= chunk and not progress:
        return job(0, total)
    starts = range(0, total, chunk)
    unclaimed, claiming = iter(starts), threading.Lock()
    pieces: dict[int, Floats] = {}
    stop = threading.Event()

    def work(after_chunk: Callable[[], None]) -> None:
        try:
            while not stop.is_set():
                with claiming:
                    start = next(unclaimed, None)
                if start is None:
                    return
                pieces[start] = job(start, min(start + chunk, total))
                after_chunk()
        except BaseException:
            stop.set()
            raise

    helpers = min(workers, len(starts)) - 1
    pool = ThreadPoolExecutor(max(helpers, 1), "bootjack", interrupt.watch, (stop,))
    with ProgressBar(progress) as bar:
        try:
            futures = [pool.submit(work, interrupt.checkpoint) for _ in range(helpers)]
            work(lambda: bar.show(len(pieces) / len(starts)))
            while wait(futures, timeout=0.2).not_done:  # Windows cannot interrupt an endless wait
                pass
        finally:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)
    for future in futures:
        if not isinstance(future.exception(), interrupt.Abandoned):
            future.result()
    return np.concatenate([pieces.pop(start) for start in starts], axis=-1)
