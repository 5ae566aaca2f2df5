"""Turn a model's outputs into a selector's scores, whichever library runs the model."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.formula import Formula
from varselect.heuristics.weights import Floats
from varselect.selector.encoding import NO_VARIABLE, Encoded, model_inputs, stack_padded

BATCH_TOKENS = 4096


def score_in_batches(
    states: Sequence[Formula],
    encoded: Sequence[Encoded],
    logits_of: Callable[[NDArray[Any], NDArray[np.int64]], NDArray[np.float32]],
) -> list[Floats]:
    """Log-probabilities, given a function from tokens and an attention mask to [batch, slot]."""
    scores = [np.full(state.num_variables, -np.inf) for state in states]
    for members in _batches(encoded):
        batch = stack_padded([model_inputs(encoded[i]) for i in members])
        logits = logits_of(batch["tokens"], batch["attention_mask"])
        for i, row in zip(members, logits, strict=True):
            [shown] = np.nonzero(encoded[i].slots != NO_VARIABLE)
            places = np.searchsorted(states[i].variables, encoded[i].slots[shown])
            scores[i][places] = row[shown] - np.logaddexp.reduce(row[shown], dtype=np.float64)
    return scores


def _batches(encoded: Sequence[Encoded]) -> Iterator[list[int]]:
    """Group indices by length, so that little of a batch is padding."""
    order = sorted(range(len(encoded)), key=lambda i: -len(encoded[i].tokens))
    start = 0
    while start < len(order):
        size = max(1, BATCH_TOKENS // len(encoded[order[start]].tokens))
        yield order[start : start + size]
        start += size
