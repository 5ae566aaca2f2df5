"""The torch side of the features encoding."""

from typing import Any

import torch
from torch import Tensor, nn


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


def feature_logits(model: Any, features: Tensor, is_real: Tensor) -> Tensor:
    embedded = model.embedding(features, is_real)
    # The variables are a set: all share one position, and each sees all the others.
    bias = (~is_real).to(embedded.dtype) * torch.finfo(embedded.dtype).min
    hidden = model.backbone(
        inputs_embeds=embedded,
        attention_mask=bias[:, None, None, :].expand(-1, 1, is_real.shape[1], -1),
        position_ids=torch.zeros_like(is_real[:1], dtype=torch.long),
        use_cache=False,
    ).last_hidden_state
    return model.head(hidden).squeeze(-1)
