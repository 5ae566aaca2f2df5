"""The memory of a run. It stores and fetches token ids, and never looks at what is true."""

from collections import deque
from collections.abc import Iterable, Sequence

from varselect.cdcl_trace.language import NUM_LITERALS, WORDS, Token, to_token

Literals = Sequence[int]

# How many literals follow each command. Those of a write go on up to WRITE_END.
ARGUMENTS: dict[int, int | None] = {
    **dict.fromkeys(range(Token.READ_ASSIGNMENTS, Token.READ_VARIABLES + 1), 0),
    **dict.fromkeys(range(Token.WRITE_ASSIGNMENTS, Token.WRITE_CONFLICT + 1), None),
    **dict.fromkeys((Token.FIND_CLAUSES, Token.FIND_REASONS, Token.ERASE_CONFLICT), 1),
    **dict.fromkeys((Token.CLEAR_CONFLICT, Token.LEVEL_UP, Token.BACKTRACK), 0),
}
NOTHING = (Token.NONE,)
# Small models lose their place in a long list, so those that are walked come in pages.
PAGE = 4


class MalformedCommand(Exception):
    pass


class CDCLScratchpad:
    """Each command is the method of its name in lower case. A read returns its reply."""

    def __init__(self, clauses: Iterable[Sequence[int]]) -> None:
        """`clauses` are as in DIMACS, over variables up to 25, and name no variable twice."""
        self.clauses: list[Literals] = []
        self.assignments: list[int] = []
        self.decision_levels: list[int] = []  # Where in `assignments` each one starts.
        self.reasons: dict[int, Literals] = {}
        self.conflict: list[int] | None = None
        self._occurrences: list[list[Literals]] = [[] for _ in range(NUM_LITERALS)]
        self._unread: deque[Literals] = deque()
        self._found_reason: Literals = NOTHING
        self._queue_head = self._trail_read = self._variables_read = 0
        for clause in clauses:
            self.write_clauses(*map(to_token, clause))
        self.num_given = len(self.clauses)
        self._variables = sorted({token & ~1 for clause in self.clauses for token in clause})

    def execute(self, command: int, literals: Literals = ()) -> Literals | None:
        return getattr(self, WORDS[command].lower())(*literals)

    def read_assignments(self) -> Literals:
        return self.assignments[:]

    def read_decision_level(self) -> Literals:
        """The assignments of the current level."""
        return self.assignments[self._level_start :]

    def read_decision(self) -> Literals:
        return self.assignments[self._level_start :][:1] if self.decision_levels else NOTHING

    def read_clauses(self) -> Literals:
        """The next clause that has not been read since it was written or found."""
        return self._unread.popleft() if self._unread else NOTHING

    def read_reasons(self) -> Literals:
        return self._found_reason

    def read_conflict(self) -> Literals:
        return NOTHING if self.conflict is None else self.conflict[:]

    def read_queue(self) -> Literals:
        """The next assignment that this command has not given yet."""
        waiting = self.assignments[self._queue_head : self._queue_head + 1]
        self._queue_head += len(waiting)
        return waiting or NOTHING

    def read_trail(self) -> Literals:
        """The next page of the assignments, the latest first. FIND_REASONS starts them anew."""
        self._trail_read += PAGE
        return self.assignments[::-1][self._trail_read - PAGE : self._trail_read] or NOTHING

    def read_variables(self) -> Literals:
        """The next page of them. LEVEL_UP starts them anew."""
        self._variables_read += PAGE
        return self._variables[self._variables_read - PAGE : self._variables_read] or NOTHING

    def write_assignments(self, *literals: int) -> None:
        for literal in literals:
            if literal in self.assignments or literal ^ 1 in self.assignments:
                raise MalformedCommand(f"{WORDS[literal & ~1]} is assigned twice")
            self.assignments.append(literal)

    def write_clauses(self, *clause: int) -> None:
        self.clauses.append(clause)
        self._unread.append(clause)
        for literal in clause:
            self._occurrences[literal].append(clause)

    def write_reasons(self, *clause: int) -> None:
        """Store the reason of the latest assignment."""
        if not self.assignments:
            raise MalformedCommand("a reason is written before any assignment")
        self.reasons[self.assignments[-1]] = clause

    def write_conflict(self, *literals: int) -> None:
        self.conflict = [*(self.conflict or ()), *literals]

    def find_clauses(self, literal: int) -> None:
        self._unread = deque(self._occurrences[literal])

    def find_reasons(self, literal: int) -> None:
        if literal not in self.reasons:
            raise MalformedCommand(f"{WORDS[literal]} has no reason")
        self._found_reason, self._trail_read = self.reasons[literal], 0

    def erase_conflict(self, literal: int) -> None:
        if not self.conflict or literal not in self.conflict:
            raise MalformedCommand(f"{WORDS[literal]} is not in the conflict")
        self.conflict.remove(literal)

    def clear_conflict(self) -> None:
        self.conflict = None

    def level_up(self) -> None:
        self.decision_levels.append(len(self.assignments))
        self._variables_read = 0

    def backtrack(self) -> None:
        """Forget the current level."""
        if not self.decision_levels:
            raise MalformedCommand("there is no level to take back")
        start = self.decision_levels.pop()
        for literal in self.assignments[start:]:
            self.reasons.pop(literal, None)
        del self.assignments[start:]
        self._queue_head = min(self._queue_head, start)
        self._unread.clear()

    @property
    def _level_start(self) -> int:
        return self.decision_levels[-1] if self.decision_levels else 0
