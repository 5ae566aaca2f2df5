"""A backbone under a LayerNorm-linear head. Its encoding says what they read."""

from contextlib import nullcontext
from typing import Any, ClassVar

from torch import Tensor, autocast, nn
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel
from transformers.configuration_utils import SubConfigSpec

from varselect.checkpoints.folders import FORMAT_VERSION
from varselect.errors import InputError, quoted
from varselect.runtime import import_matching
from varselect.selector.encoding import ENCODINGS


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


# The config's own keys, which a recipe or an adapter's folder may set.
HEAD_KEYS = ClassifierConfig.__annotations__.keys() - {"sub_configs_defaults", "text_config"}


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
        if config.encoding not in ENCODINGS:
            cause = f"needs the encoding {quoted(config.encoding)}. Upgrade varselect"
            raise InputError(f"{config.name_or_path}: {cause}.")
        self.encoding_class = ENCODINGS[config.encoding]
        self.head = make_head(config.text_config.hidden_size, self.encoding_class.add_layers(self))
        self.post_init()

    def forward(self, tokens: Tensor, attention_mask: Tensor) -> Tensor:
        # Under LoRA, a frozen backbone may be in 16 bits while our own layers are in 32.
        is_mixed = self.backbone.dtype != next(self.head.parameters()).dtype
        with autocast(tokens.device.type, self.backbone.dtype) if is_mixed else nullcontext():
            return self.encoding_class.logits(self, tokens, attention_mask)


def make_head(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, outputs))


def slot_log_probs(logits: Tensor, slots: Tensor) -> Tensor:
    """Return [batch, slot] log-probabilities, with none for slots that hold no variable."""
    logits = logits[:, : slots.shape[1]].float()
    # The mask is finite because a difference of two -inf is NaN, and would reach the gradients.
    return logits.masked_fill(slots == 0, -1e9).log_softmax(dim=-1)


AutoConfig.register(ClassifierConfig.model_type, ClassifierConfig)
import_matching("*_encoding")
