"""Conquer any cuber's cubes on two real cores, time each one, and replay the times."""

import time
from concurrent.futures import FIRST_COMPLETED, wait
from typing import NamedTuple

from varselect.cnf.formula import Formula
from varselect.cnf.solver import Solver, Status
from varselect.cubing.estimate import finishing_times
from varselect.runtime.pool import shared_value
from varselect.runtime.workers import open_pool
from varselect.solving.conquer import attempt

CORES, WORKERS = 2, 16
MAX_TASKS = 1000

# In a worker: its share of the 16 incremental solvers, and the seconds that each has run.
_solvers: dict[int, Solver] = {}
_busy_s = [0.0] * (WORKERS // CORES)


class Conquest(NamedTuple):
    """`seconds` has the cubes in order, as far as they ran. Past the cap it gives lower bounds."""

    status: Status
    wall_s: float
    seconds: list[float]
    satisfiable_at: int | None

    def replay(self, workers: int) -> float:
        """The time if each cube goes, in order, to the first of `workers` that is free."""
        ends = finishing_times(self.seconds, workers)
        return max(ends) if self.satisfiable_at is None else ends[self.satisfiable_at]


def conquer(formula: Formula, cubes: list[list[int]], incremental: bool, cap_s: float) -> Conquest:
    size = len(cubes) // MAX_TASKS + 1
    waiting = list(range(0, len(cubes), size))[::-1]
    seconds, running, found = [0.0] * len(cubes), {}, None
    began = time.perf_counter()
    with open_pool(CORES, shared=formula) as pool:
        while (waiting or running) and found is None:
            while waiting and len(running) < CORES:
                first = waiting.pop()
                task = (pool.key, cubes[first : first + size], incremental)
                running[pool.executor.submit(_time_cubes, *task)] = (first, time.perf_counter())
            done, _ = wait(running, began + cap_s - time.perf_counter(), FIRST_COMPLETED)
            if not done:
                break
            for future in done:
                first, _ = running.pop(future)
                for position, (status, spent) in enumerate(future.result(), first):
                    seconds[position] = spent
                    found = position if status is Status.SAT else found
        now = time.perf_counter()
    for first, started in running.values():
        count = len(seconds[first : first + size])
        seconds[first : first + size] = [(now - started) / count] * count
    status = Status.UNKNOWN if waiting or running else Status.UNSAT
    return Conquest(status if found is None else Status.SAT, now - began, seconds, found)


def _time_cubes(key: str, cubes: list[list[int]], incremental: bool) -> list[tuple[Status, float]]:
    formula, results = shared_value(key), []
    for cube in cubes:
        began = time.perf_counter()
        if incremental:
            # Real workers do not see each other's lemmas, so neither do the replayed ones.
            turn = _busy_s.index(min(_busy_s))
            if turn not in _solvers:
                _solvers[turn] = Solver(formula.each_clause())
            status = _solvers[turn].run(None, cube).status
            _busy_s[turn] += time.perf_counter() - began
        else:
            status = attempt(formula, tuple(cube)).status
        results.append((status, time.perf_counter() - began))
        if status is Status.SAT:
            break
    return results
