"""Constraints and gates that the families are written in."""

from collections.abc import Sequence
from itertools import combinations, product

from pysat.card import CardEnc


class Builder:
    """Collects clauses. A gate method returns the literal of the gate's output."""

    def __init__(self) -> None:
        self.clauses: list[list[int]] = []
        self.top = 0

    def new(self, count: int) -> list[int]:
        self.top += count
        return list(range(self.top - count + 1, self.top + 1))

    def add(self, *literals: int) -> None:
        self.clauses.append(list(literals))

    def at_most(self, literals: Sequence[int], bound: int) -> None:
        """Forbid each set of `bound + 1` literals, with no new variable."""
        self.clauses += [[-x for x in subset] for subset in combinations(literals, bound + 1)]

    def count_at_most(self, literals: list[int], bound: int, encoding: int) -> None:
        """Bound a long sum with one of PySAT's counter encodings."""
        counter = CardEnc.atmost(literals, bound, top_id=self.top, encoding=encoding)
        self.clauses += counter.clauses
        self.top = max(self.top, counter.nv)

    def some_of(self, count: int) -> list[int]:
        self.add(*(choices := self.new(count)))
        return choices

    def one_of(self, count: int) -> list[int]:
        self.at_most(choices := self.some_of(count), 1)
        return choices

    def disjoint(self, choices: Sequence[int], others: Sequence[int]) -> None:
        self.clauses += [[-a, -b] for a, b in zip(choices, others, strict=True)]

    def parity(self, literals: Sequence[int], is_odd: bool) -> None:
        for values in product([False, True], repeat=len(literals)):
            if sum(values) % 2 != is_odd:
                self.add(*(-x if value else x for x, value in zip(literals, values, strict=True)))

    def fix(self, bits: Sequence[int], number: int) -> None:
        """Make `bits`, lowest first, spell `number`."""
        for place, bit in enumerate(bits):
            self.add(bit if number >> place & 1 else -bit)
        if number >> len(bits):
            self.add()

    def conjunction(self, a: int, b: int) -> int:
        [out] = self.new(1)
        self.clauses += [[-out, a], [-out, b], [out, -a, -b]]
        return out

    def xor(self, *inputs: int) -> int:
        [out] = self.new(1)
        self.parity([*inputs, out], is_odd=False)
        return out

    def choice(self, control: int, yes: int, no: int) -> int:
        [out] = self.new(1)
        for guard, value in ((-control, yes), (control, no)):
            self.clauses += [[guard, -value, out], [guard, value, -out]]
        return out

    def majority(self, *inputs: int) -> int:
        [out] = self.new(1)
        for a, b in combinations(inputs, 2):
            self.clauses += [[-a, -b, out], [a, b, -out]]
        return out

    def total(self, columns: Sequence[Sequence[int]]) -> list[int]:
        """Add up bits, where those of column i weigh 2^i. Return the sum, lowest bit first."""
        result: list[int] = []
        carries: list[int] = []
        while len(result) < len(columns) or carries:
            column = [*(columns[len(result)] if len(result) < len(columns) else []), *carries]
            carries = []
            while len(column) > 1:
                inputs, column = column[:3], column[3:]
                column.append(self.xor(*inputs))
                carry = self.majority if len(inputs) == 3 else self.conjunction
                carries.append(carry(*inputs))
            if not column:
                column = self.new(1)
                self.fix(column, 0)
            result += column
        return result
