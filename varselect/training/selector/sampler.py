"""An order of examples that is grouped by length, or repeats each batch for GRPO."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from transformers.trainer_pt_utils import get_length_grouped_indices


@dataclass
class StepSampler(torch.utils.data.Sampler[int]):
    """Seeded by epoch alone, so that all ranks agree and a resumed run meets the same batches."""

    lengths: Sequence[int]
    step_size: int  # Examples in one optimiser step, over all devices.
    strategy: str
    repeats: int
    seed: int
    epoch: int = 0

    def __len__(self) -> int:
        if self.repeats == 1:
            return len(self.lengths)
        return -(-len(self.lengths) // self.step_size) * self.step_size * self.repeats

    def __iter__(self) -> Iterator[int]:
        generator = torch.Generator().manual_seed(self.seed + self.epoch)
        order = list(range(len(self.lengths)))
        if self.strategy == "group_by_length":
            order = get_length_grouped_indices(self.lengths, self.step_size, generator=generator)
        elif self.strategy == "random":
            order = torch.randperm(len(order), generator=generator).tolist()
        if self.repeats == 1:
            return iter(order)
        # The last step is topped up from the first, or its repeats would straddle steps.
        steps = np.resize(order, len(self) // self.repeats).reshape(-1, self.step_size)
        return iter(np.tile(steps, self.repeats).ravel().tolist())
