"""Find a selector by the name that a user gives it. Each import waits until it is needed."""

import os
from functools import cache
from pathlib import Path

from varselect.checkpoints.folders import locate
from varselect.errors import InputError
from varselect.heuristics.selectors import HEURISTICS
from varselect.runtime.catalogue import SHIPPED_NAME
from varselect.runtime.files import PathLike
from varselect.selector.protocol import Selector


def load_selector(model: Selector | PathLike | None = None) -> Selector:
    """Load a heuristic by name, a checkpoint by folder or Hub id, or the selector that ships."""
    if model is not None and not isinstance(model, str | os.PathLike):
        if not hasattr(model, "score"):
            raise InputError(f"the model is a {type(model).__name__}. Give a name or a selector.")
        return model
    if model in HEURISTICS:
        return HEURISTICS[str(model)]
    from varselect.selector.onnx_selector import OnnxSelector

    if OnnxSelector.can_run(folder := locate(model or SHIPPED_NAME)):
        return OnnxSelector(folder)
    from varselect.selector.torch_selector import TorchSelector

    return TorchSelector.load(folder)


def load_once(model: str) -> Selector:
    """For workers, which get a selector's name with every task, and may outlive its weights."""
    config = Path(model, "config.json")
    return _load_version(model, config.stat().st_mtime_ns if config.exists() else 0)


@cache
def _load_version(model: str, saved_at: int) -> Selector:
    return load_selector(model)
