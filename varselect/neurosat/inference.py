"""Run a network on a batch of formulas, each until one of its assignments checks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from varselect.cnf.formula import Formula
from varselect.neurosat.decoding import cluster_assignments, satisfies
from varselect.neurosat.graph import Graph, build_graph
from varselect.neurosat.network import PAPER_ITERATIONS, Network, State

# A batch of this size stays in a CPU's cache.
BATCH_LITERALS = 30_000
NOISE, PHASE_ITERATIONS = 0.3, 32


class Run(NamedTuple):
    iterations: int
    is_true: NDArray[np.bool_] | None  # For each of the formula's variables, if it was solved.
    votes: NDArray[np.float32]  # For each variable, the mean logit of its two literals.


def run_network(
    network: Network,
    formulas: Sequence[Formula],
    iterations: int,
    *,
    clusters: bool = True,
    queries: bool = True,
) -> list[Run]:
    """`clusters` and `queries` say which assignments are tried. With neither, none stops early."""
    runs: dict[int, Run] = {}
    for batch in _batches(formulas):
        runs.update(_run_batch(network, batch, iterations, clusters, queries))
    return [runs[index] for index in range(len(formulas))]


def _batches(formulas: Sequence[Formula]) -> Iterator[dict[int, Formula]]:
    batch: dict[int, Formula] = {}
    size = 0
    for index, formula in enumerate(formulas):
        batch[index], size = formula, size + len(formula.literals) + formula.num_clauses
        if size >= BATCH_LITERALS or index == len(formulas) - 1:
            yield batch
            batch, size = {}, 0


@torch.inference_mode()
def _run_batch(
    network: Network, batch: dict[int, Formula], iterations: int, clusters: bool, queries: bool
) -> dict[int, Run]:
    runs: dict[int, Run] = {}
    graph = build_graph([*batch.values()]).to(network.device)
    state = network.start(graph)
    for done in range(1, iterations + 1):
        moved = network.step(graph, state)
        state = _perturbed(graph, state, moved, done) if done > PAPER_ITERATIONS else moved
        assignments = state.logits[0::2, : None if queries else 0] > 0
        if clusters:
            assignments = torch.cat([cluster_assignments(graph, state.literals), assignments], 1)
        holds = satisfies(graph, assignments)
        is_over = holds.any(dim=1) | (done == iterations)
        if not is_over.any():
            continue
        for place, index in enumerate([*batch]):
            if is_over[place]:
                is_own = graph.variable_owner == place
                votes = network.votes(state.literals.unflatten(0, (-1, 2))[is_own]).mean(dim=1)
                solutions = assignments[is_own][:, holds[place]].cpu().numpy().T
                runs[index] = Run(done, next(iter(solutions), None), votes.cpu().numpy())
                del batch[index]
        if not batch:
            break
        state = _without(graph, state, is_over)
        graph = build_graph([*batch.values()]).to(network.device)
    return runs


def _without(graph: Graph, state: State, is_over: Tensor) -> State:
    literals = ~is_over[graph.variable_owner].repeat_interleave(2)
    clauses = ~is_over[graph.clause_owner]
    return State._make(
        rows[clauses if name.startswith("clause") else literals]
        for name, rows in state._asdict().items()
    )


def _perturbed(graph: Graph, before: State, after: State, iteration: int) -> State:
    """Add noise, and in every other phase skip the update of a random half of the variables.

    Noise ends cycles. Skipping random updates breaks the tie between symmetric literals, such as a
    graph's colours, but kept up it ends in near misses. The draws do not depend on the batch.
    """
    counts, memory = graph.variable_counts, after.literal_memory
    shape = (int(counts.max()), 2, 1 + memory.shape[1])
    draws = torch.from_numpy(np.random.default_rng(iteration).standard_normal(shape, np.float32))
    firsts = (counts.cumsum(0) - counts)[graph.variable_owner]
    draws = draws.to(memory)[torch.arange(len(firsts), device=memory.device) - firsts]
    after = after._replace(literal_memory=memory + NOISE * draws[:, :, 1:].flatten(0, 1))
    if (iteration - PAPER_ITERATIONS) // PHASE_ITERATIONS % 2:
        return after
    is_skipped = draws[:, 0, :1].repeat_interleave(2, dim=0) > 0
    return State._make(
        new if name.startswith("clause") else torch.where(is_skipped, old, new)
        for name, old, new in zip(State._fields, before, after, strict=True)
    )
