"""Problems on random graphs."""

from collections import defaultdict
from itertools import combinations
from math import dist, log
from random import Random

from pysat.card import EncType

from varselect.cnf.families.builder import Builder


def _random_edges(nodes: int, count: int, rng: Random) -> list[tuple[int, ...]]:
    edges: set[tuple[int, ...]] = set()
    while len(edges) < min(count, nodes * (nodes - 1) // 2):
        edges.add(tuple(sorted(rng.sample(range(nodes), 2))))
    return sorted(edges)


def colouring(cnf: Builder, size: int, rng: Random) -> None:
    """Colour a graph of `size` nodes with 3 colours, or one of half that size with 4."""
    colours, nodes, density = rng.choice([(3, size, 2.3), (4, size // 2, 4.1)])
    has_colour = [cnf.one_of(colours) for _ in range(nodes)]
    for u, v in _random_edges(nodes, round(density * nodes), rng):
        cnf.disjoint(has_colour[u], has_colour[v])


def clique(cnf: Builder, size: int, rng: Random) -> None:
    """Find a clique with one node from each of `size` groups of 5 to 7 nodes."""
    width = rng.randint(5, 7)
    groups = [cnf.one_of(width) for _ in range(size)]
    # At this density about a tenth of a clique is expected.
    density = (0.1 / width**size) ** (2 / (size * (size - 1)))
    for left, right in combinations(groups, 2):
        for node in left:
            neighbours = [other for other in right if rng.random() < density]
            if len(neighbours) < width:
                cnf.add(-node, *neighbours)


def dominating_set(cnf: Builder, size: int, rng: Random) -> None:
    """Dominate a graph of `size` nodes with fewer nodes than a greedy cover takes."""
    is_chosen = cnf.new(size)
    reach = [{node} for node in range(size)]
    for u, v in _random_edges(size, round(size * rng.uniform(2.5, 4)), rng):
        reach[u].add(v)
        reach[v].add(u)
    for nodes in reach:
        cnf.add(*(is_chosen[node] for node in sorted(nodes)))
    uncovered, greedy_size = set(range(size)), 0
    while uncovered:
        uncovered -= max(reach, key=lambda nodes: len(nodes & uncovered))
        greedy_size += 1
    encoding = rng.choice([EncType.seqcounter, EncType.kmtotalizer])
    cnf.count_at_most(is_chosen, max(1, greedy_size - 2), encoding)


def parity(cnf: Builder, size: int, rng: Random) -> None:
    """Tseitin's formula on `size` nodes of degree 3 or 4, whose charges add up to an odd sum."""
    edges = [(node, (node + 1) % size) for node in range(size)]
    for share in (1, rng.uniform(0.2, 0.9)):
        ends = rng.sample(range(size), int(share * size))
        edges += zip(ends[::2], ends[1::2], strict=False)
    incident = defaultdict(list)
    for variable, edge in zip(cnf.new(len(edges)), edges, strict=True):
        for node in edge:
            incident[node].append(variable)
    charges = [rng.random() < 0.5 for _ in range(size - 1)]
    for node, charge in enumerate([*charges, sum(charges) % 2 == 0]):
        cnf.parity(incident[node], charge)


def pigeonhole(cnf: Builder, size: int, rng: Random) -> None:
    """Put `size + 1` pigeons in `size` holes, where each pigeon fits only some of the holes."""
    is_functional = rng.random() < 0.5
    tenants = defaultdict(list)
    for _ in range(size + 1):
        holes = sorted(rng.sample(range(size), min(size, rng.randint(3, 6))))
        places = cnf.some_of(len(holes))
        if is_functional:
            cnf.at_most(places, 1)
        for hole, place in zip(holes, places, strict=True):
            tenants[hole].append(place)
    for places in tenants.values():
        cnf.at_most(places, 1)


def ramsey(cnf: Builder, size: int, rng: Random) -> None:
    """Two-colour a dense graph of `size` nodes, with no red triangle and no blue 4-clique."""
    edges = _random_edges(size, round(size * (size - 1) * rng.uniform(0.45, 0.5)), rng)
    is_red = dict(zip(edges, cnf.new(len(edges)), strict=True))
    for sign, order in ((-1, 3), (1, 4)):
        for nodes in combinations(range(size), order):
            if all(edge in is_red for edge in combinations(nodes, 2)):
                cnf.add(*(sign * is_red[edge] for edge in combinations(nodes, 2)))


def routing(cnf: Builder, size: int, rng: Random) -> None:
    """Give `size` nets one of 5 to 7 tracks each, where nets that pass close by must differ."""
    tracks = rng.randint(5, 7)
    has_track = [cnf.some_of(tracks) for _ in range(size)]
    places = [(rng.random(), rng.random()) for _ in range(size)]
    nearest = sorted(
        combinations(range(size), 2),
        key=lambda nets: dist(*(places[net] for net in nets)) * rng.lognormvariate(0, 1.2),
    )
    for u, v in nearest[: round(0.72 * tracks * log(tracks) * size)]:
        cnf.disjoint(has_track[u], has_track[v])
