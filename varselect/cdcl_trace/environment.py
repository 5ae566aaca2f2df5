"""Run a model on many episodes at once, each with its own place in one KV cache."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from varselect.cdcl_trace.decoder import load_decoder
from varselect.cdcl_trace.episode import Episode
from varselect.cdcl_trace.language import Token

MAX_BATCH, MAX_CACHE_BYTES = 256, 1 << 30
# New tokens are padded to a multiple of this, and a call has at most about this many.
PADDING, CALL_TOKENS = 8, 4096


class _Slot:
    """An episode, and how much of its present context the cache holds."""

    def __init__(self, episode: Episode, index: int) -> None:
        self.episode, self.index, self.cached, self._context_id = episode, index, 0, (0, 0)

    def new_tokens(self, by_step: bool) -> list[int]:
        episode = self.episode
        context_id = (episode.num_switches, episode.num_steps * by_step)
        if context_id != self._context_id:
            # A new step of the same call keeps BOS and the task.
            self.cached = 2 if context_id[0] == self._context_id[0] else 0
            self._context_id = context_id
        return episode.context(by_step)[self.cached :]


class AutoregressiveCDCLEnvironment:
    """Each token is the model's most likely one. Nothing steers or corrects it.

    `model` is a checkpoint's name or a `GPTNeoXForCausalLM`.
    """

    def __init__(self, model: Any) -> None:
        config, self._step, self._zeros = load_decoder(model)
        self.procedures: list[str] = config["procedures"]
        self.by_step = config["trace_context"] == "step"
        self.context: int = config["max_position_embeddings"]
        self._tables, heads = 2 * config["num_hidden_layers"], config["num_attention_heads"]
        self._slot_shape = (heads, self.context + PADDING, config["hidden_size"] // heads)
        slot_bytes = self._tables * self._zeros(self._slot_shape).nbytes
        self._max_batch = max(1, min(MAX_BATCH, MAX_CACHE_BYTES // slot_bytes))

    def run(self, episodes: Sequence[Episode]) -> None:
        """Take every episode to its end."""
        count, waiting = min(len(episodes), self._max_batch), iter(episodes)
        # Each layer's keys and values, with a row for each slot. Episodes come and go freely.
        cache = [self._zeros((count, *self._slot_shape)) for _ in range(self._tables)]
        slots = [_Slot(next(waiting), index) for index in range(count)]
        while slots:
            for group, tokens in self._calls(slots):
                for slot, token in zip(group, self._predict(cache, group, tokens), strict=True):
                    slot.episode.take(token)
            slots = [*_refill(slots, waiting)]

    def _calls(self, slots: Iterable[_Slot]) -> Iterator[tuple[list[_Slot], list[list[int]]]]:
        """Group the slots by their number of new tokens, so that little of a call is padding."""
        groups = defaultdict(list)
        for slot in slots:
            tokens = slot.new_tokens(self.by_step)
            if slot.cached + len(tokens) >= self.context:
                slot.episode.fail(f"the trace outgrew the context of {self.context:,} tokens")
            else:
                groups[(len(tokens) + PADDING - 2) // PADDING].append((slot, tokens))
        for rank, members in groups.items():
            size = max(1, CALL_TOKENS // (1 + rank * PADDING))
            for first in range(0, len(members), size):
                yield cast(Any, map(list, zip(*members[first : first + size], strict=True)))

    def _predict(self, cache: list[Any], slots: list[_Slot], tokens: list[list[int]]) -> list[int]:
        width, length = max(map(len, tokens)), max(1, *(slot.cached for slot in slots))
        # Padding comes last, where no real token sees it and the next ones overwrite it.
        ids = np.array([row + [Token.PAD] * (width - len(row)) for row in tokens])
        places = [(s.index, s.cached, len(row) - 1) for s, row in zip(slots, tokens, strict=True)]
        indices, starts, lasts = np.array(places).T.copy()
        positions = starts[:, None] + np.arange(width)
        past = [table[indices, :, :length] for table in cache]
        found, *new = self._step(ids, positions, lasts, *past)
        for table, rows in zip(cache, new, strict=True):
            table[indices[:, None], :, positions] = rows
        for slot, row in zip(slots, tokens, strict=True):
            slot.cached += len(row)
        return found.tolist()


def _refill(slots: Iterable[_Slot], waiting: Iterator[Episode]) -> Iterator[_Slot]:
    for slot in slots:
        if not slot.episode.is_over:
            yield slot
        elif episode := next(waiting, None):
            yield _Slot(episode, slot.index)
