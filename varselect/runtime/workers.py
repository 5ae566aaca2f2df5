"""Executors for labelling and conquering: local processes, or the workers of a Dask cluster."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from varselect.errors import InputError, check_at_least
from varselect.runtime.pool import Pool, Retrying, die_with, receive


def count_workers(workers: int | None) -> int:
    """`workers`, or every core that this process may use."""
    check_at_least(1, workers=workers)
    if workers is None:
        import loky  # A twentieth of a second, which cubing for a given number can do without.

        return loky.cpu_count()
    return workers


@contextmanager
def open_pool(
    workers: int | None = None, scheduler: str | None = None, shared: Any = None
) -> Iterator[Pool]:
    """Send `shared` once to each worker. Leaving the block stops the tasks that are left."""
    key, packed = uuid.uuid4().hex, pickle.dumps(shared, pickle.HIGHEST_PROTOCOL)
    if scheduler is not None:
        from varselect.runtime.cluster import cluster_pool  # Dask is an extra, and slow to import.

        with cluster_pool(scheduler, key, packed) as pool:
            yield pool
        return
    from varselect.runtime.processes import Processes  # Cubing can do without it.

    count = count_workers(workers)
    with Processes(count, key, packed) as processes:
        try:
            yield Pool(Retrying(processes, BrokenExecutor), lambda: count, key)
        except BrokenExecutor as error:
            raise InputError(
                "a task killed several workers, perhaps for lack of memory. Use fewer --workers."
            ) from error


def can_fork() -> bool:
    """A copy would inherit other threads' locks, and a daemon may have no children."""
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return False
    return _count_threads() == 1 or (threading.active_count() == 1 and _others_are_openblas())


def _count_threads() -> int:
    """Unlike `threading`, this counts those that libraries such as torch and Arrow start."""
    return len([*Path("/proc/self/task").iterdir()])


def _others_are_openblas() -> bool:
    """NumPy's OpenBLAS does no harm, since it stops its threads before each fork."""
    from threadpoolctl import ThreadpoolController  # The commands start no such thread.

    pools = ThreadpoolController().select(threading_layer="pthreads").lib_controllers
    for pool in pools:
        pool.set_num_threads(pool.num_threads)  # Restarts them, so that their number is known.
    return _count_threads() == 1 + sum(pool.num_threads - 1 for pool in pools)


@contextmanager
def forked_pool(count: int, shared: Any) -> Iterator[Pool]:
    """Copies of this process as it is at the first task. They start in milliseconds."""
    key, context = uuid.uuid4().hex, multiprocessing.get_context("fork")
    with ProcessPoolExecutor(count, context, _start, (os.getpid(), key, shared)) as executor:
        yield Pool(executor, lambda: count, key)


def _start(parent: int, key: str, shared: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent.
    die_with(parent)
    receive(key, shared)
