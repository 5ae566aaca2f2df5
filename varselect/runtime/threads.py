"""Threads for work that is mostly in kernels, which do not hold the GIL."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# The Python between kernels does hold it, so more threads than this only queue up.
MAX_THREADS = 4
# On smaller formulas, handing over the GIL costs more than the threads gain.
THREADED_LITERALS = 200_000
# Each thread holds copies of its formula, at some 60 bytes a literal.
LITERALS_AT_ONCE = 12_000_000
_BAR_LOCK = threading.RLock()


def spare_cores() -> int:
    """How many cores this process should keep busy: one, if it is a worker itself."""
    if os.environ.get("OMP_NUM_THREADS") == "1":
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], literals: int
) -> list[Result]:
    """`literals` is the size of the formula that an item stands for."""
    count = min(spare_cores(), MAX_THREADS, len(items), LITERALS_AT_ONCE // max(1, literals))
    if count <= 1 or literals < THREADED_LITERALS:
        return [*map(function, items)]
    with ThreadPoolExecutor(count) as threads:
        return [*threads.map(function, items)]


def lock_bars_by_thread() -> None:
    """tqdm's own lock is a semaphore, which a signal leaves behind with a warning."""
    from tqdm import tqdm  # Slow to import.

    tqdm.set_lock(_BAR_LOCK)
