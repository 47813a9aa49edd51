"""BLAS runs on one thread inside, and as before afterwards."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tvnets.core.threads import each, using_threads


def counts(_=None):
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.mark.parametrize("first_to_leave", [0, 1])
def test_callers_that_overlap_leave_blas_as_it_was(first_to_leave):
    with ThreadPoolExecutor(1) as setter:
        original = setter.submit(threadpool_limits, 2, "blas").result()
    before, blocks = counts(), [using_threads(2), using_threads(2)]
    if not before:
        pytest.skip("this BLAS cannot be limited")
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        callers = [one, other]
        for caller, block in zip(callers, blocks, strict=True):
            caller.submit(block.__enter__).result()
        for leaving in (first_to_leave, 1 - first_to_leave):
            assert callers[leaving].submit(lambda: list(each(counts, range(3)))).result() == [{1}] * 3
            callers[leaving].submit(blocks[leaving].__exit__, None, None, None).result()
        assert counts() == before
        with threadpool_limits(1):
            assert counts() == {1}
    with original:
        pass
