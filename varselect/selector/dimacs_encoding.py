"""The model card's encoding: a state as DIMACS text, read at its last real token."""

from bisect import bisect_left
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from transformers import AutoTokenizer

from varselect.checkpoints.weights import loading_errors
from varselect.cnf.dimacs import to_dimacs
from varselect.cnf.formula import Formula
from varselect.cnf.propagation import index_clauses
from varselect.errors import InputError
from varselect.heuristics.weights import most_promising
from varselect.selector.encoding import NO_VARIABLE, Encoded, Encoding
from varselect.selector.modeling_varselect import TextClassifier

# A generous guess at the tokens that one literal takes, so that a single clause always fits.
_TOKENS_PER_LITERAL = 16


@dataclass(frozen=True)
class DimacsEncoding(Encoding, name="dimacs"):
    """DIMACS text, renumbered to 1..n. Logit v is the renumbered variable v.

    A model that was trained on raw files is shown them as they were written, if they fit.
    """

    tokenizer: Any = field()
    max_variables: int
    max_tokens: int
    renumber: bool = True
    keys = ("max_variables", "max_tokens", "augment", "neftune_noise_alpha")
    needs_pretrained_backbone = is_order_sensitive = True

    @classmethod
    def load(cls, config: Any, folder: Path | None) -> Self:
        with loading_errors(folder):
            tokenizer = AutoTokenizer.from_pretrained(
                folder, config=config.text_config, trust_remote_code=False
            )
        if not tokenizer("1 0", add_special_tokens=False)["input_ids"]:
            raise InputError(f"{folder}: the tokenizer's files are missing.")
        return cls(tokenizer, config.max_variables, config.max_tokens, config.renumber)

    @staticmethod
    def add_layers(model: Any) -> int:
        config = model.config
        positions = getattr(config.text_config, "max_position_embeddings", config.max_tokens)
        config.max_tokens = min(config.max_tokens, positions)
        return TextClassifier.add_layers(model)

    @staticmethod
    def logits(model: Any, tokens: Tensor, attention_mask: Tensor) -> Tensor:
        return TextClassifier.logits(model, tokens, attention_mask)

    def encode(self, state: Formula) -> Encoded:
        as_written = None if self.renumber else self._encode_as_written(state)
        return as_written or self._encode_if_it_fits(state) or self._reduce(state)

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
        promising = most_promising(index_clauses(state), state.can_split, state.num_variables)
        rank = np.argsort(promising)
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
