"""Estimate the time to cube and conquer a formula, by solving a sample of its cubes.

Cube times have a heavy tail, which uniform samples miss. So cubes are drawn in proportion to their
predicted cost, and the samples tell how many seconds a unit of that cost stands for.
"""

import heapq
import math
import os
import threading
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

import numpy as np

from varselect.cnf.dimacs import FormulaLike, as_formula
from varselect.cnf.formula import Formula
from varselect.cnf.solver import Solver, Status
from varselect.cnf.variable_set import Variables
from varselect.cubing.cuber import leaves_of
from varselect.cubing.settings import DEFAULT_SETTINGS, CuberSettings
from varselect.errors import check_seconds
from varselect.heuristics.weights import Floats
from varselect.runtime.files import PathLike
from varselect.runtime.pool import shared_value
from varselect.runtime.workers import count_workers, open_pool
from varselect.selector.protocol import Selector

# Without a budget, sampling ends when it and cubing have cost this share of the estimate,
COST_SHARE, MIN_SAMPLES = 0.08, 8
DEFAULT_BUDGET_S = 60.0  # or after this long.
# This share of the draws is uniform, since even a cube of no predicted cost takes time to load.
UNIFORM_SHARE = 0.1


class Estimate(NamedTuple):
    """Times include cubing. `interval` is that of `core_seconds`, and None is no upper end."""

    core_seconds: float
    interval: tuple[float, float | None]
    wall_seconds: float
    is_lower_bound: bool  # A sample ran out of time.
    status: Status  # SAT if a sample was, and UNSAT if every cube was refuted.
    workers: int
    cubes: int
    samples: int
    spent_core_seconds: float


class Sample(NamedTuple):
    status: Status
    seconds: float


def estimate(
    formula: FormulaLike,
    model: Selector | PathLike | None = None,
    *,
    cubes: int | None = None,
    workers: int | None = None,
    budget_s: float | None = None,
    split_on: Variables | None = None,
    seed: int = 0,
    settings: CuberSettings = DEFAULT_SETTINGS,
) -> Estimate:
    """How long `workers` fresh solvers would take on what `cube` gives for the same arguments.

    After cubing, it solves samples on this machine's cores for up to `budget_s` seconds.
    """
    check_seconds(budget=budget_s)
    workers, formula = count_workers(workers), as_formula(formula).splitting(split_on, seed)
    began, cpu_before = time.monotonic(), _core_seconds()
    leaves = leaves_of(formula, model, cubes, workers, settings)
    cubing_wall_s, cubing_s = time.monotonic() - began, _core_seconds() - cpu_before

    rng, shares = np.random.default_rng(seed), draw_shares([leaf.log_cost for leaf in leaves])
    order = np.argsort(rng.exponential(1 / shares)).tolist()
    # CaDiCaL's memory follows the largest variable.
    drawn = ((at, _compact_cube(formula, leaves[at].literals)) for at in order)
    samples = _sample(formula.compact(), drawn, shares, cubing_s, budget_s)

    statuses = {sample.status for sample in samples.values()}
    seconds = {at: sample.seconds for at, sample in samples.items()}
    total, low, high = (cubing_s + figure for figure in extrapolate(seconds, shares))
    is_bound = Status.UNKNOWN in statuses and Status.SAT not in statuses
    status = Status.SAT if Status.SAT in statuses else Status.UNKNOWN
    if statuses == {Status.UNSAT} and len(samples) == len(leaves):
        status = Status.UNSAT
    # Each other cube is given the error of a random sample, since errors leave workers idle.
    times = shares * rng.choice(_rates(seconds, shares), len(shares))
    times[[*seconds]] = [*seconds.values()]
    return Estimate(
        core_seconds=total,
        interval=(low, None if is_bound or math.isinf(high) else high),
        wall_seconds=cubing_wall_s + max(finishing_times(times.tolist(), workers)),
        is_lower_bound=is_bound,
        status=status,
        workers=workers,
        cubes=len(leaves),
        samples=len(samples),
        spent_core_seconds=cubing_s + sum(seconds.values()),
    )


def draw_shares(log_costs: Sequence[float]) -> Floats:
    """Each cube's chance to be drawn first."""
    costs = np.maximum(log_costs, 0)
    shares = np.exp2(costs - np.logaddexp2.reduce(costs))
    return (1 - UNIFORM_SHARE) * shares + UNIFORM_SHARE / len(shares)


def extrapolate(seconds: dict[int, float], shares: Floats) -> tuple[float, float, float]:
    """The seconds of all cubes from those of some, and the range that their spread suggests."""
    rates, known = _rates(seconds, shares), sum(seconds.values())
    if not (rest := float(np.delete(shares, [*seconds]).sum() * rates.mean())):
        return known, known, known
    if len(rates) < 3:
        return known + rest, known, math.inf
    # Student's t for 95 %, on a log scale. It covers less, as it cannot see a tail that was missed.
    error = rates.std(ddof=1) / rates.mean() / math.sqrt(len(rates))
    factor = math.exp((2 + 2.4 / (len(rates) - 2)) * error)
    return known + rest, known + rest / factor, known + rest * factor


def finishing_times(seconds: Iterable[float], workers: int) -> list[float]:
    """When each cube ends, if each goes in turn to the first worker that is free."""
    busy_until: list[float] = []
    ends = []
    for spent in seconds:
        ends.append(spent + (heapq.heappop(busy_until) if len(busy_until) == workers else 0))
        heapq.heappush(busy_until, ends[-1])
    return ends


def _rates(seconds: dict[int, float], shares: Floats) -> Floats:
    return np.array([*seconds.values()]) / shares[[*seconds]]


def _core_seconds() -> float:
    """Of this process, and of its children that have ended."""
    return time.process_time() + sum(os.times()[2:4])


def _compact_cube(formula: Formula, cube: tuple[int, ...]) -> list[int]:
    return ((formula.variables.searchsorted(np.abs(cube)) + 1) * np.sign(cube).astype(int)).tolist()


def _sample(
    formula: Formula,
    drawn: Iterable[tuple[int, list[int]]],
    shares: Floats,
    cubing_s: float,
    budget_s: float | None,
) -> dict[int, Sample]:
    """One that is cut off stays in with its time so far, as dropping it would hide the tail."""
    seconds: dict[int, float] = {}
    statuses: dict[int, Status] = {}
    running: dict[Future[Sample], tuple[int, float]] = {}
    waiting, cores = iter(drawn), min(count_workers(None), len(shares))
    longest_s, has_model = 0.0, False

    def wants_more() -> bool:
        # A sample that starts too late to end would turn the estimate into a bound.
        if seconds and time.monotonic() + 2 * longest_s > deadline:
            return False
        if budget_s or not seconds or len(seconds) + len(running) < MIN_SAMPLES:
            return True
        spent = cubing_s + sum(seconds.values()) * (1 + len(running) / len(seconds))
        return spent < COST_SHARE * (cubing_s + extrapolate(seconds, shares)[0])

    with open_pool(cores, shared=formula) as pool:
        wait([pool.executor.submit(_load, pool.key) for _ in range(cores)])
        deadline = time.monotonic() + (budget_s or DEFAULT_BUDGET_S)
        while not has_model:
            while len(running) < cores and wants_more() and (task := next(waiting, None)):
                future = pool.executor.submit(_time_cube, pool.key, task[1])
                running[future] = task[0], time.monotonic()
            left_s = min(deadline - time.monotonic(), threading.TIMEOUT_MAX)
            if not (done := wait(running, max(0, left_s), FIRST_COMPLETED).done):
                break
            for future in done:
                at, _ = running.pop(future)
                statuses[at], seconds[at] = future.result()
                longest_s = max(longest_s, seconds[at])
                has_model |= statuses[at] is Status.SAT
        now = time.monotonic()
    cut_off = {at: Sample(Status.UNKNOWN, now - started) for at, started in running.values()}
    return {at: Sample(statuses[at], seconds[at]) for at in seconds} | cut_off


def _load(key: str) -> None:
    """Keeps a worker's start out of the samples' times."""
    shared_value(key)


def _time_cube(key: str, cube: list[int]) -> Sample:
    began = time.process_time()
    with Solver(shared_value(key).each_clause(), cube) as solver:
        status = solver.run().status
    return Sample(status, time.process_time() - began)
