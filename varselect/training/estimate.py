"""What a run should take, worked out on a model that holds no weights."""

import json
import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from varselect.files import PathLike
from varselect.model.checkpoint import HEAD_KEYS, skeleton
from varselect.model.folders import locate
from varselect.training.neurosat import starting_network
from varselect.training.preflight import Plan, preflight
from varselect.training.setup import make_trainable
from varselect.training.traces import starting_transformer

# Values that a layer keeps for its backward pass, per token: multiples of its two widths.
_KEPT_PER_HIDDEN, _KEPT_PER_INTERMEDIATE = 16, 4
# The same for a node of a message-passing network, in each iteration.
_KEPT_PER_NODE, _CLAUSES_PER_VARIABLE = 28, 6


class Estimate(NamedTuple):
    steps: int
    parameters: int
    trained_parameters: int
    state_gb: float  # Weights, gradients and Adam's moments on one device.
    activation_gb: float

    def __str__(self) -> str:
        return (
            f"Up to {self.steps:,} steps, training {self.trained_parameters:,} of "
            f"{self.parameters:,} parameters. Expect about {_size(self.state_gb)} on each device "
            f"for weights and optimiser, and {_size(self.activation_gb)} for the longest batch."
        )


def _size(gigabytes: float) -> str:
    return f"{gigabytes:.1f} GB" if gigabytes >= 1 else f"{math.ceil(1000 * gigabytes)} MB"


def check_recipe(recipe: PathLike, flags: Sequence[str] = (), **overrides: Any) -> Estimate:
    """Run the preflight, and estimate the steps and memory. No selector's weights are loaded."""
    plan = preflight(recipe, flags, **overrides)
    task = plan.task
    if not plan.dataset:
        name = plan.model.model_name_or_path
        build = starting_network if task.stage == "neurosat" else starting_transformer
        return estimate(
            plan, build(plan, locate(name, plan.model.model_revision) if name else None), 0
        )
    head = {key: value for key in HEAD_KEYS if (value := getattr(task, key)) is not None}
    start = plan.model.model_name_or_path or json.loads(task.backbone or "")
    with torch.device("meta"):
        model = make_trainable(skeleton(start, head, plan.model.model_revision), plan.model)
    by_family = plan.dataset.manifest["splits"]["train"]["states_by_family"]
    states = sum(n for family, n in by_family.items() if family not in task.exclude_families)
    return estimate(plan, model, min(states, task.max_train_states or states))


def estimate(plan: Plan, model: Any, states: int) -> Estimate:
    args, batches = plan.training, math.ceil(states / plan.examples_per_step)
    steps = args.num_train_epochs * batches * plan.task.num_iterations
    total = sum(weights.numel() for weights in model.parameters())
    trained = sum(weights.numel() for weights in model.parameters() if weights.requires_grad)

    # Each ZeRO stage shards one more of the three: optimiser, gradients, weights.
    stage = int(os.environ.get("ACCELERATE_DEEPSPEED_ZERO_STAGE", 0))
    is_half = args.bf16 or args.fp16
    width = 2 if (stage and is_half) or "16" in str(plan.model.dtype) else 4
    optimiser = 12 if stage and is_half else 2 * width
    parts = (optimiser * trained, width * trained, width * total)
    state = sum(size / (args.world_size if stage > n else 1) for n, size in enumerate(parts))

    return Estimate(
        args.max_steps if args.max_steps > 0 else math.ceil(steps),
        total,
        trained,
        state / 1e9,
        _example_bytes(plan, model.config, width, 2 if is_half else width)
        * args.train_batch_size
        / 1e9,
    )


def _example_bytes(plan: Plan, config: Any, weight_bytes: int, value_bytes: int) -> int:
    """What the largest example keeps for the backward pass."""
    text, task = getattr(config, "text_config", config), plan.task
    if text.model_type == "neurosat":
        variables = 2 * (task.max_variables or 0) if text is config else config.max_variables
        values = variables * (2 * text.hidden_size + _CLAUSES_PER_VARIABLE * text.clause_size)
        return _KEPT_PER_NODE * values * (task.iterations or config.iterations) * value_bytes
    if task.stage == "cdcl_trace":
        length = config.max_position_embeddings * task.samples_per_procedure * len(task.procedures)
    else:
        length = config.shortlist_size if config.encoding == "features" else config.max_tokens
    hidden, layers = text.hidden_size, text.num_hidden_layers
    inner = getattr(text, "intermediate_size", None) or 4 * hidden
    layer = (_KEPT_PER_HIDDEN * hidden + _KEPT_PER_INTERMEDIATE * inner) * value_bytes
    if plan.training.activation_checkpointing:
        return length * (layer + layers * hidden * weight_bytes)
    return length * layer * layers
