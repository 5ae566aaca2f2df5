"""NeuroSAT's network as a selector's backbone. The head reads each variable's two literals."""

from typing import Any

from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from varselect.cnf.formula import Formula
from varselect.neurosat.graph import join
from varselect.neurosat.pretrained import NeuroSatConfig
from varselect.runtime.activations import Activations
from varselect.selector.encoding import Encoded, Encoding


class GraphEncoding(Encoding, name="graph"):
    backbone_type = NeuroSatConfig.model_type
    keys = ("iterations",)

    def encode(self, state: Formula) -> Encoded:
        return Encoded(state.edges(), state.variables, is_reduced=False)

    @staticmethod
    def logits(model: Any, tokens: Tensor, attention_mask: Tensor) -> Tensor:
        # A state has no empty clause, so its edges tell its size.
        last_clause, last_code = tokens.amax(dim=1).unbind(1)
        counts, is_real = last_code // 2 + 1, attention_mask.bool()
        graph = join(tokens[is_real], is_real.nonzero()[:, 0], counts, last_clause + 1)
        [state] = model.backbone.unroll(graph, model.config.iterations)
        logits = model.head(state.literals[0::2] + state.literals[1::2]).squeeze(-1)
        return pad_sequence(list(logits.split(counts.tolist())), batch_first=True)

    @staticmethod
    def unused_layers(model: Any) -> list[Any]:
        return [model.backbone.literal_vote]

    @staticmethod
    def activations(config: Any) -> Activations:
        return config.text_config.activations(config.max_variables, config.iterations)
