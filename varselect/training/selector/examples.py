"""Labelled states as the trainer's examples.

Encodings are computed once and memory-mapped from the `datasets` cache, where the next stage
finds them. Symmetric copies are made as they are needed, and never stored.
"""

from collections.abc import Mapping, Sequence
from multiprocessing import current_process
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from datasets.fingerprint import Hasher
from numpy.typing import NDArray

from varselect.data.dataset import States, cell, datasets_cache, state_of
from varselect.data.rewards import Reward
from varselect.runtime.caches import source_digest
from varselect.runtime.checksums import cached_files
from varselect.runtime.workers import count_workers
from varselect.selector.encoding import NO_VARIABLE, Encoded, Encoding, model_inputs, stack_padded
from varselect.training.selector.objective import IGNORED, Objective, Targets

_FILL = dict.fromkeys(("labels", "candidate_slots", "pair_slots"), IGNORED)


class Examples(torch.utils.data.Dataset[dict[str, NDArray[Any]]]):
    """The states at `indices`, in that order."""

    def __init__(
        self, states: States, indices: Sequence[int], encoding: Encoding, objective: Objective
    ) -> None:
        self.states, self.indices = states, list(indices)
        self.encoding, self.objective = encoding, objective
        self.reference: NDArray[np.float32] | None = None
        self.shuffle_seed: tuple[int, ...] | None = None
        self._encoded = _encode_all(states, encoding).data.table
        self._metadata = {name: column.array for name, column in states.metadata.items()}

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, position: int) -> dict[str, NDArray[Any]]:
        index = self.indices[position]
        encoded = self._encode(index)
        if allowed := self.states.split_on:
            slots = np.where(allowed.holds(encoded.slots), encoded.slots, NO_VARIABLE)
            encoded = encoded._replace(slots=slots)
        slot_of = {variable: slot for slot, variable in enumerate(encoded.slots.tolist())}

        def slots_of(variables: Sequence[int]) -> NDArray[np.int64]:
            return np.array([slot_of.get(variable, IGNORED) for variable in variables] or [IGNORED])

        pickable, is_shown = self.states.pickable(index), encoded.slots != NO_VARIABLE
        is_pickable = is_shown if pickable is None else np.isin(encoded.slots, pickable)
        targets = Targets(
            slots_of(self.states.labels(index)),
            slots_of(self._metadata["candidates"][index].tolist()),
            self._metadata["scores"][index],
            self._metadata["out_of_budget"][index],
            self.states.pairs(index),
            bool(is_pickable.any()),
        )
        example = model_inputs(encoded) | {
            "index": np.array([index]),
            "labels": self.objective.labels(targets),
            "candidate_slots": targets.candidate_slots,
            "is_pickable": is_pickable if targets.can_be_scored else is_shown,
        }
        if targets.pairs is not None:
            example["pair_slots"] = targets.candidate_slots[targets.pairs]
        if self.reference is not None:
            example["reference"] = self.reference[position, : len(encoded.slots)]
        return example

    @property
    def lengths(self) -> list[int]:
        """The size of each example's input."""
        return self._list_lengths("tokens").tolist()

    @property
    def max_slots(self) -> int:
        return int(self._list_lengths("slots").max())

    @property
    def num_reduced(self) -> int:
        return int(self._encoded["is_reduced"].to_numpy()[self.indices].sum())

    def rescore(self, reward: Reward) -> None:
        """Put `reward` in the place of the candidates' stored cube scores."""
        self._metadata["scores"] = {
            i: self.states.candidate_rewards(i, reward) for i in self.indices
        }

    def drop_unlabelled(self) -> int:
        """Leave out the states that add nothing to the loss. Return the number of items left."""
        counts = [int((self[n]["labels"] != IGNORED).sum()) for n in range(len(self))]
        self.indices = [index for index, count in zip(self.indices, counts, strict=True) if count]
        return sum(counts)

    def _list_lengths(self, column: str) -> NDArray[np.int64]:
        return pc.list_value_length(self._encoded[column]).to_numpy()[self.indices]

    def _encode(self, index: int) -> Encoded:
        if self.shuffle_seed is not None and self.encoding.is_order_sensitive:
            rng = np.random.default_rng([*self.shuffle_seed, index])
            return self.encoding.encode_shuffled(self.states.formula(index), rng)
        tokens, shape, slots = (cell(self._encoded, c, index) for c in ("tokens", "shape", "slots"))
        return Encoded(tokens.reshape(shape), slots, self._encoded["is_reduced"][index].as_py())


def collate(examples: Sequence[Mapping[str, NDArray[Any]]]) -> dict[str, torch.Tensor]:
    return {key: torch.from_numpy(array) for key, array in stack_padded(examples, _FILL).items()}


def _encode_all(states: States, encoding: Encoding) -> datasets.Dataset:
    split_on = states.split_on

    def encode_batch(rows: pa.Table) -> pa.Table:
        encoded = [encoding.encode(state_of(rows, at, split_on)) for at in range(len(rows))]
        columns = zip(*((e.tokens.ravel(), e.tokens.shape, *e[1:]) for e in encoded), strict=True)
        return pa.table([*map(list, columns)], ["tokens", "shape", "slots", "is_reduced"])

    def encode_into_folder() -> None:
        processes = min(count_workers(None), len(states.rows) // (4 * states.batch_size))
        states.rows.with_format("arrow").map(
            encode_batch,
            batched=True,
            batch_size=states.batch_size,
            remove_columns=states.rows.column_names,
            num_proc=processes if processes > 1 and not current_process().daemon else None,
            cache_file_name=str(folder / "encoded.arrow"),
            new_fingerprint=fingerprint,
            desc="Encoding",
        )

    # Functions from a module are hashed by their names alone, so their source counts too.
    modules = [__name__, *(getattr(part, "func", part).__module__ for part in encoding.code())]
    sources = [*map(source_digest, modules)]
    fingerprint = Hasher.hash([states.digest, str(split_on), encoding, encoding.code(), sources])
    shards = cached_files(folder := datasets_cache(f"encoded-{fingerprint}"), encode_into_folder)
    return datasets.concatenate_datasets([datasets.Dataset.from_file(str(s)) for s in shards])
