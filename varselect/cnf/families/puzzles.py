"""Combinatorial puzzles."""

from collections import defaultdict
from itertools import product
from random import Random

from varselect.cnf.families.builder import Builder

# Published van der Waerden numbers w(2; j, k), each with its two progression lengths.
_VAN_DER_WAERDEN = [
    (9, 3, 3), (18, 3, 4), (22, 3, 5), (32, 3, 6), (35, 4, 4), (46, 3, 7), (55, 4, 5),
    (58, 3, 8), (73, 4, 6), (77, 3, 9), (97, 3, 10), (109, 4, 7), (114, 3, 11), (135, 3, 12),
    (146, 4, 8), (160, 3, 13), (178, 5, 5),
]  # fmt: skip


def van_der_waerden(cnf: Builder, size: int, rng: Random) -> None:
    """Two-colour 1..`size` without one-coloured progressions, 3 % of which are let off."""
    reached = [row for row in _VAN_DER_WAERDEN if row[0] <= size] or _VAN_DER_WAERDEN[:1]
    _, red, blue = rng.choice(reached[-2:])
    cnf.clauses += [
        [sign * (first + place * step) for place in range(length)]
        for sign, length in ((1, red), (-1, blue))
        for step in range(1, size)
        for first in range(1, size - (length - 1) * step + 1)
        if rng.random() >= 0.03
    ]


def cardinality(cnf: Builder, size: int, rng: Random) -> None:
    """Of `size` variables, at most half are true by one grouping and more than half by another."""
    variables = cnf.new(size)
    for sign, allowed in ((1, size // 2), (-1, size - size // 2 - 1)):
        rest = [sign * v for v in rng.sample(variables, size)]
        while rest:
            width = len(rest) if len(rest) <= 7 else rng.randint(3, 5)
            bound = round(allowed * width / len(rest))
            cnf.at_most(rest[:width], bound)
            rest, allowed = rest[width:], allowed - bound


def tiling(cnf: Builder, size: int, rng: Random) -> None:
    """Cover a board of about `size` squares with dominoes, after some squares are cut out."""
    rows = max(2, int(size**0.5) - rng.randint(0, 1))
    squares = list(product(range(rows), range(size // rows)))
    light, dark = ([s for s in squares if sum(s) % 2 == shade] for shade in (0, 1))
    cut = rng.randint(0, len(dark) // 8)
    board = {*rng.sample(light, len(dark) - cut), *rng.sample(dark, max(0, len(dark) - cut - 2))}
    covers = defaultdict(list)
    for row, column in sorted(board):
        for neighbour in ((row + 1, column), (row, column + 1)):
            if neighbour in board:
                [domino] = cnf.new(1)
                covers[row, column].append(domino)
                covers[neighbour].append(domino)
    for square in sorted(board):
        cnf.add(*covers[square])
        cnf.at_most(covers[square], 1)
