"""Let torch's threads spin between operations only while they have the cores to themselves.

Spinning makes a small model train up to twice as fast on a quiet machine, and many times slower
beside a busy process. OMP_WAIT_POLICY is fixed once torch has loaded. But GNU OpenMP also stops
spinning while it has more threads than cores, idle ones included, and those can come and go.
"""

import os
import sys
import threading
import time
from functools import cache
from pathlib import Path

import torch

WATCH_S = 0.2
# Other processes may take this much of a core before it counts as busy.
SLACK_CORES = 0.3


def spin_only_when_alone() -> None:
    if sys.platform == "linux" and torch.get_num_threads() > 1:
        _start_watching(os.getpid())


@cache
def _start_watching(process: int) -> None:
    threading.Thread(target=_watch, daemon=True).start()


def _watch() -> None:
    def idle_team(is_quiet: threading.Event) -> None:
        torch.ones(1 << 20)  # OpenMP keeps this thread's team until the thread ends.
        is_quiet.wait()

    while True:
        if _is_crowded():
            is_quiet, cores = threading.Event(), len(os.sched_getaffinity(0))
            for _ in range(cores // max(1, torch.get_num_threads() - 1)):
                threading.Thread(target=idle_team, args=[is_quiet], daemon=True).start()
            while _is_crowded():
                pass
            is_quiet.set()


def _is_crowded() -> bool:
    """Whether, over the next moment, other processes leave torch fewer cores than it uses."""
    began, before = time.monotonic(), _available_seconds()
    time.sleep(WATCH_S)
    cores = (_available_seconds() - before) / (time.monotonic() - began)
    return cores < torch.get_num_threads() - SLACK_CORES


def _available_seconds() -> float:
    """The time so far that this process has run, or that its cores have been idle."""
    names = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    rows = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    ticks = sum(int(row[4]) + int(row[5]) for row in rows if row and row[0] in names)
    return time.process_time() + ticks / os.sysconf("SC_CLK_TCK")
