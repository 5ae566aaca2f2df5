"""Export a `features` checkpoint to ONNX."""

from pathlib import Path
from typing import Any

import torch

from varselect.checkpoints.folders import locate
from varselect.checkpoints.onnx_graphs import DYNAMIC, weightless_graph, whole_graph
from varselect.cnf.outputs import writing_output
from varselect.errors import InputError
from varselect.runtime.files import PathLike
from varselect.selector.checkpoint import load_checkpoint


def export_onnx(checkpoint: PathLike, out: PathLike) -> None:
    """Write a graph from `tokens` [batch, variable, 2, feature] and `attention_mask` to logits."""
    with writing_output(out) as scratch:
        scratch.write_bytes(whole_graph(*_selector(locate(checkpoint))))


def selector_graph(folder: Path) -> bytes:
    return weightless_graph(*_selector(folder))


def _selector(folder: Path) -> tuple[torch.nn.Module, tuple[Any, ...], Any]:
    model, _ = load_checkpoint(folder, dtype=torch.float32, attn_implementation="eager")
    if model.config.encoding != "features":
        raise InputError(f"{folder}: only a checkpoint with the features encoding goes to ONNX.")
    tokens = torch.zeros(3, 5, 2, len(model.config.feature_names or ()))
    return model, (tokens, torch.ones(3, 5, dtype=torch.long)), ({0: DYNAMIC, 1: DYNAMIC},) * 2
