"""One token for each shortlisted variable. Encoding needs no torch, so its imports wait."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from varselect.cnf.formula import Formula
from varselect.errors import InputError
from varselect.heuristics.features import FEATURE_NAMES, literal_features
from varselect.heuristics.quick_features import QUICK_FEATURE_NAMES, quick_features
from varselect.runtime.activations import Activations, transformer_activations
from varselect.selector.encoding import Encoded, Encoding


class FeatureSet(NamedTuple):
    names: tuple[str, ...]
    compute: Callable[[Formula, int], tuple[Any, Mapping[str, Any]]]  # As `literal_features`.


FEATURE_SETS = {
    "thorough": FeatureSet(FEATURE_NAMES, literal_features),
    "quick": FeatureSet(QUICK_FEATURE_NAMES, quick_features),
    "quick_wide": FeatureSet(QUICK_FEATURE_NAMES, partial(quick_features, is_wide=True)),
}


@dataclass(frozen=True)
class FeatureEncoding(Encoding, name="features"):
    feature_names: tuple[str, ...]
    shortlist_size: int
    feature_set: str = "thorough"
    keys = ("shortlist_size", "feature_set")
    allows_flash_attention = False

    @classmethod
    def load(cls, config: Any, folder: Path | None) -> Self:
        names, feature_set = config.feature_names, getattr(config, "feature_set", "thorough")
        known = FEATURE_SETS[feature_set].names if feature_set in FEATURE_SETS else ()
        if unknown := set(names) - set(known):
            raise InputError(f'{folder}: needs the feature "{min(unknown)}". Upgrade varselect.')
        return cls(tuple(names), config.shortlist_size, feature_set)

    def encode(self, state: Formula) -> Encoded:
        shortlist, features = FEATURE_SETS[self.feature_set].compute(state, self.shortlist_size)
        tokens = np.stack([features[name] for name in self.feature_names], axis=-1)
        return Encoded(tokens.astype(np.float32), state.variables[shortlist], is_reduced=False)

    def code(self) -> list[Any]:
        return [type(self), FEATURE_SETS[self.feature_set].compute]

    @staticmethod
    def add_layers(model: Any) -> int:
        from varselect.selector.feature_layers import FeatureEmbedding

        config = model.config
        config.feature_names = config.feature_names or list(FEATURE_SETS[config.feature_set].names)
        model.embedding = FeatureEmbedding(
            len(config.feature_names), config.text_config.hidden_size
        )
        return 1

    @staticmethod
    def logits(model: Any, tokens: Any, attention_mask: Any) -> Any:
        from varselect.selector.feature_layers import feature_logits

        return feature_logits(model, tokens, attention_mask.bool())

    @staticmethod
    def unused_layers(model: Any) -> list[Any]:
        return [model.backbone.get_input_embeddings()]

    @staticmethod
    def activations(config: Any) -> Activations:
        return transformer_activations(config.text_config, config.shortlist_size)
