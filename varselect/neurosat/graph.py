"""A batch of formulas as one sparse graph of literals and clauses."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from varselect.cnf.formula import Formula


class Bags(NamedTuple):
    """Bag i holds `members[starts[i]:starts[i + 1]]`."""

    members: Tensor
    starts: Tensor


class Graph(NamedTuple):
    """Literal 2v is the batch's v-th variable, and 2v + 1 its negation.

    Padding is lone variables and empty clauses, of a formula that comes after the real ones.
    """

    clauses: Bags  # The literals of each clause.
    literals: Bags  # The clauses of each literal.
    variable_owner: Tensor
    clause_owner: Tensor
    variable_counts: Tensor  # For each real formula.

    def to(self, device: torch.device) -> "Graph":
        clauses, literals = (Bags._make(part.to(device) for part in bags) for bags in self[:2])
        return Graph(clauses, literals, *(part.to(device) for part in self[2:]))

    def to_clauses(self, rows: Tensor) -> Tensor:
        return _BagSum.apply(rows, *self.clauses, *self.literals)

    def to_literals(self, rows: Tensor) -> Tensor:
        return _BagSum.apply(rows, *self.literals, *self.clauses)

    def sum_variables(self, values: Tensor) -> Tensor:
        """[variable, ...] to [formula, ...]."""
        return self._sum(values, self.variable_owner)

    def sum_clauses(self, values: Tensor) -> Tensor:
        """[clause, ...] to [formula, ...]."""
        return self._sum(values, self.clause_owner)

    def _sum(self, values: Tensor, owner: Tensor) -> Tensor:
        totals = values.new_zeros(len(self.variable_counts) + 1, *values.shape[1:])
        return totals.index_add(0, owner, values)[:-1]


def build_graph(formulas: Sequence[Formula], multiple: int = 1) -> Graph:
    """Pad the numbers of nodes to a `multiple`: a CPU prepares a kernel for every new shape."""
    edges = [torch.from_numpy(formula.edges()) for formula in formulas]
    counts = torch.tensor([(formula.num_variables, formula.num_clauses) for formula in formulas])
    owner = torch.repeat_interleave(torch.tensor([len(part) for part in edges]))
    return join(torch.cat(edges), owner, counts[:, 0].contiguous(), counts[:, 1], multiple)


def join(
    edges: Tensor, owner: Tensor, variable_counts: Tensor, clause_counts: Tensor, multiple: int = 1
) -> Graph:
    """Make one graph of the edges that each formula, their `owner`, has in its own numbering."""
    clauses = edges[:, 0] + (clause_counts.cumsum(0) - clause_counts)[owner]
    codes = edges[:, 1] + 2 * (variable_counts.cumsum(0) - variable_counts)[owner]
    variable_owner = _owners(variable_counts, multiple)
    clause_owner = _owners(clause_counts, 4 * multiple if multiple > 1 else 1)
    return Graph(
        _bags(clauses, codes, len(clause_owner)),
        _bags(codes, clauses, 2 * len(variable_owner)),
        variable_owner,
        clause_owner,
        variable_counts,
    )


def mean_votes(graph: Graph, votes: Tensor) -> Tensor:
    """Each formula's logit for "satisfiable": [literal, ...] to [formula, ...]."""
    totals = graph.sum_variables(votes[0::2] + votes[1::2])
    return (totals.movedim(0, -1) / (2 * graph.variable_counts).clamp(min=1)).movedim(-1, 0)


def complements(rows: Tensor) -> Tensor:
    """Give each literal the row of its negation."""
    return rows.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)


def by_literal(of_variables: Tensor, of_negations: Tensor) -> Tensor:
    return torch.stack([of_variables, of_negations], dim=1).flatten(0, 1)


def _owners(counts: Tensor, multiple: int) -> Tensor:
    return torch.repeat_interleave(torch.cat([counts, -counts.sum(0, keepdim=True) % multiple]))


def _bags(bag: Tensor, member: Tensor, count: int) -> Bags:
    starts = pad(bag.bincount(minlength=count).cumsum(0), (1, 0))
    return Bags(member[bag.argsort(stable=True)], starts)


def _plain_bag_sum(values: Tensor, members: Tensor, starts: Tensor) -> Tensor:
    if not values.numel():  # embedding_bag refuses a table without rows or columns.
        return values.new_zeros(len(starts) - 1, values.shape[1])
    return embedding_bag(members, values, starts, mode="sum", include_last_offset=True)


_bag_sum = torch.library.custom_op("varselect::bag_sum", _plain_bag_sum, mutates_args=())


@_bag_sum.register_fake
def _bag_sum_shape(values: Tensor, members: Tensor, starts: Tensor) -> Tensor:
    return values.new_empty(starts.shape[0] - 1, values.shape[1])


class _BagSum(torch.autograd.Function):
    """Its gradient is the sum along the reversed edges, so neither pass has to scatter."""

    @staticmethod
    def forward(context: Any, values: Tensor, *edges: Tensor) -> Tensor:
        context.save_for_backward(*edges[2:])
        # The operator is for the compiler, which its first call would load.
        return (_bag_sum if torch.compiler.is_compiling() else _plain_bag_sum)(values, *edges[:2])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        return _bag_sum(gradient.contiguous(), *context.saved_tensors), None, None, None, None
