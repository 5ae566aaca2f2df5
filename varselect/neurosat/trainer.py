"""Train NeuroSAT on pairs of formulas that are drawn as they are needed."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import set_seed

from varselect.checkpoints.weights import load_weights, loading_errors
from varselect.errors import InputError
from varselect.neurosat.checkpoint import locate_network
from varselect.neurosat.graph import build_graph
from varselect.neurosat.inference import run_network
from varselect.neurosat.keys import NeuroSatKeys
from varselect.neurosat.losses import assignment_loss, core_loss, vote_loss
from varselect.neurosat.metrics import accuracies, fresh_pairs, share_solved
from varselect.neurosat.pairs import TRAINING, VALIDATION, FormulaPair, draw
from varselect.neurosat.pretrained import NeuroSat, NeuroSatConfig
from varselect.runtime.activations import Activations
from varselect.training.base_trainer import GeneratedDataTrainer
from varselect.training.plan import Plan

PADDED_VARIABLES = 64
VALIDATION_PAIRS = 200
FEWEST_ITERATIONS = 8


def starting_network(plan: Plan[NeuroSatKeys]) -> NeuroSat:
    set_seed(plan.training.seed)
    if start := plan.start:
        network = load_weights(NeuroSat, locate_network(start)).train()
    else:
        with loading_errors("backbone"):
            network = NeuroSat(NeuroSatConfig.from_dict(json.loads(plan.keys.backbone or "")))
    if plan.keys.assignment_weight and not network.config.queries:
        raise InputError("assignment_weight needs a network with queries. Set them in backbone.")
    network.literal_vote.requires_grad_(plan.keys.vote_weight > 0)
    return network


def _ramp(low: int, high: int, progress: float, curriculum: float) -> int:
    return high if progress >= curriculum else low + int((high - low + 1) * progress / curriculum)


class NeuroSatTrainer(GeneratedDataTrainer, stages=["neurosat"]):
    keys_class = NeuroSatKeys
    starting_model = staticmethod(starting_network)
    metrics = ("accuracy", "accuracy_satisfiable", "accuracy_unsatisfiable", "solved")

    def __init__(self, plan: Plan[NeuroSatKeys]) -> None:
        self.keys = keys = plan.keys
        self.families = [keys.problems]
        self.network, self.iterations = starting_network(plan), keys.iterations
        count = keys.max_eval_states or VALIDATION_PAIRS
        self.pairs = fresh_pairs(keys.problems, keys.max_variables, count, VALIDATION)
        if keys.compile_step:
            compile_step(self.network)
        super().__init__(self.network, plan, eval_dataset=self.pairs)

    @staticmethod
    def activations(keys: NeuroSatKeys, config: NeuroSatConfig) -> Activations:
        return config.activations(2 * keys.max_variables, keys.iterations)

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Tensor:
        keys, graph, is_satisfiable = self.keys, inputs["graph"], inputs["is_satisfiable"]
        progress = self.state.global_step / self.args.max_steps
        fewest = min(FEWEST_ITERATIONS, self.iterations)
        iterations = _ramp(fewest, self.iterations, progress, keys.curriculum)
        votes, logits = model(graph, iterations, keys.supervised_iterations)
        loss = keys.vote_weight * vote_loss(graph, votes, is_satisfiable)
        if keys.assignment_weight:
            wrong = assignment_loss(graph, logits, inputs["is_true"], is_satisfiable)
            loss = loss + keys.assignment_weight * wrong
        if keys.core_weight:
            loss = loss + keys.core_weight * core_loss(graph, votes, inputs["is_in_core"])
        self.check_loss(loss)
        return loss

    def validate(self) -> dict[str, float]:
        solvable = [pair.satisfiable for pair in self.pairs]
        runs = run_network(self.network, solvable, self.iterations)
        found = accuracies(self.network, self.pairs, self.iterations)
        found["solved"] = share_solved(runs, self.iterations)
        return found

    def draw(self, index: int) -> FormulaPair:
        keys, rng = self.keys, np.random.default_rng([TRAINING, self.plan.data_seed, index])
        smallest, largest = keys.min_variables, keys.max_variables
        largest = _ramp(smallest, largest, index / self.num_examples_offered, keys.curriculum)
        return draw(keys.problems, int(rng.integers(smallest, largest + 1)), rng)

    def collate(self, pairs: Sequence[FormulaPair]) -> dict[str, Any]:
        formulas = [pair.satisfiable for pair in pairs]
        if self.keys.vote_weight:
            formulas += [pair.unsatisfiable for pair in pairs]
        graph = build_graph(formulas, PADDED_VARIABLES)
        values = np.concatenate([np.take(p.solution, p.satisfiable.variables - 1) for p in pairs])
        is_true, is_in_core = torch.zeros(2, len(graph.variable_owner))
        is_true[: len(values)] = torch.from_numpy(values > 0)
        if self.keys.core_weight:  # Both have the same variables.
            marks = np.concatenate([np.isin(p.unsatisfiable.variables, p.core) for p in pairs])
            is_in_core[len(marks) : 2 * len(marks)] = torch.from_numpy(marks)
        labels = {"is_true": is_true, "is_in_core": is_in_core}
        return labels | {"graph": graph, "is_satisfiable": torch.arange(len(formulas)) < len(pairs)}


def compile_step(network: NeuroSat) -> None:
    """One iteration is compiled, for any shape. Validation would need a second graph, so is not."""
    plain = network.step
    compiled = torch.compile(plain, dynamic=True)
    network.step = lambda *inputs: (compiled if torch.is_grad_enabled() else plain)(*inputs)  # type: ignore[method-assign,assignment]
