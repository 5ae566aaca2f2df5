"""A model as the environment runs it: in onnxruntime if it is small, and else in torch."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from varselect.cdcl_trace import CHECKPOINT_KIND
from varselect.checkpoints.folders import locate_kind, read_config
from varselect.checkpoints.onnx_session import Session, is_small


class Decoder(NamedTuple):
    config: dict[str, Any]
    step: Callable[..., Sequence[Any]]  # As `Step.forward`.
    zeros: Callable[[tuple[int, ...]], Any]  # Of the kind that `step` takes for keys and values.


def load_decoder(model: Any) -> Decoder:
    """`model` is a name, or a `GPTNeoXForCausalLM`, which stays on its device."""
    is_name = isinstance(model, str | os.PathLike)
    if is_name and is_small(folder := locate_kind(model, *CHECKPOINT_KIND)):
        zeros = partial(np.zeros, dtype=np.float32)
        return Decoder(read_config(folder), Session(folder, _export), zeros)
    from varselect.cdcl_trace.model import load_model  # These need torch.
    from varselect.cdcl_trace.step import Step
    from varselect.checkpoints.weights import on_best_device

    step = Step(loaded := on_best_device(load_model(folder)) if is_name else model)
    return Decoder(loaded.config.to_dict(), step.run, step.zeros)


def _export(folder: Path) -> bytes:
    from varselect.cdcl_trace.step import step_graph  # Needs torch.

    return step_graph(folder)
