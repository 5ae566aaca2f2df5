"""The CDCL solver that models imitate: variables in order, false first, and first-UIP learning.

It keeps nothing outside the scratchpad, so each step of a trace shows all that it depends on.
Nearly every step is a scan: read two lists, and look up each literal of the first in the second.
"""

from collections.abc import Callable, Iterator
from itertools import islice

from varselect.cdcl_trace.language import Token as T
from varselect.cdcl_trace.scratchpad import NOTHING, CDCLScratchpad, Literals


class TracedSolver:
    """`traces` gets one trace for each call, in the order in which the calls begin."""

    def __init__(self, pad: CDCLScratchpad, before_call: Callable[[], object] = bool) -> None:
        self.pad, self._before_call = pad, before_call
        self.traces: list[list[int]] = []
        self._trace: list[int] = []

    def call(self, procedure: int) -> None:
        self._before_call()
        caller, self._trace = self._trace, [T.BOS, procedure]
        caller.append(procedure)
        self.traces.append(self._trace)
        if procedure == T.SOLVE_BEGIN:
            self._solve()
        elif procedure == T.UNIT_PROPAGATION_BEGIN:
            self._propagate()
        else:
            self._analyse()
        self._say(T.RETURN)
        self._trace = caller

    def _solve(self) -> None:
        while True:
            self._say(T.PROPAGATE)
            self.call(T.UNIT_PROPAGATION_BEGIN)
            if self._read(T.READ_CONFLICT) is NOTHING:
                if not self._decide():
                    return self._say(T.SAT)
            elif self._read(T.READ_DECISION) is NOTHING:
                return self._say(T.UNSAT)
            else:
                self.call(T.ANALYZE_CONFLICT_BEGIN)
                self._say(T.LEARN)
                self._write(T.WRITE_CLAUSES, *self._read(T.READ_CONFLICT))
                self._do(T.CLEAR_CONFLICT)

    def _decide(self) -> bool:
        variable = self._first(T.DECIDE, T.READ_VARIABLES, T.READ_ASSIGNMENTS, T.FREE)
        if variable is not None:
            self._say(T.BRANCHING_VARIABLE, variable)
            self._do(T.LEVEL_UP)
            self._write(T.WRITE_ASSIGNMENTS, variable ^ 1)
        return variable is not None

    def _propagate(self) -> None:
        while self.pad.conflict is None:
            self._say(T.VISIT_CLAUSE)
            if (clause := self._read(T.READ_CLAUSES)) is not NOTHING:
                self._visit(clause)
            elif (assigned := self._read(T.READ_QUEUE)) is not NOTHING:
                self._do(T.FIND_CLAUSES, assigned[0] ^ 1)
            else:
                return

    def _visit(self, clause: Literals) -> None:
        free: list[int] = []
        for literal, value in self._scan(clause, T.READ_ASSIGNMENTS):
            if value is T.FREE:
                free.append(literal)
            if value is T.TRUE or len(free) == 2:
                return
        if free:
            self._say(T.PROPAGATED, *free)
            self._write(T.WRITE_ASSIGNMENTS, *free)
        self._write(T.WRITE_REASONS if free else T.WRITE_CONFLICT, *clause)

    def _analyse(self) -> None:
        while not self._is_at_uip():
            pivot = self._first(T.PICK_PIVOT, T.READ_TRAIL, T.READ_CONFLICT, T.FALSE)
            assert pivot is not None
            self._do(T.FIND_REASONS, pivot)
            self._say(T.RESOLVE)
            for literal, value in self._scan(self._read(T.READ_REASONS), T.READ_CONFLICT):
                if value is T.FREE:
                    self._write(T.WRITE_CONFLICT, literal)
                elif value is T.FALSE:
                    self._do(T.ERASE_CONFLICT, literal ^ 1)
        while True:
            self._do(T.BACKTRACK)
            self._say(T.JUMP_BACK)
            if self._read(T.READ_DECISION) is NOTHING:
                return
            scan = self._scan(self._read(T.READ_CONFLICT), T.READ_DECISION_LEVEL)
            if any(value is T.FALSE for _, value in scan):
                return

    def _is_at_uip(self) -> bool:
        """Whether no more than one literal of the conflict is from this level."""
        self._say(T.CHECK_UIP)
        scan = self._scan(self._read(T.READ_CONFLICT), T.READ_DECISION_LEVEL)
        from_this_level = (literal for literal, value in scan if value is T.FALSE)
        return len([*islice(from_this_level, 2)]) < 2

    def _first(self, step: T, pages: T, table: T, wanted: T) -> int | None:
        """Scan a page in each step, up to the first literal that has the wanted value."""
        while True:
            self._say(step)
            if (page := self._read(pages)) is NOTHING:
                return None
            for literal, value in self._scan(page, table):
                if value is wanted:
                    return literal

    def _scan(self, literals: Literals, read: T) -> Iterator[tuple[int, T]]:
        """A literal is true if `read` gives it, false if it gives its negation, and else free."""
        table = self._read(read)
        for literal in literals:
            value = T.TRUE if literal in table else T.FALSE if literal ^ 1 in table else T.FREE
            self._say(literal, value)
            yield literal, value
        self._say(T.SCAN_END)

    def _say(self, *tokens: int) -> None:
        self._trace += tokens

    def _do(self, command: T, *literals: int) -> None:
        self._trace += (command, *literals)
        self.pad.execute(command, literals)

    def _write(self, command: T, *literals: int) -> None:
        self._do(command, *literals)
        self._trace.append(T.WRITE_END)

    def _read(self, command: T) -> Literals:
        reply = self.pad.execute(command)
        assert reply is not None
        self._trace += (command, T.READ_BEGIN, *reply, T.READ_END)
        return reply
