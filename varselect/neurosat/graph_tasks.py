"""Graph problems as CNF, over random graphs of 10 nodes. No network is trained on them."""

from collections.abc import Callable, Iterator
from itertools import combinations, count, product

import networkx as nx

from varselect.cnf.families.builder import Builder
from varselect.cnf.formula import Formula
from varselect.cnf.solver import Status, solve

NODES = 10
# Each gives 15 to 20 edges on average.
DISTRIBUTIONS: dict[str, Callable[[int], nx.Graph]] = {
    "erdos_renyi": lambda seed: nx.gnp_random_graph(NODES, 0.37, seed),
    "barabasi_albert": lambda seed: nx.barabasi_albert_graph(NODES, 2, seed),
    "geometric": lambda seed: nx.random_geometric_graph(NODES, 0.42, seed=seed),
    "regular": lambda seed: nx.random_regular_graph(3 + seed % 2, NODES, seed),
    "small_world": lambda seed: nx.watts_strogatz_graph(NODES, 4, 0.3, seed),
    "clustered": lambda seed: nx.powerlaw_cluster_graph(NODES, 2, 0.7, seed),
}


def colouring(cnf: Builder, graph: nx.Graph, colours: int) -> None:
    has = {node: cnf.one_of(colours) for node in graph}
    for a, b in graph.edges:
        cnf.disjoint(has[a], has[b])


def clique(cnf: Builder, graph: nx.Graph, size: int) -> None:
    slots = _choose_nodes(cnf, graph, size)
    for (a, b), (one, other) in product(nx.non_edges(graph), combinations(slots, 2)):
        cnf.clauses += [[-one[a], -other[b]], [-one[b], -other[a]]]


def dominating_set(cnf: Builder, graph: nx.Graph, size: int) -> None:
    slots = _choose_nodes(cnf, graph, size)
    cnf.clauses += [[s[near] for s in slots for near in (node, *graph[node])] for node in graph]


def vertex_cover(cnf: Builder, graph: nx.Graph, size: int) -> None:
    slots = _choose_nodes(cnf, graph, size)
    cnf.clauses += [[slot[end] for slot in slots for end in edge] for edge in graph.edges]


def _choose_nodes(cnf: Builder, graph: nx.Graph, size: int) -> list[list[int]]:
    """Each of `size` slots takes one node, and no node takes two."""
    slots = [cnf.one_of(len(graph)) for _ in range(size)]
    for places in zip(*slots, strict=True):
        cnf.at_most(places, 1)
    return slots


# Each task runs at three sizes, from this one up.
TASKS = {colouring: 3, clique: 3, dominating_set: 2, vertex_cover: 4}


def satisfiable_tasks(graphs: int, seed: int) -> Iterator[tuple[str, Formula]]:
    """Every task on that many graphs of each distribution, where it has a solution."""
    seeds = count(seed << 32)
    for make_graph, _ in product(DISTRIBUTIONS.values(), range(graphs)):
        graph = make_graph(next(seeds))
        for task, least in TASKS.items():
            for size in range(least, least + 3):
                task(cnf := Builder(), graph, size)
                if solve(cnf.clauses).status is Status.SAT:
                    yield task.__name__, Formula.from_clauses(cnf.clauses)
