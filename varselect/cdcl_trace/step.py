"""One call of the transformer on rows that stand at different places, in torch or for export."""

from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import Cache, GPTNeoXForCausalLM

from varselect.cdcl_trace.model import UNSEEN, load_model


class _Past(Cache):
    """Puts the earlier keys and values before the new ones, and collects the new ones."""

    def __init__(self, past: tuple[Tensor, ...]) -> None:
        super().__init__(layers=[])
        self._past = past
        self.new: list[Tensor] = []

    def update(
        self, key_states: Tensor, value_states: Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> Any:
        self.new += [key_states.transpose(1, 2), value_states.transpose(1, 2)]
        keys, values = self._past[2 * layer_idx : 2 * layer_idx + 2]
        return torch.cat([keys, key_states], dim=2), torch.cat([values, value_states], dim=2)


class Step(torch.nn.Module):
    def __init__(self, model: GPTNeoXForCausalLM) -> None:
        super().__init__()
        self.gpt_neox, self.lm_head = model.eval().gpt_neox, model.lm_head

    def forward(
        self, ids: Tensor, positions: Tensor, lasts: Tensor, *past: Tensor
    ) -> tuple[Tensor, ...]:
        """The likeliest token after column `lasts` of each row, and then the new keys and values.

        `past` has each layer's as [row, head, position, channel], of which a row sees those before
        its first position. The new ones are [row, column, head, channel].
        """
        earlier = torch.arange(past[0].shape[2], device=ids.device)
        is_stale = (earlier >= positions[:, :1, None]).expand(-1, ids.shape[1], -1)
        is_unseen = torch.cat([is_stale, positions[:, None, :] > positions[:, :, None]], dim=2)
        mask, cache = is_unseen[:, None].to(past[0].dtype) * UNSEEN, _Past(past)
        hidden = self.gpt_neox(ids, attention_mask=mask, position_ids=positions, cache=cache)[0]
        last = hidden[torch.arange(ids.shape[0], device=ids.device), lasts]
        return self.lm_head(last).argmax(-1), *cache.new

    def zeros(self, shape: tuple[int, ...]) -> Tensor:
        return self.lm_head.weight.new_zeros(shape)

    @torch.no_grad()
    def run(self, *inputs: NDArray[Any] | Tensor) -> tuple[Tensor, ...]:
        return self(*(torch.as_tensor(x, device=self.lm_head.weight.device) for x in inputs))


def step_graph(folder: Path) -> bytes:
    from varselect.checkpoints.onnx_graphs import (
        DYNAMIC,  # Slow to import.
        weightless_graph,  # Slow to import.
    )

    model = load_model(folder)
    model.set_attn_implementation("eager")
    heads, rows = model.config.num_attention_heads, {0: DYNAMIC, 1: DYNAMIC}
    shape = (3, heads, 7, model.config.hidden_size // heads)
    past = [torch.zeros(shape) for _ in range(2 * model.config.num_hidden_layers)]
    ids, positions, lasts = (torch.zeros(size, dtype=torch.long) for size in ((3, 5), (3, 5), (3,)))
    sizes = (rows, rows, {0: DYNAMIC}, ({0: DYNAMIC, 2: DYNAMIC},) * len(past))
    return weightless_graph(Step(model), (ids, positions, lasts, *past), sizes)
