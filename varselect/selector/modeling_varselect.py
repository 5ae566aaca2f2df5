"""A backbone under a LayerNorm-linear head, which reads DIMACS text at its last token.

A text checkpoint carries this very file, so it imports nothing of varselect's.
"""

from contextlib import nullcontext
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel
from transformers.configuration_utils import SubConfigSpec


class ClassifierConfig(PreTrainedConfig):
    model_type = "varselect"
    sub_configs_defaults: ClassVar[dict[str, Any]] = {
        "text_config": SubConfigSpec(config_class=AutoConfig, model_type="qwen3")
    }

    text_config: Any = None
    format_version: int = 1
    encoding: str = "dimacs"
    max_variables: int = 600
    max_tokens: int = 8192
    renumber: bool = True
    shortlist_size: int = 96
    feature_set: str = "thorough"
    feature_names: list[str] | None = None
    iterations: int = 8


class TextClassifier(PreTrainedModel):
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
        self.head = make_head(config.text_config.hidden_size, self.add_layers())
        self.post_init()

    def add_layers(self) -> int:
        """Add any layers before the head, and return the head's width."""
        return self.config.max_variables + 1

    def logits(self, tokens: Tensor, attention_mask: Tensor) -> Tensor:
        return head_logits(self.head, last_token_state(self.backbone, tokens, attention_mask))

    def forward(self, tokens: Tensor, attention_mask: Tensor) -> Tensor:
        """Unmasked logits, as [batch, slot]."""
        # Under LoRA, a frozen backbone may be in 16 bits while our own layers are in 32.
        is_mixed = self.backbone.dtype != next(self.head.parameters()).dtype
        with torch.autocast(tokens.device.type, self.backbone.dtype) if is_mixed else nullcontext():
            return self.logits(tokens, attention_mask)


def make_head(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, outputs))


def head_logits(head: nn.Module, state: Tensor) -> Tensor:
    """In the head's own precision: bf16 logits would tie, and hide DPO's small log-ratios."""
    with torch.autocast(state.device.type, enabled=False):
        return head(state.to(next(head.parameters()).dtype))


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
