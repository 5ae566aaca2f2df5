"""What all pools of workers have in common: a shared value, and tasks that outlive a worker."""

import ctypes
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future
from functools import partial
from typing import Any, NamedTuple

# A task that has seen this many workers die is taken to be what kills them.
MAX_TRIES = 8
_PR_SET_PDEATHSIG = 1

# In a worker: what each pool that it serves has sent it, pickled until it is first used.
_received: dict[str, Any] = {}


class Pool(NamedTuple):
    """A task gets the pool's `shared` value from `shared_value(pool.key)`."""

    executor: Executor
    count_workers: Callable[[], int]  # A cluster grows and shrinks.
    key: str


class Retrying(Executor):
    """Submits a task again if it fails with `death`, the error for a worker that died."""

    def __init__(self, executor: Executor, death: type[Exception]) -> None:
        self._executor, self._death = executor, death

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        outcome = Future[Any]()
        outcome.set_running_or_notify_cancel()
        self._try(partial(self._executor.submit, task, *args, **kwargs), outcome, MAX_TRIES)
        return outcome

    def _try(self, submit: Callable[[], Future[Any]], outcome: Future[Any], tries: int) -> None:
        def finish(done: Future[Any]) -> None:
            error = CancelledError() if done.cancelled() else done.exception()
            if isinstance(error, self._death) and tries > 1:
                self._try(submit, outcome, tries - 1)
            elif error:
                outcome.set_exception(error)
            else:
                outcome.set_result(done.result())

        try:
            submit().add_done_callback(finish)
        except Exception as error:  # The pool has closed, or its cluster is lost.
            outcome.set_exception(error)


def shared_value(key: str) -> Any:
    value = _received[key]
    if isinstance(value, bytes):
        value = _received[key] = pickle.loads(value)
    return value


def receive(key: str, packed: bytes | None) -> None:
    """Keep a pool's shared value in this worker, or with None forget it."""
    if packed is None:
        _received.pop(key, None)
    else:
        _received[key] = packed


def die_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if sys.platform == "linux":  # CaDiCaL holds the GIL, so the thread can only act between solves.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=watch, daemon=True).start()
