"""A small `features` checkpoint as a `Selector` that starts without torch."""

from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

from varselect.checkpoints.folders import read_config
from varselect.checkpoints.onnx_session import Session, is_small
from varselect.cnf.formula import Formula
from varselect.heuristics.selectors import map_states
from varselect.heuristics.weights import Floats
from varselect.selector.batches import score_in_batches
from varselect.selector.feature_encoding import FeatureEncoding


class OnnxSelector:
    """Scores are log-probabilities, as the checkpoint in `folder` gives them."""

    survives_fork = True

    def __init__(self, folder: Path) -> None:
        self.folder, self._session = folder, Session(folder, _export)
        self.encoding = FeatureEncoding.load(SimpleNamespace(**read_config(folder)), folder)

    @staticmethod
    def can_run(folder: Path) -> bool:
        config = read_config(folder)
        kind = (config.get("encoding"), (config.get("text_config") or {}).get("model_type"))
        return kind == ("features", "qwen3") and is_small(folder)

    def score(self, states: Sequence[Formula]) -> list[Floats]:
        encoded = map_states(self.encoding.encode, states)
        return score_in_batches(states, encoded, lambda *inputs: self._session(*inputs)[0])


def _export(folder: Path) -> bytes:
    from varselect.selector.onnx_export import selector_graph  # Needs torch.

    return selector_graph(folder)
