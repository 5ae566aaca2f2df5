"""The values that one example keeps for its backward pass, for the estimate of memory."""

from typing import Any, NamedTuple

_KEPT_PER_HIDDEN, _KEPT_PER_INTERMEDIATE = 16, 4


class Activations(NamedTuple):
    per_layer: int
    layers: int = 1
    layer_input: int = 0  # All that a layer keeps under activation checkpointing.


def transformer_activations(config: Any, tokens: int) -> Activations:
    hidden = config.hidden_size
    inner = getattr(config, "intermediate_size", None) or 4 * hidden
    per_token = _KEPT_PER_HIDDEN * hidden + _KEPT_PER_INTERMEDIATE * inner
    return Activations(tokens * per_token, config.num_hidden_layers, tokens * hidden)
