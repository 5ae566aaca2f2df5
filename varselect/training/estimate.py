"""What a run should take, worked out on a model that holds no weights."""

import math
import os
from typing import Any, NamedTuple

from varselect.training.base_trainer import TRAINERS
from varselect.training.plan import Plan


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


def estimate(plan: Plan[Any], model: Any, states: int) -> Estimate:
    args, batches = plan.training, math.ceil(states / plan.examples_per_step)
    steps = args.num_train_epochs * batches * plan.keys.steps_per_batch
    total = sum(weights.numel() for weights in model.parameters())
    trained = sum(weights.numel() for weights in model.parameters() if weights.requires_grad)

    # Each ZeRO stage shards one more of the three: optimiser, gradients, weights.
    stage = int(os.environ.get("ACCELERATE_DEEPSPEED_ZERO_STAGE", 0))
    is_half = args.bf16 or args.fp16
    width = 2 if stage and is_half else 4
    held = sum(w.numel() * min(width, w.element_size()) for w in model.parameters())
    parts = ((12 if width == 2 else 8) * trained, width * trained, held)
    state = sum(size / (args.world_size if stage > n else 1) for n, size in enumerate(parts))
    if not stage:  # Autocast's copies of the trained weights, and DDP's buckets of gradients.
        state += (2 * is_half + 4 * (args.world_size > 1)) * trained

    kept = TRAINERS[plan.keys.stage].activations(plan.keys, model.config)
    layer = kept.per_layer * (2 if is_half else width)
    example = kept.layers * layer
    if args.activation_checkpointing:
        example = layer + kept.layers * kept.layer_input * width
    steps = args.max_steps if args.max_steps > 0 else math.ceil(steps)
    return Estimate(steps, total, trained, state / 1e9, example * args.train_batch_size / 1e9)
