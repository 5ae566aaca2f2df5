"""Permutations and tables, written as one-hot choices."""

from itertools import combinations, pairwise, product
from random import Random

from pysat.card import EncType

from varselect.cnf.families.builder import Builder


def _exactly_one(cnf: Builder, literals: list[int], with_ladder: bool) -> None:
    cnf.add(*literals)
    if with_ladder and len(literals) > 4:
        cnf.count_at_most(literals, 1, EncType.seqcounter)
    else:
        cnf.at_most(literals, 1)


def _permutation(cnf: Builder, size: int, with_ladder: bool) -> list[list[int]]:
    rows = [cnf.new(size) for _ in range(size)]
    for line in (*rows, *zip(*rows, strict=True)):
        _exactly_one(cnf, list(line), with_ladder)
    return rows


def exact_cover(cnf: Builder, size: int, rng: Random) -> None:
    """Cover `size` items, each exactly once, with some of a list of random sets."""
    width, ratio = rng.choice([(4, 3.4), (5, 4.8)])
    covering: list[list[int]] = [[] for _ in range(size)]
    for is_taken in cnf.new(round(ratio * size)):
        for item in rng.sample(range(size), min(size, width)):
            covering[item].append(is_taken)
    with_ladder = rng.random() < 0.3
    for sets in covering:
        _exactly_one(cnf, sets, with_ladder)


def embedding(cnf: Builder, size: int, rng: Random) -> None:
    """Map a sparse graph of `size` nodes onto a denser one, so that edges stay edges."""
    image = _permutation(cnf, size, rng.random() < 0.3)
    pairs = list(combinations(range(size), 2))
    host = set(rng.sample(pairs, round(0.5 * len(pairs))))
    for edge in rng.sample(pairs, min(len(pairs), round(2.5 * size))):
        for (u, v), a in product((edge, edge[::-1]), range(size)):
            beside = [b for b in range(size) if (min(a, b), max(a, b)) in host]
            cnf.add(-image[u][a], *(image[v][b] for b in beside))


def token_swaps(cnf: Builder, size: int, rng: Random) -> None:
    """Planning: sort tokens on a ring with chords in `size` swaps, whose parity is wrong."""
    nodes = rng.randint(7, 9)
    edges = [(node, (node + 1) % nodes) for node in range(nodes)]
    edges += [(a, (a + rng.randint(2, nodes - 2)) % nodes) for a in rng.sample(range(nodes), 3)]
    order = list(range(nodes))
    for a, b in rng.choices(edges, k=size + 1):
        order[a], order[b] = order[b], order[a]
    boards = [[cnf.one_of(nodes) for _ in range(nodes)] for _ in range(size + 1)]
    cnf.clauses += [[boards[0][node][order[node]]] for node in range(nodes)]
    cnf.clauses += [[boards[-1][node][node]] for node in range(nodes)]
    for before, after in pairwise(boards):
        moves = dict(zip(cnf.one_of(len(edges)), edges, strict=True))
        for node, token in product(range(nodes), repeat=2):
            touching = {move: sum(edge) - node for move, edge in moves.items() if node in edge}
            cnf.add(-before[node][token], after[node][token], *touching)
            for move, other in touching.items():
                cnf.add(-move, -before[node][token], after[other][token])
                cnf.add(-move, before[node][token], -after[other][token])


def hypergraph_colouring(cnf: Builder, size: int, rng: Random) -> None:
    """Colour `size` points so that no listed triple has one colour; low points are in most."""
    colours, ratio = rng.choice([(3, 11.5), (4, 26)])
    points = max(4, size if colours == 3 else size // 2)
    has_colour = [cnf.some_of(colours) for _ in range(points)]
    skew = rng.uniform(1, 1.5)
    for _ in range(round(ratio * points)):
        triple: set[int] = set()
        while len(triple) < 3:
            triple.add(int(points * rng.random() ** skew))
        cnf.clauses += [[-has_colour[p][c] for p in sorted(triple)] for c in range(colours)]
