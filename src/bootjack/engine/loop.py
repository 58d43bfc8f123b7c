"""The one replicate loop: it splits a job into chunks, and chooses where they run.

The executor belongs to the public call in progress and not to the options, so that no result ever
holds one.
"""

import functools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, ParamSpec, TypeVar

import numpy as np

from bootjack.core.arrays import Floats
from bootjack.core.errors import InputError, RunError, warn
from bootjack.core.machine import available_cores
from bootjack.core.messages import keyword
from bootjack.engine.cluster import Cluster, client_of
from bootjack.engine.executors import (
    Backend,
    Helped,
    Job,
    Pool,
    Processes,
    Span,
    Threads,
    Unsendable,
    in_order,
    on_own_threads,
)
from bootjack.engine.progress import Pass, one_display

P = ParamSpec("P")
R = TypeVar("R")

WORTH_PROCESSES = 2.0
"""Seconds of work. Less is finished here before processes would have started and shared it."""

# Once glibc has freed an array this large, it keeps smaller ones for reuse. Until then it returns
# each chunk's arrays to the system, and the page faults take longer than the resampling.
np.empty(30 << 20, np.uint8)


@dataclass
class _Backends:
    given: Backend | None
    processes: Backend | None = None
    """Ours, once a user's function has proved slow enough to need them."""


_of_call: ContextVar[_Backends | None] = ContextVar("backends", default=None)


def given_backend() -> Backend | None:
    """The user's `executor`."""
    return backends.given if (backends := _of_call.get()) else None


@contextmanager
def using_executor(executor: Any = None) -> Iterator[_Backends]:
    backends = _Backends(None if executor is None else _backend(executor))
    token = _of_call.set(backends)
    try:
        yield backends
    finally:
        _of_call.reset(token)
        for backend in filter(None, (backends.given, backends.processes)):
            backend.close()


def uses_executor(function: Callable[P, R]) -> Callable[P, R]:
    """Gives all repeated work of a public function to its `executor` argument."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with using_executor(kwargs.get("executor")), one_display():
            return function(*args, **kwargs)

    return call


def _backend(executor: Any) -> Backend:
    if client := client_of(executor):
        return Cluster(client)
    if not isinstance(executor, Executor):
        raise InputError(
            f"The executor is {executor!r}. Pass a concurrent.futures.Executor or a Dask client. "
            "For Dask, run: pip install 'bootjack[dask]'"
        )
    workers = getattr(executor, "_max_workers", None) or available_cores()
    return (Threads if isinstance(executor, ThreadPoolExecutor) else Pool)(executor, workers)


def repeat(
    job: Job,
    total: int,
    chunk: int,
    workers: int,
    progress: bool | None,
    is_python: bool = False,
    each: float = 1.0,
    may_split: bool = False,
    takes_part: bool = False,
) -> Floats:
    """All `total` items of a job, computed `chunk` at a time. Each is `each` evaluations.

    The executor of the call, if there is one, takes the place of `workers`. Otherwise they are
    threads, or processes if the job `is_python`, which holds the interpreter's lock. With
    `may_split`, smaller chunks give the same values. With `takes_part`, the caller is one of
    the processes.
    """
    backend, advice = given_backend(), ""
    if is_python and workers == 1 and not backend and (cores := available_cores()) > 1:
        advice = ". " + keyword("workers", cores) + " may be faster."
    bar = Pass(progress, total, each, advice)
    try:
        if total > chunk and backend:
            return _elsewhere(backend, job, 0, total, chunk, bar)
        if total <= chunk or workers == 1:
            if may_split and bar.is_shown:
                return _joined(_in_brief_chunks(job, total, chunk), bar)
            return _here(job, 0, total, chunk, bar)
        if is_python:
            return _on_processes(job, total, chunk, workers, bar, takes_part)
        with closing(on_own_threads(job, _spans(0, total, chunk), workers)) as finished:
            return _joined(finished, bar)
    finally:
        bar.clear()


def in_parts(job: Callable[[int, int], list[R]], total: int, chunk: int, workers: int) -> list[R]:
    """For work on what this process holds, which no executor could do without a copy."""
    if total <= chunk:
        return job(0, total)
    with closing(on_own_threads(job, _spans(0, total, chunk), workers)) as finished:
        return [item for _, items in finished for item in items]


def threads_for(analysis: Callable[[], object]) -> int:
    """To repeat it on. A brief one is mostly Python, for whose lock threads would contend."""
    began = time.perf_counter()
    analysis()
    return available_cores() if time.perf_counter() - began > 0.0012 else 1


def _here(job: Job, first: int, total: int, chunk: int, bar: Pass | None = None) -> Floats:
    return _joined(in_order(job, _spans(first, total, chunk)), bar)


def _in_brief_chunks(job: Job, total: int, most: int) -> Iterator[tuple[Span, Floats]]:
    """They grow only while they are quick, so that a slow function does not hold up the display."""
    start, size = 0, 1
    while start < total:
        began, span = time.perf_counter(), (start, min(start + size, total))
        yield span, job(*span)
        start, size = span[1], min(size * (2 if time.perf_counter() - began < 0.1 else 1), most)


def _elsewhere(backend: Backend, job: Job, first: int, total: int, chunk: int, bar: Pass) -> Floats:
    """A task is several whole chunks."""
    chunks = -(-(total - first) // (chunk * backend.workers * backend.tasks_a_worker))
    spans = _spans(first, total, chunk * chunks)
    return _joined(backend.map(partial(_here, job, chunk=chunk), spans), bar)


def _spans(first: int, total: int, step: int) -> list[Span]:
    return [(start, min(start + step, total)) for start in range(first, total or 1, step)]


def _joined(finished: Iterator[tuple[Span, Floats]], bar: Pass | None) -> Floats:
    pieces: dict[Span, Floats] = {}
    for span, values in finished:
        pieces[span] = values
        if bar:
            bar.advance(span[1] - span[0])
    ordered = [pieces[span] for span in sorted(pieces)]
    return ordered[0] if len(ordered) == 1 else np.concatenate(ordered, axis=-1)


def _on_processes(
    job: Job, total: int, chunk: int, workers: int, bar: Pass, takes_part: bool
) -> Floats:
    import multiprocessing

    with nullcontext(own) if (own := _of_call.get()) else using_executor() as own:
        worth = WORTH_PROCESSES / (8 if takes_part and Helped.forks() else 1)
        trial, is_slow = ([], False) if own.processes else _try_out(job, total, chunk, worth)
        first = chunk * len(trial)
        bar.advance(first)
        if is_slow and not multiprocessing.current_process().daemon:  # that may have no children
            own.processes = Helped(workers - 1) if takes_part else Processes(workers)
        try:
            if own.processes:
                again = first - chunk * bool(trial)
                rest = _elsewhere(own.processes, job, again, total, chunk, bar)
                if not trial:
                    return rest
                _require_same(trial[-1], rest, partial(job, again, first))
                return np.concatenate([*trial, rest[..., trial[-1].shape[-1] :]], axis=-1)
        except Unsendable as error:
            warn([f"One worker is used. {error}"])
        return np.concatenate([*trial, _here(job, first, total, chunk, bar)], axis=-1)


def _try_out(job: Job, total: int, chunk: int, worth: float) -> tuple[list[Floats], bool]:
    """Up to two chunks, since the first may load kernels, and whether the rest is slow."""
    trial, is_slow = [], False
    for start in range(0, total - chunk, chunk)[:2]:
        began = time.perf_counter()
        trial.append(job(start, start + chunk))
        seconds = time.perf_counter() - began
        is_slow = seconds * (total - start - chunk) / chunk > worth
        if not is_slow or seconds > WORTH_PROCESSES > 0:
            break
    return trial, is_slow


def _require_same(here: Floats, there: Floats, once_more: Callable[[], Floats]) -> None:
    """A process imports modules afresh, and so misses what the caller has changed in them."""

    def is_same(other: Floats) -> bool:
        return np.allclose(here, other[..., : here.shape[-1]], 1e-6, 0.0, equal_nan=True)

    if here.dtype != object and not is_same(there) and is_same(once_more()):
        raise RunError(
            "The function gives other values in a worker process. It may read a module's variable "
            "that was set after the import: pass that to the function, or use "
            + keyword("workers", 1)
            + "."
        )
