"""Run a model on many episodes at once, each with its own place in one KV cache."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import torch
from torch import Tensor
from transformers import Cache, GPTNeoXForCausalLM

from varselect.cdcl_trace.episode import Episode
from varselect.cdcl_trace.language import Token
from varselect.cdcl_trace.model import UNSEEN, sees_one_step

MAX_BATCH, MAX_CACHE_BYTES = 256, 1 << 30
# New tokens are padded to a multiple of this, and a call has at most about this many.
PADDING, CALL_TOKENS = 8, 4096


class _Slots(Cache):
    """Keys and values as [layer, 2, slot, position, head, channel]. Rows come and go freely."""

    def __init__(self, model: GPTNeoXForCausalLM, slots: int) -> None:
        super().__init__(layers=[])
        config = model.config
        length, heads = config.max_position_embeddings + PADDING, config.num_attention_heads
        shape = (config.num_hidden_layers, 2, slots, length, heads, config.hidden_size // heads)
        self._stored = torch.zeros(shape, dtype=model.dtype, device=model.device)

    def aim(self, slots: Tensor, positions: Tensor, length: int) -> None:
        """Say where the next call's tokens go, and how far its rows reach."""
        self._slots, self._positions, self._length = slots, positions, length

    def update(
        self, key_states: Tensor, value_states: Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> Any:
        whole = []
        for stored, new in zip(self._stored[layer_idx], (key_states, value_states), strict=True):
            stored[self._slots[:, None], self._positions] = new.transpose(1, 2)
            whole.append(stored[:, : self._length].index_select(0, self._slots).transpose(1, 2))
        return tuple(whole)


class _Seat:
    """An episode, and how much of its present context the cache holds."""

    def __init__(self, episode: Episode, slot: int) -> None:
        self.episode, self.slot, self.cached, self._context_id = episode, slot, 0, (0, 0)

    def new_tokens(self, by_step: bool) -> list[int]:
        episode = self.episode
        context_id = (episode.num_switches, episode.num_steps * by_step)
        if context_id != self._context_id:
            # A new step of the same call keeps BOS and the task.
            self.cached = 2 if context_id[0] == self._context_id[0] else 0
            self._context_id = context_id
        return episode.context(by_step)[self.cached :]


class AutoregressiveCDCLEnvironment:
    """Each token is the model's most likely one. Nothing steers or corrects it."""

    def __init__(self, model: GPTNeoXForCausalLM) -> None:
        self.model, self._by_step = model.eval(), sees_one_step(model)
        self._context = (config := model.config).max_position_embeddings
        values = 2 * config.num_hidden_layers * self._context * config.hidden_size
        self._max_batch = max(1, min(MAX_BATCH, MAX_CACHE_BYTES // (values * model.dtype.itemsize)))

    @torch.inference_mode()
    def run(self, episodes: Sequence[Episode]) -> None:
        """Take every episode to its end."""
        count, waiting = min(len(episodes), self._max_batch), iter(episodes)
        cache = _Slots(self.model, count)
        seats = [_Seat(next(waiting), slot) for slot in range(count)]
        while seats:
            for group, tokens in self._calls(seats):
                for seat, token in zip(group, self._predict(cache, group, tokens), strict=True):
                    seat.episode.take(token)
            seats = [*_refill(seats, waiting)]

    def _calls(self, seats: Iterable[_Seat]) -> Iterator[tuple[list[_Seat], list[list[int]]]]:
        """Group the seats by their number of new tokens, so that little of a call is padding."""
        groups = defaultdict(list)
        for seat in seats:
            tokens = seat.new_tokens(self._by_step)
            if seat.cached + len(tokens) >= self._context:
                seat.episode.fail(f"the trace outgrew the context of {self._context:,} tokens")
            else:
                groups[(len(tokens) + PADDING - 2) // PADDING].append((seat, tokens))
        for rank, members in groups.items():
            size = max(1, CALL_TOKENS // (1 + rank * PADDING))
            for first in range(0, len(members), size):
                yield cast(Any, map(list, zip(*members[first : first + size], strict=True)))

    def _predict(self, cache: _Slots, seats: list[_Seat], tokens: list[list[int]]) -> list[int]:
        width, device = max(map(len, tokens)), self.model.device
        # Padding comes last, where no real token sees it and the next ones overwrite it.
        ids = torch.tensor(
            [row + [Token.PAD] * (width - len(row)) for row in tokens], device=device
        )
        places = [(s.slot, s.cached, len(row) - 1) for s, row in zip(seats, tokens, strict=True)]
        slots, starts, lasts = torch.tensor(places, device=device).unbind(1)
        positions = starts[:, None] + torch.arange(width, device=device)
        cache.aim(slots, positions, length := width + max(seat.cached for seat in seats))
        is_ahead = torch.arange(length, device=device) > positions[:, None, :, None]
        hidden = self.model.gpt_neox(
            ids,
            attention_mask=is_ahead.to(self.model.dtype) * UNSEEN,
            position_ids=positions,
            cache=cache,
        ).last_hidden_state
        for seat, row in zip(seats, tokens, strict=True):
            seat.cached += len(row)
        return self.model.lm_head(hidden[torch.arange(len(seats)), lasts]).argmax(-1).tolist()


def _refill(seats: Iterable[_Seat], waiting: Iterator[Episode]) -> Iterator[_Seat]:
    for seat in seats:
        if not seat.episode.is_over:
            yield seat
        elif episode := next(waiting, None):
            yield _Seat(episode, seat.slot)
