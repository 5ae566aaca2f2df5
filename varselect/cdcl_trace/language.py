"""The tokens of a trace. Their ids are part of the checkpoint format.

A literal's id is its code: 2i for variable i + 1, and 2i + 1 for its negation.
"""

from collections.abc import Iterable, Sequence
from enum import IntEnum, auto
from itertools import pairwise
from typing import NamedTuple

from varselect.cnf.formula import Formula
from varselect.errors import InputError

MAX_VARIABLES, MAX_CLAUSES = 25, 2000
NUM_LITERALS = 2 * MAX_VARIABLES


class Token(IntEnum):
    PAD = NUM_LITERALS
    UNK = auto()
    BOS = auto()
    # The task after BOS, and anywhere else a call of that procedure.
    SOLVE_BEGIN = auto()
    UNIT_PROPAGATION_BEGIN = auto()
    ANALYZE_CONFLICT_BEGIN = auto()
    RETURN = auto()
    # Each opens a step, which needs nothing from the steps before it.
    PROPAGATE = auto()
    DECIDE = auto()
    LEARN = auto()
    VISIT_CLAUSE = auto()
    CHECK_UIP = auto()
    PICK_PIVOT = auto()
    RESOLVE = auto()
    JUMP_BACK = auto()
    # Commands to the scratchpad.
    READ_ASSIGNMENTS = auto()
    READ_DECISION_LEVEL = auto()
    READ_DECISION = auto()
    READ_CLAUSES = auto()
    READ_REASONS = auto()
    READ_CONFLICT = auto()
    READ_QUEUE = auto()
    READ_TRAIL = auto()
    READ_VARIABLES = auto()
    WRITE_ASSIGNMENTS = auto()
    WRITE_CLAUSES = auto()
    WRITE_REASONS = auto()
    WRITE_CONFLICT = auto()
    WRITE_END = auto()
    FIND_CLAUSES = auto()
    FIND_REASONS = auto()
    ERASE_CONFLICT = auto()
    CLEAR_CONFLICT = auto()
    LEVEL_UP = auto()
    BACKTRACK = auto()
    # The scratchpad's replies.
    READ_BEGIN = auto()
    READ_END = auto()
    NONE = auto()
    # The model's own findings.
    TRUE = auto()
    FALSE = auto()
    FREE = auto()
    SCAN_END = auto()
    BRANCHING_VARIABLE = auto()
    PROPAGATED = auto()
    SAT = auto()
    UNSAT = auto()


WORDS = [f"{sign}x{v + 1}" for v in range(MAX_VARIABLES) for sign in ("", "-")]
WORDS += [f"[{token.name}]" if token <= Token.BOS else token.name for token in Token]

PROCEDURES = {
    "solve": Token.SOLVE_BEGIN,
    "unit_propagation": Token.UNIT_PROPAGATION_BEGIN,
    "conflict_analysis": Token.ANALYZE_CONFLICT_BEGIN,
}
STEPS = frozenset(range(Token.PROPAGATE, Token.JUMP_BACK + 1))


class Segment(NamedTuple):
    """What a model has in its context at once. It is given the first `prompt` tokens."""

    tokens: Sequence[int]
    prompt: int

    def is_learned(self) -> list[bool]:
        """For each token, whether the model writes it, and so whether it has a loss."""
        marks: list[bool] = []
        is_read = False
        for token in self.tokens:
            is_read |= token == Token.READ_BEGIN
            marks.append(len(marks) >= self.prompt and not is_read)
            is_read &= token != Token.READ_END
        return marks


def segments(trace: Sequence[int], by_step: bool) -> list[Segment]:
    """The trace whole, or each step by itself: after the task, and up to the next one's token."""
    if not by_step:
        return [Segment(trace, 2)]
    starts = [at for at, token in enumerate(trace) if token in STEPS]
    steps = [
        [*trace[:2], *trace[start : end + 1]] for start, end in pairwise([*starts, len(trace)])
    ]
    return [Segment(trace[:3], 2), *(Segment(step, 3) for step in steps)]


def to_text(tokens: Iterable[int]) -> str:
    return " ".join(WORDS[token] for token in tokens)


def to_token(literal: int) -> int:
    return 2 * abs(literal) - 2 + (literal < 0)


def to_literal(token: int) -> int:
    return (token // 2 + 1) * (-1 if token & 1 else 1)


def check_size(formula: Formula) -> None:
    for count, kind, limit in (
        (formula.num_variables, "variables", MAX_VARIABLES),
        (formula.num_clauses, "clauses", MAX_CLAUSES),
    ):
        if count > limit:
            raise InputError(
                f"the formula has {count:,} {kind}, and the trace model takes {limit:,}. "
                'Use "varselect solve".'
            )
