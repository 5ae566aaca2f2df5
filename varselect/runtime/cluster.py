"""A Dask cluster as a pool of workers."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from varselect.errors import InputError, missing_extra
from varselect.runtime.pool import Pool, Retrying, receive

try:
    from distributed import Client, KilledWorker, WorkerPlugin
    from distributed.client import ClosedClientError
except ImportError as error:
    raise InputError(missing_extra("--scheduler", "dask")) from error

CONNECT_TIMEOUT_S, LEAVE_TIMEOUT_S = 10, 1


class _Shared(WorkerPlugin):
    """The scheduler hands a plugin to each worker once, and also to those that join later."""

    def __init__(self, key: str, packed: bytes) -> None:
        self.name, self.packed = key, packed

    def setup(self, worker: Any) -> None:
        receive(self.name, self.packed)

    def teardown(self, worker: Any) -> None:
        receive(self.name, None)


@contextmanager
def cluster_pool(scheduler: str, key: str, packed: bytes) -> Iterator[Pool]:
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{scheduler}: no Dask scheduler answers there. Give one as tcp://HOST:PORT."
        ) from error
    threads = 1

    def count_threads() -> int:
        nonlocal threads
        with suppress(Exception):  # Without its scheduler, a client fails in many ways.
            threads = max(1, sum(client.nthreads().values()))
        return threads

    with client:
        client.register_plugin(_Shared(key, packed))
        executor = client.get_executor(pure=False)
        try:
            yield Pool(Retrying(executor, KilledWorker), count_threads, key)
        except KilledWorker as error:
            raise InputError(
                f"{scheduler}: a task killed several workers, perhaps for lack of memory."
            ) from error
        except (CancelledError, ClosedClientError) as error:
            raise InputError(
                f"{scheduler}: the scheduler is gone. The same command resumes."
            ) from error
        finally:
            with suppress(Exception):
                executor.shutdown(wait=False)
                # The reply waits for every worker, and one inside CaDiCaL may take minutes.
                forget = client.scheduler.unregister_worker_plugin
                client.sync(forget, name=key, callback_timeout=LEAVE_TIMEOUT_S)
