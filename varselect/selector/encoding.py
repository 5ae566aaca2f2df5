"""How a state is shown to the backbone, and which variable each logit then stands for."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.formula import Formula
from varselect.cnf.symmetry import shuffle
from varselect.runtime.activations import Activations, transformer_activations

NO_VARIABLE = 0


class Encoded(NamedTuple):
    tokens: NDArray[Any]  # The first axis is the one that the attention mask covers.
    slots: NDArray[np.int32]  # Logit i stands for the state's variable `slots[i]`, or is masked.
    is_reduced: bool


class Encoding:
    """A subclass that is declared with a `name`, in any module named *_encoding, is registered.

    `config` is a classifier's config and `model` a classifier, which a subclass may not import.
    """

    backbone_type: ClassVar[str | None] = None  # It takes this alone, and no other encoding does.
    keys: ClassVar[tuple[str, ...]] = ()  # Those of a recipe that only some encodings heed.
    needs_pretrained_backbone = False
    is_order_sensitive = False  # Names, signs or order matter to it, so augmentation helps.
    allows_flash_attention = True
    tokenizer: Any = None  # Saved with the checkpoint.

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            ENCODINGS[name] = cls

    @classmethod
    def load(cls, config: Any, folder: Path | None) -> Self:
        return cls()

    def encode(self, state: Formula) -> Encoded:
        raise NotImplementedError

    def code(self) -> list[Any]:
        """The classes and functions that decide what `encode` gives, for the key of its cache."""
        return [type(self)]

    def encode_shuffled(self, state: Formula, rng: np.random.Generator) -> Encoded:
        """Encode a random symmetric copy. Slots name the original variables, so labels follow."""
        copy, images = shuffle(state, rng)
        original = np.full(state.num_variables + 1, NO_VARIABLE, dtype=np.int32)
        original[np.abs(images)] = state.variables
        encoded = self.encode(copy)
        return encoded._replace(slots=original[encoded.slots])

    @staticmethod
    def add_layers(model: Any) -> int:
        """Complete the classifier's config and add any layers. Return the head's width."""
        return 1

    @staticmethod
    def logits(model: Any, tokens: Any, attention_mask: Any) -> Any:
        """Unmasked logits, as [batch, slot]."""
        raise NotImplementedError

    @staticmethod
    def unused_layers(model: Any) -> list[Any]:
        """The backbone's layers that get no gradient."""
        return []

    @staticmethod
    def activations(config: Any) -> Activations:
        return transformer_activations(config.text_config, config.max_tokens)


ENCODINGS: dict[str, type[Encoding]] = {}


def stack_padded(
    examples: Sequence[Mapping[str, NDArray[Any]]], fill: Mapping[str, float] | None = None
) -> dict[str, NDArray[Any]]:
    """Stack each key's arrays, padded at the end of every axis with `fill[key]` or zero."""
    batch = {}
    for key in examples[0]:
        arrays = [example[key] for example in examples]
        shape = [len(arrays), *map(max, zip(*(array.shape for array in arrays), strict=True))]
        batch[key] = np.full(shape, (fill or {}).get(key, 0), dtype=arrays[0].dtype)
        for row, array in enumerate(arrays):
            batch[key][row][tuple(map(slice, array.shape))] = array
    return batch


def model_inputs(encoded: Encoded) -> dict[str, NDArray[Any]]:
    attention_mask = np.ones(len(encoded.tokens), dtype=np.int64)
    return {"tokens": encoded.tokens, "attention_mask": attention_mask, "slots": encoded.slots}
