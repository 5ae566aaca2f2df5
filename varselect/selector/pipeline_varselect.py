"""Pick a variable with plain transformers. A text checkpoint carries this file.

Without varselect there is no unit propagation and no cutting down, so it refuses text that needs
either, in place of picking otherwise than varselect would.
"""

import re
from itertools import chain, pairwise
from typing import Any

import torch
from transformers import TextClassificationPipeline

from .modeling_varselect import slot_log_probs

_WAY_OUT = 'Use "varselect predict", which handles that.'


class VariablePipeline(TextClassificationPipeline):
    """A label is a variable in the text's own numbering, and its score a probability."""

    def check_model_type(self, supported_models: Any) -> None:
        """Ours is in none of transformers' lists."""

    def preprocess(self, inputs: Any, **tokenizer_kwargs: Any) -> Any:  # type: ignore[override]
        if tokenizer_kwargs or not isinstance(inputs, str):
            raise ValueError("Give DIMACS text alone. It is never padded or truncated.")
        config, text = self.model.config, re.sub(r"\r\n?", "\n", inputs.lstrip("\ufeff"))
        clauses = read_clauses(text)
        variables = sorted({*map(abs, chain(*clauses))})
        if len(variables) > config.max_variables:
            count = f"{len(variables)} variables, and the model takes {config.max_variables}"
            raise ValueError(f"The formula has {count}. {_WAY_OUT}")
        ranks = {variable: rank for rank, variable in enumerate(variables, 1)}
        lines = ([ranks[x] if x > 0 else -ranks[-x] for x in clause] for clause in clauses)
        body = "".join(" ".join([*map(str, line), "0\n"]) for line in lines)
        views = [(f"p cnf {len(variables)} {len(clauses)}\n{body}", [*ranks.values()])]
        if not config.renumber and variables[-1] <= config.max_variables:
            views.insert(0, (text, variables))
        assert self.tokenizer is not None
        for shown, places in views:
            tokens = torch.tensor([self.tokenizer(shown, verbose=False)["input_ids"]])
            if tokens.shape[1] <= config.max_tokens:
                slots = torch.zeros(1, config.max_variables + 1, dtype=torch.long)
                slots[0, places] = torch.tensor(variables)
                mask = torch.ones_like(tokens)
                return {"input_ids": tokens, "attention_mask": mask, "slots": slots}
        raise ValueError(f"The formula takes over {config.max_tokens} tokens. {_WAY_OUT}")

    def _forward(self, model_inputs: Any, **unused: Any) -> Any:  # type: ignore[override]
        logits = self.model(model_inputs["input_ids"], model_inputs["attention_mask"])
        slots = model_inputs["slots"]
        return {"log_probs": slot_log_probs(logits, slots), "slots": slots}

    def postprocess(  # type: ignore[override]
        self, model_outputs: Any, function_to_apply: Any = None, top_k: Any = 1, _legacy: Any = True
    ) -> Any:
        slots, log_probs = model_outputs["slots"][0], model_outputs["log_probs"][0]
        best = log_probs.argsort(descending=True, stable=True)[: slots.count_nonzero()][:top_k]
        picks = [
            {"label": str(slots[at].item()), "score": log_probs[at].exp().item()} for at in best
        ]
        return picks[0] if _legacy else picks


def read_clauses(text: str) -> list[list[int]]:
    """Plain DIMACS alone: comment lines, one header, and clauses that end in 0."""
    bare = re.sub(r"(?m)^[ \t]*c.*", "", text)
    found = re.fullmatch(r"\s*p\s+cnf\s+\d+\s+(\d+)((?:\s+-?\d{1,10})*+)\s*", bare, re.ASCII)
    if not found:
        raise ValueError('This is not plain DIMACS: a "p cnf" header, and then only numbers.')
    numbers = [*map(int, found[2].split())]
    ends = [at for at, number in enumerate(numbers) if not number]
    if len(ends) != int(found[1]) or numbers[-1:] != [0]:
        raise ValueError(f"The header says {found[1]} clauses, but {len(ends)} end in 0.")
    clauses = [numbers[before + 1 : end] for before, end in pairwise([-1, *ends])]
    for count, clause in enumerate(clauses, 1):
        if len(clause) < 2 or len({*map(abs, clause)}) < len(clause):
            cause = "has under two literals, or a variable twice, so it needs simplifying"
            raise ValueError(f"Clause {count} {cause}. {_WAY_OUT}")
    return clauses
