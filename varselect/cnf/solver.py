"""CaDiCaL 1.9.5 behind one narrow interface: clauses in, a status and counts out."""

import ctypes
import errno
import os
import signal
import tempfile
import time
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import BinaryIO, NamedTuple

import pysolvers
from pysat.solvers import Cadical195

from varselect.errors import InputError

# PySAT cannot interrupt CaDiCaL, so a timeout is checked between slices of this many conflicts.
TIMEOUT_SLICE_CONFLICTS = 1000

_LIBC = ctypes.CDLL(None)
_Unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
_unwrap = _Unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))

Clauses = Iterable[Sequence[int]]


class Status(StrEnum):
    SAT = "SAT"
    UNSAT = "UNSAT"
    UNKNOWN = "UNKNOWN"  # The budget ran out, so the counts are only lower bounds.

    def __bool__(self) -> bool:
        if self is Status.UNKNOWN:
            raise InputError("the status is UNKNOWN, so neither true nor false. Compare `status`.")
        return self is Status.SAT


class Work(NamedTuple):
    status: Status
    conflicts: int
    decisions: int
    propagations: int


class Solver:
    """A fresh solver, to use in `with`. Its memory follows the largest variable.

    It writes a DRAT proof as text to `proof`, which must be open for reading and writing.
    """

    def __init__(
        self, clauses: Clauses, units: Iterable[int] = (), proof: BinaryIO | None = None
    ) -> None:
        self._solver = Cadical195()
        # The wrapper's add_clause costs as much again as the call that it wraps.
        add_clause, handle = pysolvers.cadical195_add_cl, self._solver.cadical
        self._trace = None
        if proof:
            # PySAT's own way to a proof goes through lists of strings, at 3 MB a second.
            self._solver.configure({"binary": 0})
            self._trace = pysolvers.cadical195_tracepr(handle, os.dup(proof.fileno()))
        for unit in units:
            add_clause(handle, [unit])
        for clause in clauses:
            add_clause(handle, clause)

    def __enter__(self) -> "Solver":
        return self

    def __exit__(self, *exception: object) -> None:
        self._solver.delete()
        if self._trace is not None and not _close(self._trace):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "the proof")

    def add(self, clause: Sequence[int]) -> None:
        pysolvers.cadical195_add_cl(self._solver.cadical, clause)

    def run(self, conflict_budget: int | None = None, assumptions: Sequence[int] = ()) -> Work:
        """Go on solving. The counts are those of all runs so far."""
        self._solver.conf_budget(-1 if conflict_budget is None else conflict_budget)
        try:
            answer = self._solver.solve_limited(assumptions)
        except pysolvers.error as error:  # PySAT's way of reporting Ctrl-C.
            # It jumps out of its own handler, which stays installed and keeps the signal blocked.
            signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
            raise KeyboardInterrupt from error
        counts = self._solver.accum_stats()
        status = {True: Status.SAT, False: Status.UNSAT, None: Status.UNKNOWN}[answer]
        return Work(status, counts["conflicts"], counts["decisions"], counts["propagations"])

    def model(self) -> list[int]:
        return self._solver.get_model()


def _close(trace: object) -> bool:
    """Close the C stream that PySAT leaves open, and return whether all of it was written.

    CaDiCaL does not report the lines that it fails to write, but the stream remembers.
    """
    stream = ctypes.c_void_p(_unwrap(trace, None))
    return not _LIBC.ferror(stream) | _LIBC.fclose(stream)


def solve(
    clauses: Clauses, conflict_budget: int | None = None, timeout_s: float | None = None
) -> Work:
    with Solver(clauses) as solver:
        if timeout_s is None or conflict_budget is None:
            return solver.run(conflict_budget)
        deadline = time.perf_counter() + timeout_s
        work = Work(Status.UNKNOWN, 0, 0, 0)
        while work.status is Status.UNKNOWN and work.conflicts < conflict_budget:
            work = solver.run(min(TIMEOUT_SLICE_CONFLICTS, conflict_budget - work.conflicts))
            if time.perf_counter() >= deadline:
                break
        return work


def proof_prefix(clauses: Clauses, conflict_budget: int) -> list[list[int]]:
    """Return the lemmas that a fresh solver adds within the budget."""
    with tempfile.TemporaryFile() as proof:
        with Solver(clauses, proof=proof) as solver:
            solver.run(conflict_budget)
        proof.seek(0)
        return [list(map(int, line.split()[:-1])) for line in proof if not line.startswith(b"d")]
