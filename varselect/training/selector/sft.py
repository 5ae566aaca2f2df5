"""Supervised fine-tuning: cross-entropy on the expert's variable."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from varselect.training.selector.objective import IGNORED, Objective, Targets


@dataclass(frozen=True)
class Sft(Objective):
    augments: bool = True
    needs_reference = False

    def usable(self, metadata: pd.DataFrame) -> pd.DataFrame:
        return metadata

    def labels(self, targets: Targets) -> NDArray[np.int64]:
        return targets.label_slots

    def total_loss(self, log_probs: Tensor, batch: Mapping[str, Tensor], step: int) -> Tensor:
        labels = batch["labels"]
        return -log_probs.gather(1, labels.clamp(min=0))[labels != IGNORED].sum()
