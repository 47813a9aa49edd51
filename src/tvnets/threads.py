"""Independent pieces of work on Python threads, with the same result for any number of them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from threading import Lock
from typing import TypeVar

import scipy.linalg  # noqa: F401 (loads SciPy's own BLAS, so that the controller sees it)
from threadpoolctl import ThreadpoolController

from tvnets.errors import DataError

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_THREADS = 2e7  # arithmetic operations; below this, starting threads costs more than it saves
PIECES = 16  # ranges per job: enough to balance uneven work

# A new thread sees the default, so work inside a worker stays serial.
_threads: ContextVar[int] = ContextVar("threads", default=1)


class _SerialBlas:
    """Holds BLAS to one thread while any caller is inside. Its threaded sums round differently by thread count."""

    def __init__(self) -> None:
        self._lock, self._callers, self._undo = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._undo.enter_context(_controller().limit(limits=1, user_api="blas"))
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._undo.close()


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


_serial_blas = _SerialBlas()


@contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    """Let `each` use `n_jobs` threads inside this block. None and -1 mean all cores."""
    if n_jobs is None or n_jobs == -1:
        n_jobs = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(n_jobs, Integral) or n_jobs < 1:
        raise DataError(f"n_jobs must be a whole number from 1 up, or -1 for all cores, not {n_jobs!r}.")
    token = _threads.set(int(n_jobs))
    try:
        with _serial_blas:
            yield
    finally:
        _threads.reset(token)


def each(work: Callable[[Item], Result], items: Iterable[Item], operations: float = WORTH_THREADS) -> Iterator[Result]:
    """`map` in order. It runs only a few items ahead of the reader, so memory stays bounded."""
    threads = _threads.get()
    if threads == 1 or operations < WORTH_THREADS:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def in_ranges(work: Callable[[int, int], object], count: int, operations: float) -> None:
    """Call `work(start, stop)` on ranges that cover `count` independent items, such as targets."""
    if _threads.get() == 1 or operations < WORTH_THREADS:
        work(0, count)
        return
    step = -(-count // PIECES)
    deque(each(lambda start: work(start, min(start + step, count)), range(0, count, step)), maxlen=0)
