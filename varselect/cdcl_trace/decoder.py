"""A model as the environment runs it: in onnxruntime if it is small, and else in torch."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from varselect.errors import InputError
from varselect.files import PathLike
from varselect.model.folders import locate, read_config
from varselect.model.graphs import Session, is_small


class Decoder(NamedTuple):
    config: dict[str, Any]
    step: Callable[..., Sequence[Any]]  # As `Step.forward`.
    zeros: Callable[[tuple[int, ...]], Any]  # Of the kind that `step` takes for keys and values.


def locate_trace_model(model: PathLike) -> Path:
    """From a folder, a Hub id or the name of the model that ships."""
    if "trace_context" not in read_config(folder := locate(model)):
        raise InputError(f"{model}: is not a CDCL-trace checkpoint.")
    return folder


def load_decoder(model: Any) -> Decoder:
    """`model` is a name, or a `GPTNeoXForCausalLM`, which stays on its device."""
    is_name = isinstance(model, str | os.PathLike)
    if is_name and is_small(folder := locate_trace_model(model)):
        zeros = partial(np.zeros, dtype=np.float32)
        return Decoder(read_config(folder), Session(folder, _export), zeros)
    from varselect.cdcl_trace.model import load_on_best_device  # These need torch.
    from varselect.cdcl_trace.step import Step

    step = Step(loaded := load_on_best_device(folder) if is_name else model)
    return Decoder(loaded.config.to_dict(), step.run, step.zeros)


def _export(folder: Path) -> bytes:
    from varselect.cdcl_trace.step import step_graph  # Needs torch.

    return step_graph(folder)
