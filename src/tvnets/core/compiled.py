"""How inner loops are compiled, and kept on disk."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from numbers import Number
from types import CodeType
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops vectorise. NaN and infinity keep their meaning, because gaps are NaN.
# Functions are merged into their callers. A call would count references to every array, and would reach a differently
# optimised copy in the run that compiles than in later ones, which changes the last digits.
# No function is passed as a value, so compiling a C entry point for each would be wasted.
_OPTIONS = {"nogil": True, "forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_FAST_MATH = ("reassoc", "contract", "nsz")


def compiled(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk where a folder is writable.

    It may use compiled functions and numeric constants from other files, if they are imported by name.
    """
    dispatcher = numba.njit(fastmath=set(_FAST_MATH), **_OPTIONS)(function)
    dispatcher.compile = _without_collection()(dispatcher.compile)
    # Where no folder is writable, or Numba's private `_cache` has changed, each run compiles.
    with suppress(RuntimeError, AttributeError):
        no_cache = dispatcher._cache
        dispatcher.enable_caching()
        dispatcher._cache = _Cache(function, dispatcher._cache, no_cache)
    return cast(Function, dispatcher)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Compiling makes millions of objects, and searching them for garbage as they come takes a sixth of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class _Cache:
    """Numba's cache notices changes only in a function's own file. This one follows all that is compiled into it.

    Any failure, of the disk or of Numba's private interface, costs a compilation and not the run. A call that is not
    known here goes to `no_cache`, since on the disk it could find older machine code.
    """

    def __init__(self, function: Callable[..., Any], on_disk: Any, no_cache: Any) -> None:
        self._function, self._on_disk, self._no_cache = function, on_disk, no_cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._no_cache, name)

    def load_overload(self, sig: Any, *args: Any, **options: Any) -> Any:
        with self._forgetting_on_failure():
            return self._on_disk.load_overload(self._key(sig), *args, **options)

    def save_overload(self, sig: Any, *args: Any, **options: Any) -> None:
        with self._forgetting_on_failure():
            self._on_disk.save_overload(self._key(sig), *args, **options)

    def _key(self, sig: Any) -> tuple[Any, str]:
        parts = [_OPTIONS, _FAST_MATH, *_ingredients(self._function.__code__, self._function.__globals__, set())]
        return sig, sha256(repr(parts).encode()).hexdigest()

    @contextmanager
    def _forgetting_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # a damaged file can raise anything
            with suppress(Exception):
                self._on_disk.flush()  # the index is written first, and could now point to older machine code


def _ingredients(code: CodeType, names: dict[str, Any], seen: set[str]) -> Iterator[object]:
    """The bytecode and constants of a function, and of the compiled functions that it calls."""
    yield code.co_code, code.co_names
    for constant in code.co_consts:
        yield from _ingredients(constant, names, seen) if isinstance(constant, CodeType) else [constant]
    for name in code.co_names:
        value: Any = names.get(name)
        if isinstance(value, Number | tuple):
            yield value
        elif is_jitted(value):
            callee = value.py_func
            yield (label := f"{callee.__module__}.{callee.__name__}"), callee.__defaults__
            if label not in seen:
                seen.add(label)
                yield from _ingredients(callee.__code__, callee.__globals__, seen)
