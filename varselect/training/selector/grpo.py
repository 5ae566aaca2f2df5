"""Group relative policy optimisation: sample variables, and favour those that beat their group.

A state's group is sampled at the first of `num_iterations` steps on its batch, and the ratio to the
policy of that moment is clipped in the rest. With one step to a pick, the KL term can be summed
over all the variables, where language models must estimate it from the samples.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from varselect.data.dataset import States
from varselect.training.selector.keys import SelectorKeys
from varselect.training.selector.objective import IGNORED, Objective, Targets


class Group(NamedTuple):
    slots: NDArray[np.int64]
    log_probs: NDArray[np.float32]
    advantages: NDArray[np.float32]


@dataclass
class Grpo(Objective):
    states: States
    keys: SelectorKeys
    seed: int = 0
    has_validation_loss = False  # It would take solving, and says less than the reward.
    _round: int = -1
    _groups: dict[int, Group] = field(default_factory=dict)

    def labels(self, targets: Targets) -> NDArray[np.int64]:
        return np.array([1 if targets.can_be_scored else IGNORED])

    def total_loss(self, log_probs: Tensor, batch: Mapping[str, Tensor], step: int) -> Tensor:
        keys = self.keys
        policy, reference = (
            (values / keys.temperature).masked_fill(~batch["is_pickable"], -1e9).log_softmax(dim=1)
            for values in (log_probs, batch["reference"])
        )
        divergence = (policy.exp() * (policy - reference)).sum()

        groups = self._sample(policy.detach().cpu().numpy(), batch, step // keys.num_iterations)
        slots, sampled_at, advantages = (
            torch.from_numpy(np.stack(part)).to(policy.device) for part in zip(*groups, strict=True)
        )
        ratio = (policy.gather(1, slots) - sampled_at).exp()
        clipped = ratio.clamp(1 - keys.epsilon, 1 + keys.epsilon)
        gain = torch.minimum(ratio * advantages, clipped * advantages).mean(dim=1).sum()
        return keys.beta * divergence - gain

    def _sample(
        self, policy: NDArray[np.float32], batch: Mapping[str, Tensor], round_: int
    ) -> list[Group]:
        if round_ != self._round:
            self._round, self._groups = round_, {}
        indices, variables = batch["index"][:, 0].tolist(), batch["slots"].cpu().numpy()
        drawn = {}
        for index, log_probs, slot_variables in zip(indices, policy, variables, strict=True):
            if index not in self._groups:
                # Seeded by state, so that the samples do not depend on how a batch is shared out.
                rng = np.random.default_rng([self.seed, round_, index])
                noise = rng.gumbel(size=(len(log_probs), self.keys.num_generations))
                slots = (log_probs[:, None] + noise).argmax(axis=0)
                drawn[index] = (slots, log_probs[slots], slot_variables[slots].tolist())
        owners = np.repeat([*drawn], self.keys.num_generations).tolist()
        self.states.measure_ahead(owners, [v for *_, picks in drawn.values() for v in picks])
        for index, (slots, sampled_at, picks) in drawn.items():
            self._groups[index] = Group(slots, sampled_at, self._advantages(index, picks))
        return [self._groups[index] for index in indices]

    def _advantages(self, index: int, variables: list[int]) -> NDArray[np.float32]:
        rewards = self.states.rewards(index, variables, self.keys.reward_function)
        return ((rewards - rewards.mean()) / (rewards.std() + 1e-4)).astype(np.float32)
