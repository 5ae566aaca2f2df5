"""How a command lives as a process: its messages, its clock, and the signals that stop it."""

import atexit
import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from varselect.errors import printable

_STOPPING = (signal.SIGTERM, signal.SIGHUP)


class TextOnly(logging.Formatter):
    """A file's name may hold characters that a terminal would obey."""

    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(map(printable, super().format(record).split("\n")))


class OutOfTime(BaseException):
    pass


@contextmanager
def stopping_as_ctrl_c() -> Iterator[None]:
    """On SIGTERM or SIGHUP, clean up as for Ctrl-C, and only then die of that signal."""
    owner = os.getpid()

    def die(number: int) -> None:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    def stop(number: int, frame: object) -> None:
        if os.getpid() != owner:  # A library's forked worker, which has nothing to clean up.
            die(number)
        if not received:  # `timeout` sends the signal twice.
            received.append(number)
            raise KeyboardInterrupt

    def die_if_stopped() -> None:
        if received and os.getpid() == owner:
            die(received[0])

    received: list[int] = []
    atexit.register(die_if_stopped)  # Before libraries register theirs, so that it runs after.
    # Under nohup, SIGHUP stays ignored.
    handled = [n for n in _STOPPING if signal.getsignal(n) is signal.SIG_DFL and _is_main_thread()]
    for number in handled:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in () if received else handled:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def until(deadline: float | None) -> Iterator[None]:
    """Raise `OutOfTime` at that `time.monotonic`, even in a read that waits for a pipe."""

    def expire(number: int, frame: object) -> None:
        raise OutOfTime

    if deadline is None or not _is_main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGALRM, expire)
    try:
        signal.setitimer(signal.ITIMER_REAL, min(max(deadline - time.monotonic(), 1e-6), 1e8))
        yield
    except ImportError:  # How a compiled module reports that its import was interrupted.
        if time.monotonic() < deadline:
            raise
        raise OutOfTime from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
