"""A pool of workers, and the value that it shares with each of them."""

import pickle
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, NamedTuple

# In a worker: what each pool that it serves has sent it, pickled until it is first used.
_received: dict[str, Any] = {}


class Pool(NamedTuple):
    """A task gets the pool's `shared` value from `shared_value(pool.key)`."""

    executor: Executor
    count_workers: Callable[[], int]  # A cluster grows and shrinks.
    key: str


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
