"""Train NeuroSAT on twins that are drawn as they are needed, so that none is met twice."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import set_seed

from varselect.errors import InputError
from varselect.model.checkpoint import load_weights, loading_errors
from varselect.neurosat import twins
from varselect.neurosat.checkpoint import locate_network
from varselect.neurosat.graph import build_graph
from varselect.neurosat.losses import assignment_loss, core_loss, vote_loss
from varselect.neurosat.metrics import accuracies, fresh_twins, share_solved
from varselect.neurosat.pretrained import NeuroSat, NeuroSatConfig
from varselect.neurosat.search import run_network
from varselect.training.base_trainer import DrawingTrainer
from varselect.training.preflight import Plan

PADDED_VARIABLES = 64
VALIDATION_PAIRS = 200
FEWEST_ITERATIONS = 8


def starting_network(plan: Plan, start: Path | None) -> NeuroSat:
    set_seed(plan.training.seed)
    if start:
        network = load_weights(NeuroSat, locate_network(start)).train()
    else:
        with loading_errors("backbone"):
            network = NeuroSat(NeuroSatConfig.from_dict(json.loads(plan.task.backbone or "")))
    if plan.task.assignment_weight and not network.config.queries:
        raise InputError("assignment_weight needs a network with queries. Set them in backbone.")
    network.literal_vote.requires_grad_(plan.task.vote_weight > 0)
    return network


def _ramp(low: int, high: int, progress: float, curriculum: float) -> int:
    return high if progress >= curriculum else low + int((high - low + 1) * progress / curriculum)


class NeuroSatTrainer(DrawingTrainer):
    metrics = ("accuracy", "accuracy_satisfiable", "accuracy_unsatisfiable", "solved")

    def __init__(self, plan: Plan, start: Path | None) -> None:
        self.task = task = plan.task
        self._seed = plan.data_seed
        self.network, self.iterations = starting_network(plan, start), task.iterations or 0
        self.twins = fresh_twins(
            task.problems,
            task.max_variables or 0,
            task.max_eval_states or VALIDATION_PAIRS,
            twins.VALIDATION,
        )
        if task.compile_step:
            compile_step(self.network)
        super().__init__(
            self.network,
            plan,
            self._draw,
            data_collator=self._collate,
            eval_dataset=self.twins,
        )

    @property
    def families(self) -> list[str]:
        return [self.task.problems]

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Tensor:
        task, graph, is_satisfiable = self.task, inputs["graph"], inputs["is_satisfiable"]
        progress = self.state.global_step / self.args.max_steps
        fewest = min(FEWEST_ITERATIONS, self.iterations)
        iterations = _ramp(fewest, self.iterations, progress, task.curriculum)
        votes, logits = model(graph, iterations, task.supervised_iterations)
        loss = task.vote_weight * vote_loss(graph, votes, is_satisfiable)
        if task.assignment_weight:
            wrong = assignment_loss(graph, logits, inputs["is_true"], is_satisfiable)
            loss = loss + task.assignment_weight * wrong
        if task.core_weight:
            loss = loss + task.core_weight * core_loss(graph, votes, inputs["is_in_core"])
        self.check_loss(loss)
        return loss

    def validate(self) -> dict[str, float]:
        solvable = [pair.satisfiable for pair in self.twins]
        runs = run_network(self.network, solvable, self.iterations)
        found = accuracies(self.network, self.twins, self.iterations)
        found["solved"] = share_solved(runs, self.iterations)
        return found

    def _draw(self, index: int) -> twins.Twins:
        task, rng = self.task, np.random.default_rng([twins.TRAINING, self._seed, index])
        smallest, largest = task.min_variables, task.max_variables or 0
        largest = _ramp(smallest, largest, index / self.num_examples_offered, task.curriculum)
        return twins.draw(task.problems, int(rng.integers(smallest, largest + 1)), rng)

    def _collate(self, pairs: Sequence[twins.Twins]) -> dict[str, Any]:
        formulas = [pair.satisfiable for pair in pairs]
        if self.task.vote_weight:
            formulas += [pair.unsatisfiable for pair in pairs]
        graph = build_graph(formulas, PADDED_VARIABLES)
        values = np.concatenate([np.take(p.solution, p.satisfiable.variables - 1) for p in pairs])
        is_true, is_in_core = torch.zeros(2, len(graph.variable_owner))
        is_true[: len(values)] = torch.from_numpy(values > 0)
        if self.task.core_weight:  # Twins have the same variables.
            marks = np.concatenate([np.isin(p.unsatisfiable.variables, p.core) for p in pairs])
            is_in_core[len(marks) : 2 * len(marks)] = torch.from_numpy(marks)
        labels = {"is_true": is_true, "is_in_core": is_in_core}
        return labels | {"graph": graph, "is_satisfiable": torch.arange(len(formulas)) < len(pairs)}


def compile_step(network: NeuroSat) -> None:
    """One iteration is compiled, for any shape. Validation would need a second graph, so is not."""
    plain = network.step
    compiled = torch.compile(plain, dynamic=True)
    network.step = lambda *inputs: (compiled if torch.is_grad_enabled() else plain)(*inputs)  # type: ignore[method-assign,assignment]
