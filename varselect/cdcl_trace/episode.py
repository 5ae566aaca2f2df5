"""One run of a model against a scratchpad: it takes the model's tokens, and obeys the commands."""

from collections.abc import Callable, Sequence

from varselect.cdcl_trace.language import NUM_LITERALS, PROCEDURES, STEPS, WORDS, Token
from varselect.cdcl_trace.scratchpad import ARGUMENTS, CDCLScratchpad, MalformedCommand
from varselect.cdcl_trace.solver import TracedSolver

# Besides visits to clauses, a right run has fewer steps than this between two learned clauses.
SPARE_STEPS = 500
_CALLS = frozenset(PROCEDURES.values())
_NOT_THE_MODELS = frozenset(
    {Token.PAD, Token.UNK, Token.BOS, Token.READ_BEGIN, Token.READ_END, Token.NONE}
)


class Episode:
    """`traces` has one for each call, as the solver's has. `failure` says why a run ended early.

    With `delegates`, the solver runs the procedures that this one calls. `watcher` is given each
    line of the trace as it ends, with the depth of its call.
    """

    def __init__(
        self,
        pad: CDCLScratchpad,
        procedure: int = Token.SOLVE_BEGIN,
        *,
        max_tokens: int,
        delegates: bool = False,
        watcher: Callable[[int, Sequence[int]], object] | None = None,
    ) -> None:
        self.pad, self.num_tokens = pad, 0
        self.traces: list[list[int]] = []
        self.failure: str | None = None
        # Counts the changes of context, each of which makes a model's cache useless.
        self.num_steps = self.num_switches = 0
        self._max_tokens, self._delegates, self._watcher = max_tokens, delegates, watcher
        self._open: list[tuple[list[int], int]] = []  # Each call's trace, and its step's start.
        self._command: list[int] = []
        self._watched = 0
        self._learned: set[frozenset[int]] = set()
        self._step_limit = self._patience()
        self._enter(procedure)

    @property
    def is_over(self) -> bool:
        return not self._open

    @property
    def trace(self) -> list[int]:
        """That of the call which is running."""
        return self._open[-1][0]

    def context(self, by_step: bool) -> list[int]:
        """What the model is to go on from."""
        trace, start = self._open[-1]
        return trace[:2] + trace[start:] if by_step else trace

    def take(self, token: int) -> None:
        trace = self.trace
        if token in STEPS:
            self._show()
        trace.append(token)
        self.num_tokens += 1
        try:
            if self._command or token in ARGUMENTS:
                self._build_command(token)
            elif token in STEPS:
                self._open[-1] = trace, len(trace) - 1
                self.num_steps += 1
            elif token in _CALLS:
                self._call(token)
            elif token == Token.RETURN:
                self._leave()
            elif token in _NOT_THE_MODELS or token == Token.WRITE_END:
                raise MalformedCommand(f"{WORDS[token]} is out of place")
        except MalformedCommand as error:
            self.fail(f"malformed command: {error}")
        if self.num_steps > self._step_limit:
            self.fail("endless loop: the steps go on, and no new clause is learned")
        elif self.num_tokens >= self._max_tokens:
            self.fail(f"no end within {self._max_tokens:,} tokens")

    def fail(self, reason: str) -> None:
        if self._open:
            self._show()
            self.failure, self._open = reason, []

    def _build_command(self, token: int) -> None:
        if not self._command or token < NUM_LITERALS:
            self._command.append(token)
        elif token != Token.WRITE_END or ARGUMENTS[self._command[0]] is not None:
            raise MalformedCommand(f"{WORDS[self._command[0]]} is followed by {WORDS[token]}")
        command, *literals = self._command
        if token != Token.WRITE_END and len(literals) != ARGUMENTS[command]:
            return
        self._command = []
        if (reply := self.pad.execute(command, literals)) is not None:
            self.trace.extend((Token.READ_BEGIN, *reply, Token.READ_END))
            self.num_tokens += len(reply) + 2
        if command == Token.WRITE_CLAUSES and frozenset(literals) not in self._learned:
            self._learned.add(frozenset(literals))
            self._step_limit = self.num_steps + self._patience()

    def _patience(self) -> int:
        return 2 * sum(len(clause) + 1 for clause in self.pad.clauses) + SPARE_STEPS

    def _call(self, procedure: int) -> None:
        if self.trace[1] != Token.SOLVE_BEGIN or procedure == Token.SOLVE_BEGIN:
            raise MalformedCommand(f"{WORDS[self.trace[1]]} cannot call {WORDS[procedure]}")
        if not self._delegates:
            self._show()
            self._enter(procedure)
        elif procedure == Token.ANALYZE_CONFLICT_BEGIN and not self.pad.conflict:
            raise MalformedCommand("there is no conflict to analyse")
        else:
            TracedSolver(self.pad).call(procedure)

    def _enter(self, procedure: int) -> None:
        self.traces.append([Token.BOS, procedure])
        self._open.append((self.traces[-1], 2))
        self.num_switches, self._watched = self.num_switches + 1, 0

    def _leave(self) -> None:
        self._show()
        self._open.pop()
        self.num_switches, self._watched = self.num_switches + 1, len(self.traces[0])

    def _show(self) -> None:
        if self._watcher and (line := self.trace[self._watched :]):
            self._watcher(len(self._open) - 1, line)
            self._watched = len(self.trace)
