"""Local worker processes, each of which may die and be replaced without troubling the others.

The standard pool and loky's break as a whole when one worker dies, and a daemon process, such as a
worker of `multiprocessing.Pool`, may not start them.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import Any

import cloudpickle

from varselect.errors import InputError
from varselect.runtime.pool import die_with, receive
from varselect.runtime.threads import ONE_THREAD


class Processes(Executor):
    """A task whose worker dies raises `BrokenExecutor`. A thread looks after each worker."""

    def __init__(self, count: int, key: str, packed: bytes) -> None:
        self._key, self._packed = key, packed
        self._tasks: SimpleQueue[Any] = SimpleQueue()
        self._running: dict[Connection, subprocess.Popen[bytes]] = {}
        self._lock, self._is_closed = threading.Lock(), False
        self._threads = [threading.Thread(target=self._feed, daemon=True) for _ in range(count)]
        for thread in self._threads:
            thread.start()

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        with self._lock:
            self._check_open()
            self._tasks.put((future := Future[Any](), partial(task, *args, **kwargs)))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Kill the workers. Their tasks, and those that are waiting, fail."""
        with self._lock:
            self._is_closed = True
            for process in self._running.values():
                process.kill()
        for _ in self._threads:
            self._tasks.put(None)
        for thread in self._threads:
            thread.join()

    def _check_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("the workers were stopped")

    def _feed(self) -> None:
        # A worker inherits the mask, and so leaves Ctrl-C to its parent from its first moment.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        worker = None
        with suppress(RuntimeError, OSError):
            worker = self._start()
        for future, task in iter(self._tasks.get, None):
            if not future.set_running_or_notify_cancel():
                continue
            try:
                worker = worker or self._start()
                worker.send_bytes(cloudpickle.dumps(task))
                result, error = pickle.loads(worker.recv_bytes())
            except (EOFError, OSError):
                self._end(worker)
                worker, error = None, BrokenExecutor()
            except Exception as failure:
                error = failure
            future.set_exception(error) if error else future.set_result(result)
        self._end(worker)

    def _start(self) -> Connection:
        ours, theirs = Pipe()
        call = f"serve({theirs.fileno()}, {os.getpid()}, {self._key!r})"
        command = [sys.executable, "-Pc", f"from {__name__} import serve; {call}"]
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        with self._lock, theirs:
            self._check_open()
            self._running[ours] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, env=environment, pass_fds=[theirs.fileno()]
            )
        with suppress(OSError):  # If it has died already, its first task finds that out.
            ours.send_bytes(self._packed)
        return ours

    def _end(self, worker: Connection | None) -> None:
        if worker:
            with self._lock, worker, self._running.pop(worker) as process:
                process.kill()


def serve(descriptor: int, parent: int, key: str) -> None:
    """A worker's whole life."""
    die_with(parent)
    with Connection(descriptor) as connection, suppress(EOFError, OSError):
        receive(key, connection.recv_bytes())
        while True:
            connection.send_bytes(cloudpickle.dumps(_outcome(connection.recv_bytes())))


def _outcome(task: bytes) -> tuple[Any, Exception | None]:
    try:
        return pickle.loads(task)(), None
    except Exception as error:
        if not isinstance(error, InputError):
            error.add_note(f"In a worker: {traceback.format_exc()}")
        return None, error
