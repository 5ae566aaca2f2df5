"""Time the paper's network beside a plain implementation, and measure how its memory grows.

    python benchmarks/neurosat_speed.py

Use a quiet machine. Compiling takes a minute or two, and is not counted.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch
from plain_neurosat import plain_votes

from varselect import Formula, NeuroSatSolver
from varselect.neurosat.graph import build_graph
from varselect.neurosat.losses import vote_loss
from varselect.neurosat.network import PAPER_ITERATIONS
from varselect.neurosat.pairs import sr
from varselect.neurosat.pretrained import NeuroSat, NeuroSatConfig
from varselect.neurosat.trainer import PADDED_VARIABLES, compile_step

PAIRS, BATCHES = 8, 4


def our_votes(network, graph, iterations):
    return network(graph, iterations)[0]


def formulas_per_second(votes_of, network, batches, is_bf16: bool, trains: bool) -> float:
    optimiser, labels = torch.optim.AdamW(network.parameters()), torch.arange(2 * PAIRS) % 2 == 0
    for step, formulas in enumerate([batches[0], *batches]):
        if step == 1:  # The first only warms up.
            began = time.perf_counter()
        graph = build_graph(formulas, PADDED_VARIABLES if votes_of is our_votes else 1)
        with torch.set_grad_enabled(trains), torch.autocast("cpu", enabled=is_bf16):
            loss = vote_loss(graph, votes_of(network, graph, PAPER_ITERATIONS).float(), labels)
        if trains:
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
    return 2 * PAIRS * len(batches) / (time.perf_counter() - began)


def memory_of_solving(variables: int) -> tuple[int, float]:
    """The literals of a random 3-SAT formula, and the megabytes that solving it adds."""
    rng, solver = np.random.default_rng(0), NeuroSatSolver()
    literals = rng.integers(1, variables + 1, 12 * variables) * rng.choice([-1, 1], 12 * variables)
    formula = Formula.from_lengths(literals, [3] * 4 * variables)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    solver.solve([formula], iterations=2)
    return len(literals), (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1000


def main() -> None:
    # A child inherits its parent's peak, so these go first.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for literals, megabytes in pool.map(memory_of_solving, (1000, 10_000, 100_000)):
            print(f"{literals:,} literals: {megabytes:.0f} MB")
    rng, network = np.random.default_rng(0), NeuroSat(NeuroSatConfig())
    batches = [
        [formula for _ in range(PAIRS) for formula in sr(int(rng.integers(10, 41)), rng)[:2]]
        for _ in range(BATCHES)
    ]
    compile_step(network)
    for name, votes_of, is_bf16, trains in (
        ("Training, plain, fp32", plain_votes, False, True),
        ("Training, plain, bf16", plain_votes, True, True),
        ("Training, ours, bf16 and compiled", our_votes, True, True),
        ("Inference, plain, fp32", plain_votes, False, False),
        ("Inference, ours, fp32", our_votes, False, False),
    ):
        speed = formulas_per_second(votes_of, network, batches, is_bf16, trains)
        print(f"{name}: {speed:.1f} formulas/s", flush=True)


if __name__ == "__main__":
    main()
