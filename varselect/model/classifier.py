"""A backbone under a LayerNorm-linear head.

With the `dimacs` encoding, the head reads the last real token and has one output per variable.
With `features`, each token is a variable, and one output is shared by all of them.
With `graph`, the backbone is NeuroSAT's, and that output reads each variable's two literals.
"""

from typing import Any, ClassVar, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel
from transformers.configuration_utils import SubConfigSpec

from varselect.model.folders import FORMAT_VERSION
from varselect.neurosat.graph import join
from varselect.neurosat.pretrained import NeuroSat


class ClassifierConfig(PreTrainedConfig):
    model_type = "varselect"
    sub_configs_defaults: ClassVar[dict[str, Any]] = {
        "text_config": SubConfigSpec(config_class=AutoConfig, model_type="qwen3")
    }

    text_config: Any = None
    format_version: int = FORMAT_VERSION
    encoding: str = "dimacs"
    max_variables: int = 600
    max_tokens: int = 8192
    renumber: bool = True
    shortlist_size: int = 96
    feature_set: str = "thorough"
    feature_names: list[str] | None = None
    iterations: int = 8


class FeatureEmbedding(nn.Module):
    """Turn the features of a variable's two literals into a token, the same in either order."""

    def __init__(self, num_features: int, width: int) -> None:
        super().__init__()
        self.expand = nn.Linear(4 * num_features, 2 * width)
        self.project = nn.Linear(2 * width, width)

    def forward(self, features: Tensor, is_real: Tensor) -> Tensor:
        """[batch, variable, 2, feature] to [batch, variable, width]."""
        share = (is_real / (2 * is_real.sum(dim=1, keepdim=True)))[:, :, None, None]
        # Values differ from family to family, so only their standing within the state is shown.
        centred = features - (features * share).sum(dim=(1, 2), keepdim=True)
        variance = (centred.square() * share).sum(dim=(1, 2), keepdim=True)
        literals = torch.cat([centred, centred * torch.rsqrt(variance + 0.01)], dim=-1)
        both_orders = torch.cat([literals, literals.flip(2)], dim=-1).to(self.expand.weight.dtype)
        return self.project(nn.functional.silu(self.expand(both_orders)).sum(dim=2))


class VariableClassifier(PreTrainedModel):
    config: ClassifierConfig
    base_model_prefix = "backbone"
    main_input_name = "tokens"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = True  # Makes the trainer count a whole accumulated batch's labels.
    _supports_sdpa = True
    _supports_flash_attn = True

    def __init__(self, config: ClassifierConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.backbone = backbone or AutoModel.from_config(
            config.text_config, trust_remote_code=False
        )
        width, outputs = config.text_config.hidden_size, config.max_variables + 1
        if config.encoding == "features":
            self.embedding, outputs = FeatureEmbedding(len(config.feature_names or ()), width), 1
        self.head = make_head(width, 1 if config.encoding == "graph" else outputs)
        self.post_init()

    def forward(self, tokens: Tensor, attention_mask: Tensor) -> Tensor:
        """Unmasked logits: [batch, max_variables + 1] for ids, and else [batch, variable]."""
        if self.config.encoding == "features":
            return self._score_tokens(tokens, attention_mask.bool())
        if self.config.encoding == "graph":
            return self._score_graph(tokens, attention_mask.bool())
        return self.head(last_token_state(self.backbone, tokens, attention_mask))

    def _score_graph(self, edges: Tensor, is_real: Tensor) -> Tensor:
        # A state has no empty clause, so its edges tell its size.
        last_clause, last_code = edges.amax(dim=1).unbind(1)
        counts, backbone = last_code // 2 + 1, cast(NeuroSat, self.backbone)
        graph = join(edges[is_real], is_real.nonzero()[:, 0], counts, last_clause + 1)
        [state] = backbone.unroll(graph, self.config.iterations)
        logits = self.head(state.literals[0::2] + state.literals[1::2]).squeeze(-1)
        return pad_sequence(list(logits.split(counts.tolist())), batch_first=True)

    def _score_tokens(self, features: Tensor, is_real: Tensor) -> Tensor:
        embedded = self.embedding(features, is_real)
        # The variables are a set: all share one position, and each sees all the others.
        bias = (~is_real).to(embedded.dtype) * torch.finfo(embedded.dtype).min
        hidden = self.backbone(
            inputs_embeds=embedded,
            attention_mask=bias[:, None, None, :].expand(-1, 1, is_real.shape[1], -1),
            position_ids=torch.zeros_like(is_real[:1], dtype=torch.long),
            use_cache=False,
        ).last_hidden_state
        return self.head(hidden).squeeze(-1)


def make_head(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, outputs))


def last_token_state(decoder: nn.Module, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
    """[batch, width]. Going by the mask holds for either padding side, and when pad equals EOS."""
    counts = attention_mask.cumsum(dim=1)
    hidden = decoder(
        input_ids=input_ids,
        attention_mask=attention_mask,
        position_ids=(counts - 1).clamp(min=0),
        use_cache=False,
    ).last_hidden_state
    return hidden[torch.arange(len(hidden)), counts.argmax(dim=1)]


def slot_log_probs(logits: Tensor, slots: Tensor) -> Tensor:
    """Return [batch, slot] log-probabilities, with none for slots that hold no variable."""
    logits = logits[:, : slots.shape[1]].float()
    # The mask is finite because a difference of two -inf is NaN, and would reach the gradients.
    return logits.masked_fill(slots == 0, -1e9).log_softmax(dim=-1)


AutoConfig.register(ClassifierConfig.model_type, ClassifierConfig)
