"""Runs the tasks of a job on threads or processes, through `concurrent.futures`.

What is here is what those executors lack: sending the data once, stopping a task that is running,
keeping the cause of an error, and replacing processes that have died.
"""

import gc
import hashlib
import io
import mmap
import pickle
import sys
import tempfile
import threading
import traceback
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import cloudpickle

from bootjack.core import interrupt
from bootjack.core.arrays import Floats
from bootjack.core.errors import RunError
from bootjack.core.messages import either, keyword
from bootjack.core.portable import Portable
from bootjack.core.process_wide import single_threaded

T = TypeVar("T")
Job = Callable[[int, int], Floats]
"""Computes items `start` to `stop`, along the last axis of its array."""
Span = tuple[int, int]
_UNFORKABLE = frozenset({"torch", "tensorflow", "jax", "cupy", "xgboost", "lightgbm", "catboost"})
"""A graphics card, or their pool of threads, would fail in a forked child."""


class Backend(ABC):
    """An executor, for the length of one public call."""

    tasks_a_worker = 32

    def __init__(self, executor: Any, workers: int) -> None:
        self.executor, self.workers = executor, workers

    @abstractmethod
    def map(self, job: Job, spans: Iterable[Span]) -> Iterator[tuple[Span, Floats]]:
        """The job's values for each span."""

    @abstractmethod
    def close(self) -> None:
        """Stop whatever still runs, and free what was sent."""

    def submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return self.executor.submit(function, *arguments, **options)
        except BrokenExecutor:
            raise
        except Exception as error:
            raise RunError(f"The executor takes no work ({error}). Pass a running one.") from error

    def completed(self, submit: Callable[[T], Any], tasks: deque[T]) -> Iterator[tuple[T, Any]]:
        """Each task with its finished future. The caller may add tasks meanwhile.

        They come in the order of the tasks, so that the first error is the one that a single worker
        would meet. Unlike `Executor.map`, it takes Dask's futures too, and notices a cancelled one.
        """
        done, submitted, running = SimpleQueue[Any](), deque[tuple[T, Any]](), set[int]()
        try:
            while tasks or submitted:
                interrupt.checkpoint()
                while tasks and len(running) < 2 * self.workers:  # so that no worker idles
                    future = submit(task := tasks.popleft())
                    submitted.append((task, future))
                    running.add(id(future))
                    future.add_done_callback(done.put)
                try:
                    future = done.get(timeout=0.1)  # or Windows misses Ctrl-C
                except Empty:
                    self.while_waiting()
                    continue
                if future.cancelled():  # a Dask client that is closing would never give a result
                    raise RunError("The executor was shut down or restarted. Run it again.")
                running.remove(id(future))
                while submitted and id(submitted[0][1]) not in running:
                    yield submitted.popleft()
        finally:
            for _, future in submitted:
                if not future.done():
                    future.cancel()

    def while_waiting(self) -> None:  # noqa: B027
        """May raise, to give up."""


class Threads(Backend):
    """They share this process's memory, so nothing is sent."""

    def __init__(self, executor: Executor, workers: int) -> None:
        super().__init__(executor, workers)
        self.closed = threading.Event()

    def map(self, job: Job, spans: Iterable[Span]) -> Iterator[tuple[Span, Floats]]:
        def task(span: Span) -> Floats:
            with interrupt.stopping_when(self.closed.is_set):
                return job(*span)

        for span, future in self.completed(lambda span: self.submit(task, span), deque(spans)):
            yield span, future.result()

    def close(self) -> None:
        self.closed.set()


@contextmanager
def own_threads(workers: int) -> Iterator[Executor]:
    """For work that another library schedules. Whatever still runs at the end is stopped."""
    ended = threading.Event()
    pool = ThreadPoolExecutor(workers, "bootjack", interrupt.stop_when, (ended.is_set,))
    try:
        yield pool
    finally:
        ended.set()
        pool.shutdown(wait=False, cancel_futures=True)


def in_order(job: Callable[[int, int], T], spans: Iterable[Span]) -> Generator[tuple[Span, T]]:
    for span in spans:
        interrupt.checkpoint()
        yield span, job(*span)


def on_own_threads(
    job: Callable[[int, int], T], spans: Sequence[Span], workers: int
) -> Generator[tuple[Span, T]]:
    """The job's values for each span, in order. The calling thread is one of the workers.

    Each takes the next span itself, since a future for every span makes a short job a third slower.
    The threads last for one job. A lasting pool would hang in a forked child, and Numba's own
    parallel loops are not safe under fork or from several threads.
    """
    unclaimed, ended = deque(spans), threading.Event()
    done, outcomes = SimpleQueue[tuple[Span, Any]](), dict[Span, Any]()

    def work_on_next(caught: type[BaseException]) -> bool:
        try:
            span = unclaimed.popleft()
        except IndexError:
            return False
        try:
            done.put((span, job(*span)))
        except caught as error:  # it is raised in its turn, as a single worker would meet it
            unclaimed.clear()
            done.put((span, error))
        return True

    def help_out() -> None:
        with interrupt.stopping_when(ended.is_set):
            while work_on_next(BaseException):
                pass

    try:
        for _ in range(min(workers, len(spans)) - 1):
            threading.Thread(target=help_out, name="bootjack").start()
        for span in spans:
            while span not in outcomes:
                interrupt.checkpoint()
                if not done.empty() or not work_on_next(Exception):
                    with suppress(Empty):
                        outcomes.update([done.get(timeout=0.1)])  # or Windows misses Ctrl-C
            if isinstance(outcome := outcomes.pop(span), BaseException):
                raise outcome
            yield span, outcome
    finally:
        unclaimed.clear()
        ended.set()


class Pool(Backend):
    """Processes, of which none can be addressed. So the job's buffers are files that each maps.

    A worker that cannot see the files asks for them, and keeps them.
    """

    def __init__(self, executor: Executor, workers: int) -> None:
        super().__init__(executor, workers)
        self._folder = tempfile.TemporaryDirectory(prefix="bootjack-", ignore_cleanup_errors=True)
        Path(self._folder.name, "running").touch()

    def map(self, job: Job, spans: Iterable[Span]) -> Iterator[tuple[Span, Floats]]:
        buffers, folder, left = serialize(job), self._folder.name, dict.fromkeys(spans)
        names = [name for name, _ in buffers]
        try:
            for name, contents in buffers:
                if not (path := Path(folder, name)).exists():
                    path.write_bytes(contents)
        except OSError as error:
            raise RunError(
                f"The data cannot be put in {folder} for the workers ({error.strerror}). Set "
                "TMPDIR to a folder with more room."
            ) from None

        def submit(task: tuple[Span, list[str]]) -> Any:
            sent = {name: bytearray(contents) for name, contents in buffers if name in task[1]}
            return self.submit(_run_from_files, folder, names, task[0], sent)

        while left:
            tasks = deque((span, list[str]()) for span in left)
            try:
                for (span, sent), future in self.completed(submit, tasks):
                    if isinstance(answer := future.result(), list):
                        tasks.appendleft((span, sent + answer))
                    else:
                        del left[span]
                        yield span, values_or_error(answer)
            except BrokenExecutor as error:
                self._restart(error)

    def _restart(self, error: BrokenExecutor) -> None:
        raise RunError(
            "A worker died, and the executor cannot go on. Make a new one, or use "
            + keyword("workers")
            + " or a Dask client, which replace a dead worker."
        ) from error

    def close(self) -> None:
        self._folder.cleanup()


class Processes(Pool):
    """Our own. They last for one call, so that they never run a module that was edited since."""

    _restarts = 2

    def __init__(self, workers: int) -> None:
        super().__init__(self._start(workers), workers)

    def _start(self, workers: int, context: Any = None) -> Any:
        from loky import ProcessPoolExecutor  # unlike the standard one, it never reruns __main__

        one_thread = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
        # Freezing spares a fork the copy of every page that collecting its garbage would touch.
        return ProcessPoolExecutor(workers, context=context, initializer=gc.freeze, env=one_thread)

    def _restart(self, error: BrokenExecutor) -> None:
        if not self._restarts:
            raise RunError(
                "Worker processes keep dying: the function may crash, or fill the memory. "
                "Try it with fewer workers, or with " + keyword("workers", 1) + "."
            ) from error
        self.executor, self._restarts = self._start(self.workers), self._restarts - 1

    def close(self) -> None:
        self.executor.shutdown(kill_workers=True)
        super().close()


class Helped(Processes):
    """The caller works too, for a job whose imports take a new process seconds.

    Where it can, it forks, which needs no imports. A fork that hangs costs only its share of the
    speed, since the caller never waits for it.
    """

    tasks_a_worker = 64

    @staticmethod
    def forks() -> bool:
        return sys.platform == "linux" and _UNFORKABLE.isdisjoint(sys.modules)

    def _start(self, workers: int, context: Any = None) -> Any:
        import multiprocessing

        forks = self.forks() and not hasattr(self, "executor")  # not again, if a fork has died
        return super()._start(workers, multiprocessing.get_context("fork") if forks else None)

    def map(self, job: Job, spans: Iterable[Span]) -> Iterator[tuple[Span, Floats]]:
        self._job = job
        with single_threaded():
            yield from super().map(job, spans)

    def completed(self, submit: Callable[[T], Any], tasks: deque[T]) -> Iterator[tuple[T, Any]]:
        """It never waits: in the end it repeats the tasks that the others still hold."""
        sent = list[tuple[Any, Any]]()
        while tasks or sent:
            interrupt.checkpoint()
            while tasks and len(sent) < 3 * self.workers:
                sent.append((task := tasks.popleft(), submit(task)))
            if finished := next((pair for pair in sent if pair[1].done()), None):
                sent.remove(finished)
                yield finished
                continue
            own: Any = tasks.popleft() if tasks else sent.pop()[0]
            (future := Future[bytes]()).set_result(pickle.dumps((self._job(*own[0]), None, None)))
            yield own, future


class Unsendable(RunError):
    """The job holds something that cannot leave this process."""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Portable):  # a result may leave its function behind; a job may not
            return Portable, (value.function,)
        return super().reducer_override(value)


def serialize(job: Job) -> list[tuple[str, memoryview]]:
    """The pickle and then its large arrays, each named by a hash of its contents.

    All passes of a call read the same data, so only the first has to send them.
    """
    arrays: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < 1 << 16:
            return True
        arrays.append(buffer.raw())
        return False

    file = io.BytesIO()
    try:
        _Pickler(file, 5, stays_inside).dump(job)
    except Exception as error:
        raise Unsendable(
            f"The function cannot be sent to another process ({error}). Let it open any lock, "
            "file or connection itself"
            + either(python=", or use threads: executor=ThreadPoolExecutor()")
            + "."
        ) from error
    return [(hashlib.sha256(part).hexdigest(), part) for part in (file.getbuffer(), *arrays)]


def values_or_error(answer: bytes) -> Floats:
    parts: tuple[Floats, BaseException | None, BaseException | None] = pickle.loads(answer)
    values, error, cause = parts
    if error is not None:
        raise error from cause
    return values


# The rest runs on a worker.

_received: dict[str, dict[str, bytearray]] = {}
"""On another machine: the buffers of the latest call."""


def _run_from_files(
    folder: str, names: list[str], span: Span, sent: dict[str, bytearray]
) -> bytes | list[str]:
    """The answer, or the names of the buffers that this worker lacks."""
    try:
        buffers: list[Any] = [_mapped(Path(folder, name)) for name in names]
        running: Path | None = Path(folder, "running")  # the caller gives up by removing it
    except OSError:
        kept = _received.get(folder, {}) | sent
        if lacking := [name for name in names if name not in kept]:
            return lacking
        _received.clear()
        _received[folder] = kept
        buffers, running = [kept[name] for name in names], None
    with single_threaded():
        return run_serialized(buffers, span, lambda: running is not None and not running.exists())


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:  # writable, or the kernels would be compiled again
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def run_serialized(buffers: Sequence[Any], span: Span, is_cancelled: Callable[[], bool]) -> bytes:
    """An error goes back as a value, since executors would drop its cause."""
    try:
        with interrupt.stopping_when(is_cancelled, every=0.05):
            return bytes(cloudpickle.dumps((_deserialize(buffers)(*span), None, None)))
    except interrupt.Cancelled:
        return pickle.dumps((None, RunError("The task was cancelled. Run it again."), None))
    except Exception as error:
        origin = error.__cause__ or error
        origin.add_note("On a worker:\n" + "".join(traceback.format_tb(origin.__traceback__)))
        return bytes(cloudpickle.dumps((None, _sendable(error), _sendable(error.__cause__))))


def _deserialize(buffers: Sequence[Any]) -> Job:
    try:
        job: Job = pickle.loads(buffers[0], buffers=buffers[1:])
    except (ImportError, AttributeError) as error:
        raise RunError(
            f"A worker cannot load the function ({error}). Install its module on the workers, or "
            "send it along with cloudpickle.register_pickle_by_value(module)."
        ) from error
    return job


def _sendable(error: BaseException | None) -> BaseException | None:
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error
