"""Puts a file's rows on a Dask cluster, for `--scheduler`."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from tvnets.data.source import Task
from tvnets.data.table import Table, as_table
from tvnets.errors import DataError
from tvnets.progress import steps

PART_CELLS = 2**22  # 32 MB, which outweighs Dask's cost for each task


@contextmanager
def on_cluster(address: str, data: Any, align: bool | None, read_options: dict[str, Any] | None) -> Iterator[Table]:
    """The table, read here and sent part by part. So every layout works, and workers need not see the file."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise DataError("--scheduler needs Dask. Install it with: pip install 'tvnets[dask]'") from None
    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise DataError(f"No Dask scheduler answers at {address}: {error}. Check the address.") from None
    with client:
        try:
            yield _sent(as_table(data, align=align, read_options=read_options), client)
        except (CancelledError, KilledWorker) as error:
            raise DataError(f"The cluster at {address} lost a worker, and its rows with it. Run it again.") from error


def _sent(table: Table, client: Any) -> Table:
    from dask.delayed import delayed

    from tvnets.data.cluster import Partitions

    if not (threads := sum(client.nthreads().values())):
        raise DataError(f"The cluster at {client.scheduler.address} has no workers. Start some with `dask worker`.")
    trials, rows, n_series = table.panel.source.shape
    length = max(min(PART_CELLS // (trials * n_series), -(-rows // threads)), 1)
    tasks = [Task(start, min(start + length, rows), np.ascontiguousarray) for start in range(0, rows, length)]
    blocks = steps(table.panel.source.run(tasks), "Sending rows", len(tasks))
    parts = [delayed(client.scatter(block, hash=False)) for block in blocks]
    source = Partitions(parts, [task.stop - task.start for task in tasks], trials, n_series)
    return replace(table, panel=replace(table.panel, source=source))
