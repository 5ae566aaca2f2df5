"""Train on the traces of formulas that are drawn as they are needed."""

import json
import logging
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import GPTNeoXForCausalLM, set_seed

from varselect.cdcl_trace.formulas import seeded, varied
from varselect.cdcl_trace.keys import TraceKeys
from varselect.cdcl_trace.language import PROCEDURES, Segment, Token, segments
from varselect.cdcl_trace.model import UNSEEN, build_tokenizer, load_model, new_model
from varselect.cdcl_trace.scratchpad import CDCLScratchpad
from varselect.cdcl_trace.solver import TracedSolver
from varselect.runtime.activations import Activations, transformer_activations
from varselect.training.base_trainer import GeneratedDataTrainer
from varselect.training.plan import Plan

log = logging.getLogger(__name__)

VALIDATION_FORMULAS, VALIDATION_BATCH_TOKENS = 256, 8192
NO_LOSS = -100

Example = tuple[Segment, list[int]]  # With each token's position.


def starting_transformer(plan: Plan[TraceKeys]) -> GPTNeoXForCausalLM:
    set_seed(plan.training.seed)
    start = plan.start
    model = load_model(start).train() if start else new_model(json.loads(plan.keys.backbone or ""))
    earlier = getattr(model.config, "trace_context", "step")
    model.config.update({"trace_context": plan.keys.trace_context or earlier})
    model.config.update({"procedures": plan.keys.procedures})
    if plan.model.attn_implementation:
        model.set_attn_implementation(plan.model.attn_implementation)
    return model


class TraceTrainer(GeneratedDataTrainer, stages=["cdcl_trace"]):
    keys_class = TraceKeys
    starting_model = staticmethod(starting_transformer)
    metrics = ("loss", "exact", "left_out")

    def __init__(self, plan: Plan[TraceKeys]) -> None:
        self.keys, self.families = plan.keys, plan.keys.procedures
        self.transformer = starting_transformer(plan)
        self._context = self.transformer.config.max_position_embeddings
        self._left_out = 0
        count = self.keys.max_eval_states or VALIDATION_FORMULAS
        self._validation = [self._examples(seeded("validation", n)) for n in range(count)]
        parts = {"eval_dataset": self._validation, "processing_class": build_tokenizer()}
        super().__init__(self.transformer, plan, **parts)

    @staticmethod
    def activations(keys: TraceKeys, config: Any) -> Activations:
        samples = keys.samples_per_procedure * len(keys.procedures)
        return transformer_activations(config, samples * config.max_position_embeddings)

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Tensor:
        self._left_out += int(self.accelerator.reduce(inputs.pop("left_out")))
        loss = super().compute_loss(model, inputs | {"use_cache": False}, *args, **kwargs)
        assert isinstance(loss, Tensor)
        self.check_loss(loss)
        return loss

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        """`exact` is the share of segments with every token right, under teacher forcing."""
        examples = [example for formula in self._validation for example in formula]
        size = max(1, VALIDATION_BATCH_TOKENS // self._context)
        losses, wrong, total = [], 0, 0
        for first in range(0, len(examples), 4 * size):
            batch = self._prepare_inputs(self.collate([examples[first : first + 4 * size]]))
            total += len(examples[first : first + 4 * size]) - int(batch.pop("left_out"))
            labels = batch.pop("labels")[:, 1:]
            logits = self.transformer(**batch, use_cache=False).logits[:, :-1].float()
            is_learned = labels != NO_LOSS
            losses += [cross_entropy(logits.mT, labels, reduction="none")[is_learned]]
            segment = (batch["input_ids"] == Token.BOS).flatten().cumsum(0).view(len(labels), -1)
            wrong += len(segment[:, 1:][is_learned & (logits.argmax(-1) != labels)].unique())
        if not total:
            self.stop("no trace fits in max_position_embeddings")
        if self._left_out:
            log.warning("%d traces were longer than the context, and left out.", self._left_out)
        # The count so far is in the history, which a resumed run has too.
        earlier = [entry.get("eval_left_out", 0) for entry in self.state.log_history]
        left_out, self._left_out = max(earlier, default=0) + self._left_out, 0
        loss = torch.cat(losses).mean().item()
        return {"loss": loss, "exact": 1 - wrong / total, "left_out": left_out}

    def draw(self, index: int) -> list[Example]:
        return self._examples(seeded("training", self.plan.data_seed, index))

    def _examples(self, rng: Random) -> list[Example]:
        """As many segments from each procedure's calls on one formula."""
        keys, by_step = self.keys, self.transformer.config.trace_context == "step"
        tasks = [PROCEDURES[name] for name in keys.procedures]
        calls: list[list[list[int]]] = [[]]
        while not all(calls):  # Some formulas give no conflict to analyse.
            size = rng.randint(keys.min_variables, keys.max_variables)
            solver = TracedSolver(CDCLScratchpad(varied(size, rng)))
            solver.call(Token.SOLVE_BEGIN)
            calls = [[trace for trace in solver.traces if trace[1] == wanted] for wanted in tasks]
            if Token.ANALYZE_CONFLICT_BEGIN in tasks and len(tasks) > 1 and rng.random() < 0.2:
                calls = [traces for traces in calls if traces]  # The other procedures need those.
        chosen: list[Segment] = []
        for traces in calls:
            found = [segment for trace in traces for segment in segments(trace, by_step)]
            weights = [*map(_difficulty, found)] if by_step else None
            chosen += rng.choices(found, weights, k=keys.samples_per_procedure)
        return [(segment, self._positions(segment, rng)) for segment in chosen]

    def _positions(self, segment: Segment, rng: Random) -> list[int]:
        """Gaps after reads stand in for the longer lists of larger formulas."""
        widest, positions = self.keys.position_gap * (rng.random() < 0.5), [0]
        for token in segment.tokens[:-1]:
            gap = rng.randint(0, widest) if token == Token.READ_END else 0
            positions.append(positions[-1] + 1 + gap)
        return positions

    def collate(self, formulas: Sequence[Sequence[Example]]) -> dict[str, Tensor]:
        examples = [example for formula in formulas for example in formula]
        fitting = [example for example in examples if len(example[1]) <= self._context]
        return pack(fitting) | {"left_out": torch.tensor(len(examples) - len(fitting))}


def _difficulty(step: Segment) -> int:
    """Long reads and long scans are rare, and nearest to the steps of larger formulas."""
    scanned = sum(map(step.tokens.count, (Token.TRUE, Token.FALSE, Token.FREE)))
    return (len(step.tokens) + 8) * (scanned**2 + 4)


def pack(examples: Sequence[Example]) -> dict[str, Tensor]:
    """Fill rows as long as the longest segment. The mask keeps the segments of a row apart."""
    width = max((len(positions) for _, positions in examples), default=2)
    shape = (max(1, len(examples)), width)
    tokens, labels = np.full(shape, Token.PAD), np.full(shape, NO_LOSS)
    positions, owners, filled = *np.zeros((2, *shape), dtype=np.int64), np.zeros(shape[0], int)
    for owner, (segment, places) in enumerate(sorted(examples, key=lambda e: -len(e[1])), 1):
        row = np.argmax(filled + len(places) <= width)
        at = row, slice(filled[row], filled[row] + len(places))
        tokens[at], positions[at], owners[at] = segment.tokens, places, owner
        labels[at] = np.where(segment.is_learned(), segment.tokens, NO_LOSS)
        filled[row] += len(places)
    rows = max(1, np.count_nonzero(filled))
    is_own = owners[:rows, None, :, None] == owners[:rows, None, None, :]
    mask = np.where(is_own & np.tri(width, dtype=bool), np.float32(0), np.float32(UNSEEN))
    arrays = {"input_ids": tokens, "labels": labels, "position_ids": positions}
    arrays["attention_mask"] = mask
    return {key: torch.from_numpy(array[:rows]) for key, array in arrays.items()}
