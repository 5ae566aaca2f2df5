"""A checkpoint as a `Selector`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from varselect.checkpoints.folders import locate
from varselect.checkpoints.weights import on_best_device
from varselect.cnf.formula import Formula
from varselect.heuristics.weights import Floats
from varselect.runtime.files import PathLike
from varselect.selector.batches import score_in_batches
from varselect.selector.checkpoint import load_checkpoint
from varselect.selector.classifier import VariableClassifier
from varselect.selector.encoding import Encoding

log = logging.getLogger(__name__)


class TorchSelector:
    """Scores are log-probabilities. `num_reduced` counts the states that were shown in part."""

    def __init__(self, model: VariableClassifier, encoding: Encoding, folder: Path) -> None:
        self.model, self.encoding, self.folder = model.eval(), encoding, folder
        self.num_reduced = 0

    @classmethod
    def load(cls, name: PathLike) -> "TorchSelector":
        folder = locate(name)
        model, encoding = load_checkpoint(folder)
        return cls(on_best_device(model), encoding, folder)

    def score(self, states: Sequence[Formula]) -> list[Floats]:
        encoded = [self.encoding.encode(state) for state in states]
        if reduced := sum(item.is_reduced for item in encoded):
            if not self.num_reduced:
                log.warning("%s", reduction_notice(self.model, reduced, len(states)))
            self.num_reduced += reduced
        return score_in_batches(states, encoded, self._logits)

    @torch.inference_mode()
    def _logits(self, *inputs: NDArray[Any]) -> NDArray[Any]:
        device = self.model.device
        tensors = (torch.from_numpy(array).to(device) for array in inputs)
        # Text runs as it was trained. In fp32, attention would hold all pairs of tokens at once.
        is_long = self.encoding.tokenizer is not None
        in_bf16 = is_long and device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        with torch.autocast(device.type, torch.bfloat16, enabled=in_bf16):
            return self.model(*tensors).float().cpu().numpy()


def reduction_notice(model: VariableClassifier, reduced: int, total: int) -> str:
    return (
        f"{reduced} of {total} states exceed {model.config.max_variables} variables or "
        f"{model.config.max_tokens} tokens. The model sees the clauses of their most promising "
        "variables, as many as fit."
    )
