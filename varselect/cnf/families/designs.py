"""Combinatorial designs that do not exist. The shipped selector is not trained on these."""

from itertools import combinations, product
from random import Random

from pysat.card import EncType

from varselect.cnf.families.builder import Builder

# The published lengths of the shortest Golomb rulers, by their number of marks.
_GOLOMB = {4: 6, 5: 11, 6: 17, 7: 25, 8: 34, 9: 44, 10: 55, 11: 72, 12: 85}


def golomb(cnf: Builder, size: int, rng: Random) -> None:
    """Put more marks on a ruler of length `size` than can have distinct distances."""
    marks = 1 + max((count for count, length in _GOLOMB.items() if length <= size), default=3)
    is_mark = cnf.new(size + 1)
    cnf.add(is_mark[0])
    for distance in range(1, size):
        pairs = [cnf.conjunction(a, b) for a, b in zip(is_mark, is_mark[distance:], strict=False)]
        cnf.count_at_most(pairs, 1, EncType.seqcounter)
    encoding = rng.choice([EncType.seqcounter, EncType.totalizer])
    cnf.count_at_most([-mark for mark in is_mark], size + 1 - marks, encoding)


def still_life(cnf: Builder, size: int, rng: Random) -> None:
    """Fill 60 % of a torus of about `size` cells with a pattern that Conway's Life leaves alone."""
    rows = max(3, int(size**0.5))
    columns = max(3, size // rows)
    alive = dict(zip(product(range(rows), range(columns)), cnf.new(rows * columns), strict=True))
    steps = [step for step in product([-1, 0, 1], repeat=2) if any(step)]
    for (row, column), cell in alive.items():
        around = [alive[(row + down) % rows, (column + right) % columns] for down, right in steps]
        cnf.clauses += [[-cell, *(-x for x in four)] for four in combinations(around, 4)]
        cnf.clauses += [[-cell, *seven] for seven in combinations(around, 7)]
        for three in combinations(around, 3):
            cnf.add(cell, *(-x if x in three else x for x in around))
    encoding = rng.choice([EncType.seqcounter, EncType.totalizer])
    cnf.count_at_most([-cell for cell in alive.values()], int(0.4 * len(alive)), encoding)
