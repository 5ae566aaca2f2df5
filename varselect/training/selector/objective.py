"""What the trainer needs from an objective."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from varselect.data.dataset import prefer_unsat

# Transformers leaves labels of this value out when it counts a batch's items.
IGNORED = -100


class Targets(NamedTuple):
    """What is known of one state, with variables given as the slots of its logits."""

    label_slots: NDArray[np.int64]  # IGNORED for a variable that the model is not shown.
    candidate_slots: NDArray[np.int64]
    scores: NDArray[np.float64]
    out_of_budget: NDArray[np.bool_]
    pairs: NDArray[np.int32] | None = None  # As `States.pairs` gives them.
    can_be_scored: bool = True  # Some variable that the model is shown.


class Objective(ABC):
    augments = False
    needs_reference = has_validation_loss = True

    def usable(self, metadata: pd.DataFrame) -> pd.DataFrame:
        """The states that this objective may learn from."""
        return prefer_unsat(metadata)

    @abstractmethod
    def labels(self, targets: Targets) -> NDArray[Any]:
        """One entry per item of the loss; the rest are IGNORED."""

    @abstractmethod
    def total_loss(self, log_probs: Tensor, batch: Mapping[str, Tensor], step: int) -> Tensor:
        """The sum over the batch's items, from [batch, slot] log-probabilities."""
