"""How a state is shown to the backbone, and which variable each logit then stands for."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.dimacs import to_dimacs
from varselect.cnf.formula import Formula
from varselect.cnf.propagation import index_clauses
from varselect.cnf.symmetry import shuffle
from varselect.errors import InputError
from varselect.heuristics.features import FEATURE_NAMES, literal_features
from varselect.heuristics.quick_features import QUICK_FEATURE_NAMES, quick_features
from varselect.heuristics.weights import most_promising

NO_VARIABLE = 0
# A generous guess at the tokens that one literal takes, so that a single clause always fits.
_TOKENS_PER_LITERAL = 16
FEATURE_SETS: dict[str, tuple[tuple[str, ...], Callable[[Formula, int], Any]]] = {
    "thorough": (FEATURE_NAMES, literal_features),
    "quick": (QUICK_FEATURE_NAMES, quick_features),
    "quick_wide": (QUICK_FEATURE_NAMES, partial(quick_features, is_wide=True)),
}


class Encoded(NamedTuple):
    tokens: NDArray[Any]  # Ids as [length], features as [length, 2, feature], or edges.
    slots: NDArray[np.int32]  # Logit i stands for the state's variable `slots[i]`, or is masked.
    is_reduced: bool


@dataclass(frozen=True)
class FeatureEncoding:
    """One token for each shortlisted variable."""

    feature_names: tuple[str, ...]
    shortlist_size: int
    feature_set: str = "thorough"

    @classmethod
    def from_config(cls, config: Mapping[str, Any], folder: object) -> "FeatureEncoding":
        names, feature_set = tuple(config["feature_names"]), config.get("feature_set", "thorough")
        known, _ = FEATURE_SETS.get(feature_set, ((), None))
        if unknown := set(names) - set(known):
            raise InputError(f'{folder}: needs the feature "{min(unknown)}". Upgrade varselect.')
        return cls(names, config["shortlist_size"], feature_set)

    def encode(self, state: Formula) -> Encoded:
        _, compute = FEATURE_SETS[self.feature_set]
        shortlist, features = compute(state, self.shortlist_size)
        tokens = np.stack([features[name] for name in self.feature_names], axis=-1)
        return Encoded(tokens.astype(np.float32), state.variables[shortlist], is_reduced=False)


@dataclass(frozen=True)
class DimacsEncoding:
    """DIMACS text, renumbered to 1..n. Logit v is the renumbered variable v.

    A model that was trained on raw files is shown them as they were written, if they fit.
    """

    tokenizer: Any
    max_variables: int
    max_tokens: int
    renumber: bool = True

    def encode(self, state: Formula) -> Encoded:
        as_written = None if self.renumber else self._encode_as_written(state)
        return as_written or self._encode_if_it_fits(state) or self._reduce(state)

    def encode_shuffled(self, state: Formula, rng: np.random.Generator) -> Encoded:
        """Encode a random symmetric copy. Slots name the original variables, so labels follow."""
        copy, images = shuffle(state, rng)
        original = np.full(state.num_variables + 1, NO_VARIABLE, dtype=np.int32)
        original[np.abs(images)] = state.variables
        encoded = self.encode(copy)
        return encoded._replace(slots=original[encoded.slots])

    def _encode_if_it_fits(self, formula: Formula) -> Encoded | None:
        if formula.num_variables > self.max_variables or len(formula.literals) > self.max_tokens:
            return None
        slots = np.insert(formula.variables, 0, NO_VARIABLE)
        return self._tokenize(to_dimacs(formula.compact()), slots)

    def _encode_as_written(self, state: Formula) -> Encoded | None:
        if state.variables[-1] > self.max_variables or len(state.literals) > self.max_tokens:
            return None
        slots = np.full(state.variables[-1] + 1, NO_VARIABLE, dtype=np.int32)
        slots[state.variables] = state.variables
        return self._tokenize(state.text or to_dimacs(state), slots)

    def _tokenize(self, text: str, slots: NDArray[np.int32]) -> Encoded | None:
        ids = self.tokenizer(text, verbose=False)["input_ids"]
        return Encoded(np.array(ids), slots, False) if len(ids) <= self.max_tokens else None

    def _reduce(self, state: Formula) -> Encoded:
        """Take the clauses of the most promising variable, then of the next, while they fit."""
        rank = np.argsort(most_promising(index_clauses(state), state.num_variables))
        best_rank = np.minimum.reduceat(rank[state.positions], state.offsets[:-1])
        turn = np.argsort(np.lexsort((state.lengths, best_rank)))
        widest = min(self.max_variables, self.max_tokens // _TOKENS_PER_LITERAL)
        place_in_clause = np.arange(len(state.literals)) - state.offsets[state.clause_of_literal]
        is_near = turn < self.max_tokens
        near, turn = state.select(is_near, place_in_clause < widest), turn[is_near]

        def first(count: int) -> Encoded | None:
            return self._encode_if_it_fits(near.select(turn < count))

        too_many = bisect_left(range(len(turn) + 1), True, lo=2, key=lambda n: first(n) is None)
        if (encoded := first(too_many - 1)) is None:
            raise InputError(f"max_tokens is {self.max_tokens}, too few for a single clause.")
        return encoded._replace(is_reduced=True)


@dataclass(frozen=True)
class GraphEncoding:
    """The whole state, as the edges between its clauses and literals."""

    def encode(self, state: Formula) -> Encoded:
        return Encoded(state.edges(), state.variables, is_reduced=False)


Encoding = FeatureEncoding | DimacsEncoding | GraphEncoding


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
