"""Independent pieces of work on Python threads or on a cluster, with the same result for any number of them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from numbers import Integral
from threading import Lock, get_ident
from typing import Any, Protocol, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401 (loads SciPy's own BLAS, so that the controller sees it)
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from tvnets.core.errors import DataError

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_THREADS = 2e7  # arithmetic operations; below this, starting threads costs more than it saves
WORTH_WORKERS = 1e9  # about a second on one core; for less, shipping the inputs to a cluster is not repaid
PIECES = 16  # ranges per job: enough to balance uneven work


class Workers(Protocol):
    """Other processes, such as a cluster's."""

    @property
    def threads(self) -> int: ...

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """`map` in order. `work` is sent once, with all that it holds."""


# A new thread sees the defaults, so work inside a worker stays serial.
_threads: ContextVar[int] = ContextVar("threads", default=0)  # 0 outside any `using_threads`
_workers: ContextVar[Workers | None] = ContextVar("workers", default=None)


class _SerialBlas:
    """Holds BLAS to one thread while any caller is inside. Its threaded sums round differently by thread count.

    Some builds have a limit for each thread, so every thread sets and restores its own. Others have one for the
    process, which only the thread that set it may change. Where callers overlap, a short-lived thread puts that one
    right, and so leaves it to nobody.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._limits: dict[int, Any] = {}  # by thread
        self._first: Any = None  # the limit that knows the counts from before any caller

    @contextmanager
    def held(self) -> Iterator[None]:
        thread = get_ident()
        if thread in self._limits:
            yield
            return
        with self._lock:
            self._limits[thread] = _limit_blas().__enter__()
            self._first = self._first or self._limits[thread]
        try:
            yield
        finally:
            with self._lock:
                limit = self._limits.pop(thread)
                limit.__exit__(None, None, None)
                if self._limits or limit is not self._first:
                    with ThreadPoolExecutor(1) as other:
                        other.submit(_limit_blas if self._limits else self._first.restore_original_limits).result()
                self._first = self._first if self._limits else None


def _limit_blas() -> Any:
    return _controller().limit(limits=1, user_api="blas")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


_serial_blas = _SerialBlas()


@contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    """Let `each` use `n_jobs` threads inside this block. -1 means all cores, as does None unless a caller chose."""
    n_jobs = _threads.get() or None if n_jobs is None else n_jobs
    if n_jobs is None or n_jobs == -1:
        n_jobs = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(n_jobs, Integral) or n_jobs < 1:
        raise DataError(f"n_jobs must be a whole number from 1 up, or -1 for all cores, not {n_jobs!r}.")
    threads, workers = _threads.set(int(n_jobs)), _workers.set(None)
    try:
        with _serial_blas.held():
            yield
    finally:
        _threads.reset(threads)
        _workers.reset(workers)


def may_use_threads(count: int) -> bool:
    """Whether a library's own pool of that many threads stays within `n_jobs`."""
    return 1 < count <= _threads.get()


def use_workers(workers: Workers | None) -> None:
    """Let `each_anywhere` and `fill_rows` use these workers until the enclosing `using_threads` ends."""
    _workers.set(workers)


def each(work: Callable[[Item], Result], items: Iterable[Item], operations: float = WORTH_THREADS) -> Iterator[Result]:
    """`map` in order. It runs only a few items ahead of the reader, so memory stays bounded."""
    threads = _threads.get()
    if threads <= 1 or operations < WORTH_THREADS or (isinstance(items, Sized) and len(items) < 2):
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads, initializer=_limit_blas) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def in_ranges(work: Callable[[int, int], object], count: int, operations: float) -> None:
    """Call `work(start, stop)` on ranges that cover `count` independent items, such as targets."""
    if _threads.get() <= 1 or operations < WORTH_THREADS:
        work(0, count)
        return
    deque(each(lambda span: work(*span), _ranges(count, PIECES)), maxlen=0)


def each_anywhere(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`each`, but on the workers if there are any. So `work` must pickle, and change nothing outside itself."""
    workers = _workers.get()
    return each(work, items) if workers is None else workers.map(work, items)


def fill_rows(work: Callable[..., object], outputs: Sequence[NDArray[Any]], operations: float) -> None:
    """`in_ranges` for a `work(start, stop, *outputs)` that pickles, and writes only those rows of arrays of zeros.

    A large job goes to the workers, if they have more threads than there are here.
    """
    workers, count = _workers.get(), len(outputs[0])
    if workers is None or operations < WORTH_WORKERS or (threads := workers.threads) <= _threads.get():
        in_ranges(lambda start, stop: work(start, stop, *outputs), count, operations)
        return
    spans, layouts = _ranges(count, max(PIECES, threads)), [(output.shape, output.dtype) for output in outputs]
    for (start, stop), parts in zip(spans, workers.map(partial(_filled, work, layouts), spans), strict=True):
        for output, part in zip(outputs, parts, strict=True):
            output[start:stop] = part


def _filled(work: Callable[..., object], layouts: list[Any], span: tuple[int, int]) -> list[NDArray[Any]]:
    outputs = [np.zeros(*layout) for layout in layouts]  # the rows that stay untouched take no memory
    work(*span, *outputs)
    return [output[slice(*span)].copy() for output in outputs]


def _ranges(count: int, pieces: int) -> list[tuple[int, int]]:
    step = -(-count // pieces)
    return [(start, min(start + step, count)) for start in range(0, count, step)]
