"""The cache of compiled code, as successive processes see it."""

import gc
import os
import subprocess
import sys

import pytest
from numba import TypingError

from tvnets.core.compiled import compiled

CALLER = """
from tvnets.core.compiled import compiled
from callee import OFFSET, scale

@compiled
def apply(x):
    return scale(x) + OFFSET

print(apply(1), sum(apply.stats.cache_hits.values()))
"""
CALLEE = """
from tvnets.core.compiled import compiled
OFFSET, FACTOR = 100, 2

@compiled
def scale(x):
    return FACTOR * x
"""


@pytest.fixture
def run(tmp_path):
    """Gives the caller's result, and whether its machine code came from the cache."""
    (tmp_path / "caller.py").write_text(CALLER)

    def run(callee=CALLEE):
        (tmp_path / "callee.py").write_text(callee)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        output = subprocess.check_output([sys.executable, "-B", tmp_path / "caller.py"], env=environment)
        return tuple(map(int, output.split()))

    return run


def test_a_change_in_another_file_compiles_its_callers_again(run):
    assert run() == (102, False)
    assert run() == (102, True)
    assert run(CALLEE.replace("100, 2", "200, 2")) == (202, False)
    assert run(CALLEE.replace("100, 2", "100, 5")) == (105, False)
    assert run(CALLEE.replace("FACTOR * x", "FACTOR + x")) == (103, False)


def test_a_damaged_cache_is_rebuilt_and_an_unwritable_one_is_passed_over(run, tmp_path):
    run()
    for path in tmp_path.glob("cache/*/*.nbi"):
        path.write_bytes(b"")
    assert run() == (102, False)
    assert run() == (102, True)
    for path in tmp_path.glob("cache/*/*.nbc"):
        path.unlink()
        path.mkdir()
    assert run() == (102, False)


@pytest.mark.parametrize(
    "change",
    [
        "del Dispatcher.enable_caching",
        "del Cache.flush; Cache.load_overload = Cache.save_overload = lambda self: None",
        # The dispatcher reaches the disk by a name that is new.
        "Cache.load, NullCache.load = Cache.load_overload, NullCache.load_overload\n"
        "source = textwrap.dedent(inspect.getsource(Dispatcher.compile)).replace('load_overload', 'load')\n"
        "exec(source, vars(inspect.getmodule(Dispatcher)), found := {}); Dispatcher.compile = found['compile']",
    ],
    ids=["no switch", "other arguments", "other names"],
)
def test_a_numba_with_another_cache_compiles_afresh(run, change):
    future = (
        "import inspect, textwrap\n"
        "from numba.core.caching import Cache, NullCache\n"
        "from numba.core.dispatcher import Dispatcher\n"
        f"{change}\n{CALLEE}"
    )
    assert run() == (102, False)
    assert run(future.replace("100, 2", "100, 5")) == (105, False)


@pytest.mark.parametrize("enabled", [True, False])
def test_garbage_collection_is_left_as_it_was_even_if_compiling_fails(enabled):
    gc.enable() if enabled else gc.disable()
    try:
        with pytest.raises(TypingError):
            compiled(lambda x: x.nothing)(1)
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
