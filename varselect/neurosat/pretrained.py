"""The network as a transformers model, which the trainer saves and the classifier builds on."""

from torch import nn
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel
from transformers import initialization as init

from varselect.checkpoints.folders import FORMAT_VERSION
from varselect.neurosat.network import Network, NormedLstm
from varselect.runtime.activations import Activations

_KEPT_PER_NODE, _CLAUSES_PER_VARIABLE = 28, 6


class NeuroSatConfig(PreTrainedConfig):
    model_type = "neurosat"

    format_version: int = FORMAT_VERSION
    hidden_size: int = 128
    clause_size: int = 128
    mlp_layers: int = 3
    queries: int = 0

    def activations(self, variables: int, iterations: int) -> Activations:
        width = 2 * self.hidden_size + _CLAUSES_PER_VARIABLE * self.clause_size
        return Activations(_KEPT_PER_NODE * variables * width * iterations)


class NeuroSat(Network, PreTrainedModel):
    config: NeuroSatConfig
    _supports_sdpa = True  # It has no attention, and so suits the classifier's default.

    def __init__(self, config: NeuroSatConfig) -> None:
        super().__init__(config)
        self.add_layers(config.to_dict())
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            init.xavier_uniform_(module.weight)
            if module.bias is not None:
                init.zeros_(module.bias)
        elif isinstance(module, NormedLstm):
            init.ones_(module.gain)
            init.zeros_(module.shift)
        elif isinstance(module, NeuroSat):
            for first in (module.first_literal, module.first_clause):
                init.normal_(first, std=len(first) ** -0.5)
        else:
            super()._init_weights(module)


AutoConfig.register(NeuroSatConfig.model_type, NeuroSatConfig)
AutoModel.register(NeuroSatConfig, NeuroSat)
