"""NeuroSAT's recipe keys."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from varselect.neurosat.network import PAPER_ITERATIONS
from varselect.neurosat.pairs import LARGEST_CORE
from varselect.training.plan import GeneratedDataKeys


@dataclass
class NeuroSatKeys(GeneratedDataKeys):
    title, model_type = "NeuroSAT", "neurosat"
    unused = (*GeneratedDataKeys.unused, "attn_implementation", "neftune_noise_alpha")
    unused += ("activation_checkpointing", "gradient_checkpointing")
    above: ClassVar = {"min_variables": 2, "iterations": 0, "supervised_iterations": 0}
    not_negative = ("curriculum", "vote_weight", "assignment_weight", "core_weight")

    problems: Literal["sr", "src"] = "sr"
    min_variables: int = 10
    max_variables: int = 40
    iterations: int = PAPER_ITERATIONS
    curriculum: float = 0.0
    vote_weight: float = 1.0
    assignment_weight: float = 0.0
    core_weight: float = 0.0
    supervised_iterations: int = 1
    compile_step: bool = False

    @property
    def best_by(self) -> str:
        return "accuracy" if self.vote_weight else "solved"

    def wrong_values(self, values: Mapping[str, Any]) -> Iterator[str]:
        yield from super().wrong_values(values)
        if not (self.vote_weight or self.assignment_weight):
            yield "vote_weight and assignment_weight are both 0, which leaves nothing to learn."
        if self.core_weight and not (self.problems == "src" and self.vote_weight):
            yield "core_weight needs problems: src and a vote_weight."
        if self.problems == "src" and self.min_variables < LARGEST_CORE:
            yield f"min_variables must be {LARGEST_CORE} or more, for the cores to fit."
