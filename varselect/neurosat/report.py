"""Measure NeuroSAT and NeuroUNSAT on fresh formulas."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from varselect.cnf.formula import Formula
from varselect.errors import check_at_least
from varselect.neurosat.checkpoint import load_on_best_device
from varselect.neurosat.decoding import confirmed_core, core_candidates
from varselect.neurosat.graph import build_graph
from varselect.neurosat.graph_tasks import satisfiable_tasks
from varselect.neurosat.inference import Run, run_network
from varselect.neurosat.limits import DEFAULT_ITERATIONS
from varselect.neurosat.metrics import accuracies, fresh_pairs, share_solved
from varselect.neurosat.network import PAPER_ITERATIONS, Network
from varselect.neurosat.pairs import CORES, TEST, src
from varselect.neurosat.report_page import page
from varselect.report.render import write_report
from varselect.runtime.catalogue import SHIPPED_NEUROSAT, SHIPPED_NEUROUNSAT
from varselect.runtime.files import PathLike
from varselect.runtime.runs import claim_folder

log = logging.getLogger(__name__)

SIZES = (20, 40, 80, 120, 160, 200)
CORE_SIZE = 40


def make_neurosat_report(
    out: PathLike,
    model: PathLike | None = None,
    *,
    core_model: PathLike | None = None,
    pairs: int = 1000,
    size: int = 40,
    iterations: int = DEFAULT_ITERATIONS,
    seed: int = 0,
) -> dict[str, Any]:
    """Write report.json, report.md and report.html to `out`, and return the JSON's content.

    The main table has `pairs` pairs of SR(`size`). The other parts have a tenth as many formulas
    in each row, or more, and run for up to `iterations`.
    """
    check_at_least(1, pairs=pairs, iterations=iterations)
    check_at_least(3, size=size)
    check_at_least(0, seed=seed)
    settings: dict[str, Any] = {"pairs": pairs, "size": size, "iterations": iterations}
    names = {"model": model or SHIPPED_NEUROSAT, "core_model": core_model or SHIPPED_NEUROUNSAT}
    network, core_network = map(load_on_best_device, names.values())
    settings |= {"seed": seed} | {key: os.fspath(name) for key, name in names.items()}
    with claim_folder(Path(out), settings):
        drawn, few = fresh_pairs("sr", size, pairs, TEST, seed), max(1, pairs // 10)
        solvable = [pair.satisfiable for pair in drawn]
        log.info("Measuring on SR(%d).", size)
        runs = run_network(network, solvable, PAPER_ITERATIONS)
        by_clusters = run_network(network, solvable, PAPER_ITERATIONS, queries=False)
        main = accuracies(network, drawn, PAPER_ITERATIONS) | {
            "solved": share_solved(runs, PAPER_ITERATIONS),
            "solved_by_clusters": share_solved(by_clusters, PAPER_ITERATIONS),
        }
        content = settings | {
            "main": main,
            "by_size": _by_size(network, few, iterations, seed),
            "graph_tasks": _graph_tasks(network, max(1, pairs // 100), iterations, seed),
            "cores": {name: _cores(core_network, name, 2 * few, seed) for name in CORES},
        }
        history = _history(network, _example(solvable, runs))
        write_report(Path(out), content, page(content, *history))
    return content


def _by_size(network: Network, count: int, iterations: int, seed: int) -> dict[str, Any]:
    marks = sorted({*(t for t in (4, 8, 16, 26, 64, 128, 256, 512) if t < iterations), iterations})
    shares = {}
    for size in SIZES:
        log.info("Solving SR(%d).", size)
        formulas = [pair.satisfiable for pair in fresh_pairs("sr", size, count, TEST, seed)]
        runs = run_network(network, formulas, iterations)
        shares[str(size)] = [share_solved(runs, mark) for mark in marks]
    return {"formulas": count, "iterations": marks, "solved": shares}


def _graph_tasks(network: Network, graphs: int, iterations: int, seed: int) -> dict[str, Any]:
    log.info("Solving the graph tasks.")
    names, formulas = zip(*satisfiable_tasks(graphs, seed), strict=True)
    groups: dict[str, list[Run]] = {name: [] for name in names}
    runs = run_network(network, formulas, iterations)
    for name, run in zip(names, runs, strict=True):
        groups[name].append(run)
    return {
        name: {"formulas": len(group), "solved": share_solved(group, iterations)}
        for name, group in (groups | {"all": runs}).items()
    }


def _cores(network: Network, core: str, count: int, seed: int) -> dict[str, float]:
    log.info("Looking for the %s core.", core)
    rngs = (np.random.default_rng([TEST, seed, number]) for number in range(count))
    drawn = [src(CORE_SIZE, CORES[core], rng) for rng in rngs]
    formulas = [pair.unsatisfiable for pair in drawn]
    runs = run_network(network, formulas, PAPER_ITERATIONS, clusters=False, queries=False)
    exact = confirmed = 0
    for pair, formula, run in zip(drawn, formulas, runs, strict=True):
        candidates = core_candidates(run.votes)
        exact += sorted(formula.variables[candidates].tolist()) == pair.core
        confirmed += confirmed_core(formula, candidates) is not None
    found = {"pairs": count, "confirmed": confirmed / count, "exact": exact / count}
    return accuracies(network, drawn, PAPER_ITERATIONS) | found


def _example(formulas: Sequence[Formula], runs: Sequence[Run]) -> tuple[Formula, Run]:
    """The solved formula that took the median number of iterations, if any was solved."""
    solved = [index for index, run in enumerate(runs) if run.is_true is not None] or [0]
    index = sorted(solved, key=lambda index: runs[index].iterations)[len(solved) // 2]
    return formulas[index], runs[index]


@torch.inference_mode()
def _history(network: Network, example: tuple[Formula, Run]) -> tuple[Any, Any, Run]:
    """Votes as [iteration, literal], and embeddings as [iteration, literal, width]."""
    graph = build_graph(example[:1]).to(network.device)
    states = network.unroll(graph, PAPER_ITERATIONS, PAPER_ITERATIONS)
    embeddings = torch.stack([state.literals for state in states])
    return network.votes(embeddings).cpu().numpy(), embeddings.cpu().numpy(), example[1]
