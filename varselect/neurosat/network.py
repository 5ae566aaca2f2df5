"""The message-passing network. With the defaults it is the paper's.

`queries` adds that many soft assignments to each iteration, an idea of Ozolins et al.'s QuerySAT:
clauses are told how far each one falsifies them, and literals how much hangs on them. A plain
network has to learn those products first, which takes most of its training.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, logsigmoid, softplus

from varselect.neurosat.graph import Graph, complements

PAPER_ITERATIONS = 26
# Bounded logits keep a clause's chance of being false clear of both 0 and 1.
MAX_LOGIT = 8.0


class State(NamedTuple):
    """What each LSTM puts out and remembers, and what the literals will send next."""

    literals: Tensor
    literal_memory: Tensor
    clauses: Tensor
    clause_memory: Tensor
    messages: Tensor
    logits: Tensor  # [literal, query]: that the literal is true.


class NormedLstm(nn.Module):
    """An LSTM cell with a LayerNorm on each gate and on its memory, and ReLU for tanh."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.gates = nn.Linear(inputs + width, 4 * width, bias=False)
        self.gain, self.shift = (nn.Parameter(torch.empty(4, width)) for _ in range(2))
        self.memory_norm = nn.LayerNorm(width)

    def forward(
        self, inputs: list[Tensor], output: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        gates = self.gates(torch.cat([*inputs, output], dim=1)).unflatten(1, (4, -1))
        normed = layer_norm(gates, gates.shape[-1:]) * self.gain + self.shift
        write, content, keep, read = normed.unbind(1)
        memory = self.memory_norm(memory * (keep + 1).sigmoid() + write.sigmoid() * content.relu())
        return (memory.relu() * read.sigmoid()).to(output.dtype), memory.to(output.dtype)


def _mlp(width: int, hidden_layers: int, outputs: int) -> nn.Sequential:
    hidden = [part for _ in range(hidden_layers) for part in (nn.Linear(width, width), nn.ReLU())]
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


class Network(nn.Module):
    """It needs torch alone, so that solving does not wait for transformers."""

    def add_layers(self, config: Mapping[str, Any]) -> None:
        width, narrow, queries = config["hidden_size"], config["clause_size"], config["queries"]
        self._sizes, layers = [narrow, queries], config["mlp_layers"]
        self.first_literal = nn.Parameter(torch.empty(width))
        self.first_clause = nn.Parameter(torch.empty(narrow))
        self.literal_message = _mlp(width, layers, narrow + queries)
        self.clause_message = _mlp(narrow, layers, narrow)
        self.literal_vote = _mlp(width, layers, 1)
        self.clause_update = NormedLstm(narrow + queries, narrow)
        self.literal_update = NormedLstm(narrow + width + 3 * queries, width)

    @property
    def device(self) -> torch.device:
        return self.first_literal.device

    def forward(self, graph: Graph, iterations: int, kept: int = 1) -> tuple[Tensor, Tensor]:
        """Votes as [literal, kept], and the queries' logits as [literal, kept, query]."""
        states = self.unroll(graph, iterations, kept)
        votes = self.votes(torch.stack([state.literals for state in states], dim=1))
        return votes, torch.stack([state.logits for state in states], dim=1).float()

    def unroll(self, graph: Graph, iterations: int, kept: int = 1) -> list[State]:
        """The states after `kept` of the iterations: evenly spaced, and the last among them."""
        wanted = {iterations - iterations * back // kept for back in range(kept)}
        state, states = self.start(graph), []
        for done in range(1, iterations + 1):
            state = self.step(graph, state)
            states += [state] * (done in wanted)
        return states

    def start(self, graph: Graph) -> State:
        device = self.device.type
        is_mixed = torch.is_autocast_enabled(device)
        dtype = torch.get_autocast_dtype(device) if is_mixed else self.first_literal.dtype
        literals = self.first_literal.to(dtype).repeat(2 * len(graph.variable_owner), 1)
        clauses = self.first_clause.to(dtype).repeat(len(graph.clause_owner), 1)
        # Zeros that need a gradient, like all later states, share their compiled step.
        return State(literals, 0 * literals, clauses, 0 * clauses, *self._send(literals))

    def step(self, graph: Graph, state: State) -> State:
        log_false = logsigmoid(-state.logits)
        received = graph.to_clauses(torch.cat([state.messages, log_false], dim=1))
        message, log_failing = received.split(self._sizes, dim=1)
        failing = log_failing.exp()
        clauses, clause_memory = self.clause_update(
            [message, failing], state.clauses, state.clause_memory
        )

        received = graph.to_literals(torch.cat([self.clause_message(clauses), failing], dim=1))
        message, failing = received.split(self._sizes, dim=1)
        # How many clauses have no other true literal, on a log scale.
        need = softplus((failing + 1e-9).log() - log_false).to(message.dtype)
        inputs = [message, complements(state.literals), need, complements(need), log_false.exp()]
        literals, literal_memory = self.literal_update(inputs, state.literals, state.literal_memory)
        return State(literals, literal_memory, clauses, clause_memory, *self._send(literals))

    def _send(self, literals: Tensor) -> tuple[Tensor, Tensor]:
        messages, leaning = self.literal_message(literals).split(self._sizes, dim=1)
        logits = MAX_LOGIT * ((leaning - complements(leaning)) / MAX_LOGIT).tanh()
        return messages.contiguous(), logits

    def votes(self, literals: Tensor) -> Tensor:
        """Each literal's logit for "satisfiable": [literal, ..., width] to [literal, ...]."""
        return self.literal_vote(literals).squeeze(-1).float()
