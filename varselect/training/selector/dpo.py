"""Direct preference optimisation on pairs of candidates whose cube scores differ by a margin.

One forward pass gives the logits of all a state's variables, and so of all its pairs.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import logsigmoid

from varselect.data.scores import DEFAULT_MARGIN, preferences
from varselect.training.selector.objective import IGNORED, Objective, Targets


@dataclass(frozen=True)
class Dpo(Objective):
    beta: float = 0.1
    margin: float = DEFAULT_MARGIN

    def labels(self, targets: Targets) -> NDArray[np.int8]:
        """[chosen, rejected] is 1 for each pair."""
        is_shown = targets.candidate_slots != IGNORED
        if targets.pairs is None:
            is_pair = preferences(targets.scores, targets.out_of_budget, self.margin)
        else:
            is_pair = np.zeros((len(is_shown),) * 2, dtype=np.bool_)
            is_pair[*targets.pairs.T] = True
        return np.where(is_pair & is_shown[:, None] & is_shown, 1, IGNORED).astype(np.int8)

    def total_loss(self, log_probs: Tensor, batch: Mapping[str, Tensor], step: int) -> Tensor:
        log_ratio = (log_probs - batch["reference"]).gather(
            1, batch["candidate_slots"].clamp(min=0)
        )
        lead = log_ratio[:, :, None] - log_ratio[:, None, :]
        return -logsigmoid(self.beta * lead[batch["labels"] != IGNORED]).sum()
