"""Find a selector by the name that a user gives it. Each import waits until it is needed."""

import logging
import os
from functools import cache
from pathlib import Path

from varselect import caches
from varselect.catalogue import SHIPPED_NAME, SHIPPED_SELECTOR
from varselect.files import PathLike, content_digest, read_json
from varselect.heuristics.selectors import HEURISTICS, Selector
from varselect.runs import check_finished

log = logging.getLogger(__name__)

# A larger model is better off in torch, which can use a GPU.
MAX_EXPORTED_BYTES = 20 << 20


def load_selector(model: PathLike | None = None) -> Selector:
    """Load a heuristic by name, a checkpoint by folder or Hub id, or the selector that ships."""
    if model in HEURISTICS:
        return HEURISTICS[str(model)]
    if not model or model == SHIPPED_NAME:
        from varselect.model.onnx_selector import OnnxSelector

        return OnnxSelector((SHIPPED_SELECTOR / "model.onnx").read_bytes(), SHIPPED_SELECTOR)
    from varselect.model.selector import ModelSelector

    return ModelSelector.load(model)


def selector_for_cubing(model: Selector | PathLike | None) -> Selector:
    """As `load_selector`, but a small checkpoint is exported once and then starts without torch."""
    if model is not None and not isinstance(model, str | os.PathLike):
        return model
    if (
        not model
        or model in (*HEURISTICS, SHIPPED_NAME)
        or not _is_exportable(folder := Path(model))
    ):
        return load_selector(model)
    from varselect.model.onnx_selector import OnnxSelector

    def export() -> bytes:
        log.info("Exporting %s to ONNX. Later runs start at once.", folder)
        from varselect.model.onnx_export import to_onnx

        return to_onnx(folder)

    digest = content_digest(folder / "config.json", folder / "model.safetensors")
    return OnnxSelector(caches.cached(f"selector-{digest}.onnx-v1", export), folder)


@cache
def load_once(model: str) -> Selector:
    """For workers, which are given a selector's name with every task."""
    return selector_for_cubing(model)


def _is_exportable(folder: Path) -> bool:
    weights = folder / "model.safetensors"
    if not (weights.is_file() and (folder / "config.json").is_file()):
        return False
    check_finished(folder)
    config = read_json(folder / "config.json")
    kind = (config.get("encoding"), config.get("text_config", {}).get("model_type"))
    return kind == ("features", "qwen3") and weights.stat().st_size <= MAX_EXPORTED_BYTES
