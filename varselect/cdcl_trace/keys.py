"""The CDCL-trace model's recipe keys."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from varselect.cdcl_trace.formulas import IN_DISTRIBUTION
from varselect.cdcl_trace.language import MAX_VARIABLES, PROCEDURES
from varselect.errors import unknown_name
from varselect.training.plan import GeneratedDataKeys


@dataclass
class TraceKeys(GeneratedDataKeys):
    title, model_type = "the CDCL-trace model", "gpt_neox"
    above: ClassVar = {"min_variables": 2, "samples_per_procedure": 0, "position_gap": -1}

    min_variables: int = IN_DISTRIBUTION[0]
    max_variables: int = IN_DISTRIBUTION[-1]
    procedures: list[str] = field(default_factory=lambda: list(PROCEDURES))
    trace_context: Literal["step", "call"] | None = None
    samples_per_procedure: int = 1
    position_gap: int = 0

    def wrong_values(self, values: Mapping[str, Any]) -> Iterator[str]:
        yield from super().wrong_values(values)
        if self.max_variables > MAX_VARIABLES:
            yield f"max_variables is {self.max_variables}, and the language has {MAX_VARIABLES}."
        for name in self.procedures:
            if name not in PROCEDURES:
                yield f"procedures: {unknown_name('procedure', name, PROCEDURES)}"
