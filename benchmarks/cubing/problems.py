"""Problems of the kind that people cube, for benchmarks alone: `label` cannot generate them.

Each takes a `Builder` and its sizes, and breaks the usual symmetries. The sizes in sets.yaml ask
for more than exists, so the formulas are unsatisfiable.
"""

from itertools import combinations, pairwise, permutations, product
from operator import mul
from random import Random

from pysat.card import EncType

from varselect.cnf.families.builder import Builder


def _at_least(cnf: Builder, literals: list[int], count: int, encoding=EncType.totalizer) -> None:
    cnf.count_at_most([-x for x in literals], len(literals) - count, encoding)


def _not_above(cnf: Builder, low, high) -> None:
    """In lexicographic order."""
    differs: list[int] = []
    for a, b in zip(low, high, strict=True):
        [is_equal] = cnf.new(1)
        cnf.clauses += [[*differs, -a, b], [*differs, -a, is_equal], [*differs, b, is_equal]]
        differs = [-is_equal]


def _sorted_matrix(cnf: Builder, height: int, width: int) -> list[list[int]]:
    rows = [cnf.new(width) for _ in range(height)]
    for low, high in (*pairwise(rows), *pairwise(zip(*rows, strict=True))):
        _not_above(cnf, low, high)
    return rows


def _some_match(cnf: Builder, choices) -> None:
    """All the literals of at least one choice are true."""
    for is_taken, literals in zip(cnf.some_of(len(choices)), choices, strict=True):
        cnf.clauses += [[-is_taken, literal] for literal in literals]


def _attacks(side: int) -> list[tuple[int, int]]:
    squares = enumerate(product(range(side), repeat=2))
    return [
        (a, b)
        for (a, (x, y)), (b, (u, v)) in product([*squares], repeat=2)
        if x == u or y == v or abs(x - u) == abs(y - v)
    ]


def zarankiewicz(cnf: Builder, height: int, width: int, block: int, ones: int) -> None:
    """A 0-1 matrix with this many ones, and no square submatrix of `block` rows of ones."""
    rows = _sorted_matrix(cnf, height, width)
    for chosen, columns in product(combinations(rows, block), combinations(range(width), block)):
        cnf.add(*(-row[column] for row in chosen for column in columns))
    _at_least(cnf, [cell for row in rows for cell in row], ones, EncType.seqcounter)


def girth(cnf: Builder, nodes: int, edges: int) -> None:
    """A graph with this many edges, and no cycle of length 3 or 4."""
    pairs = [*combinations(range(nodes), 2)]
    edge = dict(zip(pairs, cnf.new(len(pairs)), strict=True))
    _at_least(cnf, [*edge.values()], edges)
    edge |= {(b, a): variable for (a, b), variable in edge.items()}
    for cycle in (*permutations(range(nodes), 3), *permutations(range(nodes), 4)):
        if cycle[0] == min(cycle) and cycle[1] < cycle[-1]:
            cnf.add(*(-edge[step] for step in pairwise((*cycle, cycle[0]))))
    for a, b in pairs:
        others = [node for node in range(nodes) if node not in (a, b)]
        _not_above(cnf, [edge[a, c] for c in others], [edge[b, c] for c in others])


def code(cnf: Builder, length: int, distance: int, words: int) -> None:
    """A binary code of this many words, any two of which differ in `distance` places."""
    rows = _sorted_matrix(cnf, words, length)
    cnf.fix(rows[0], 0)
    for one, other in combinations(rows, 2):
        differences = [cnf.xor(a, b) for a, b in zip(one, other, strict=True)]
        _at_least(cnf, differences, distance, EncType.seqcounter)


def sorting_network(cnf: Builder, wires: int, comparators: int) -> None:
    """A network that sorts every 0-1 input."""
    pairs = [*combinations(range(wires), 2)]
    steps = [dict(zip(pairs, cnf.one_of(len(pairs)), strict=True)) for _ in range(comparators)]
    for step, following in pairwise(steps):
        for one, other in product(pairs, repeat=2):
            if other == one or (other < one and not {*one} & {*other}):
                cnf.add(-step[one], -following[other])
    for number in range(2**wires):
        cnf.fix(before := cnf.new(wires), number)
        for step in steps:
            after = cnf.new(wires)
            for (a, b), is_used in step.items():
                x, y, high, low = before[a], before[b], after[a], after[b]
                gates = [[-x, high], [-y, high], [x, y, -high], [x, -low], [y, -low], [-x, -y, low]]
                cnf.clauses += [[-is_used, *clause] for clause in gates]
            for wire, (old, new) in enumerate(zip(before, after, strict=True)):
                touching = [step[pair] for pair in pairs if wire in pair]
                cnf.clauses += [[*touching, -old, new], [*touching, old, -new]]
            before = after
        cnf.fix(before, 2 ** number.bit_count() - 1)


def tensor_rank(cnf: Builder, left: int, right: int, products: int) -> None:
    """Multiply polynomials of these lengths over GF(2) with few products: Brent's equations."""
    terms = [[cnf.new(size) for size in (left, right, left + right - 1)] for _ in range(products)]
    for (a, b, _), (c, d, _) in pairwise(terms):
        _not_above(cnf, a + b, c + d)
    for i, j in product(range(left), range(right)):
        factors = [(cnf.conjunction(a[i], b[j]), c) for a, b, c in terms]
        for k in range(left + right - 1):
            total, *rest = (cnf.conjunction(factor, c[k]) for factor, c in factors)
            for summand in rest:
                total = cnf.xor(total, summand)
            cnf.fix([total], i + j == k)


def sidelobes(cnf: Builder, length: int, peak: int) -> None:
    """A sequence of signs whose aperiodic autocorrelations all lie within `peak` of 0."""
    signs = cnf.new(length)
    cnf.fix(signs[:2], 0)
    for shift in range(1, length - peak):
        differences = [cnf.xor(a, b) for a, b in zip(signs, signs[shift:], strict=False)]
        most = (len(differences) + peak) // 2
        for literals in (differences, [-x for x in differences]):
            cnf.count_at_most(literals, most, EncType.seqcounter)


def peaceable_queens(cnf: Builder, side: int, queens: int) -> None:
    """Two armies of queens on a board, neither of which attacks the other."""
    white, black = cnf.new(side**2), cnf.new(side**2)
    cnf.clauses += [[-white[a], -black[b]] for a, b in _attacks(side)]
    _not_above(cnf, white, black)
    for army in (white, black):
        _at_least(cnf, army, queens)


def superpermutation(cnf: Builder, symbols: int, length: int) -> None:
    """A word that holds every permutation of its symbols."""
    word = [cnf.one_of(symbols) for _ in range(length)]
    cnf.clauses += [[word[place][place]] for place in range(symbols)]
    for order in permutations(range(symbols)):
        starts = range(length - symbols + 1)
        _some_match(cnf, [[word[at + i][s] for i, s in enumerate(order)] for at in starts])


def progression_free(cnf: Builder, length: int, members: int) -> None:
    """A set of numbers up to `length` with no arithmetic progression of three."""
    is_in = cnf.new(length)
    for first, step in product(range(length), range(1, length)):
        if first + 2 * step < length:
            cnf.add(*(-is_in[first + place * step] for place in range(3)))
    _at_least(cnf, is_in, members)


def queen_domination(cnf: Builder, side: int, queens: int) -> None:
    """Queens that attack or hold every square."""
    has_queen, attacks = cnf.new(side**2), _attacks(side)
    for square in range(side**2):
        cnf.add(*(has_queen[b] for a, b in attacks if a == square))
    cnf.count_at_most(has_queen, queens, EncType.kmtotalizer)


def skolem(cnf: Builder, pairs: int) -> None:
    """A sequence with each number k twice, k places apart."""
    covers: list[list[int]] = [[] for _ in range(2 * pairs)]
    for gap in range(1, pairs + 1):
        for first, is_placed in enumerate(cnf.one_of(2 * pairs - gap)):
            covers[first].append(is_placed)
            covers[first + gap].append(is_placed)
    for place in covers:
        cnf.add(*place)
        cnf.count_at_most(place, 1, EncType.seqcounter)


def antibandwidth(cnf: Builder, height: int, width: int, gap: int) -> None:
    """Number the nodes of a torus so that neighbours differ by at least `gap`."""
    count = height * width
    label = {node: cnf.one_of(count) for node in product(range(height), range(width))}
    for owners in zip(*label.values(), strict=True):
        cnf.add(*owners)
        cnf.at_most(owners, 1)
    cnf.add(label[0, 0][0])
    for (x, y), (a, b) in product(label, product(range(count), repeat=2)):
        for neighbour in ((x + 1) % height, y), (x, (y + 1) % width):
            if abs(a - b) < gap:
                cnf.add(-label[x, y][a], -label[neighbour][b])


def isosceles_free(cnf: Builder, side: int, points: int) -> None:
    """Points of a square grid, none of which is as far from two others."""
    is_in = dict(zip(product(range(side), repeat=2), cnf.new(side**2), strict=True))
    for (x, y), apex in is_in.items():
        distance = {other: (x - u) ** 2 + (y - v) ** 2 for (u, v), other in is_in.items()}
        pairs = combinations(distance, 2)
        cnf.clauses += [[-apex, -a, -b] for a, b in pairs if distance[a] == distance[b]]
    _at_least(cnf, [*is_in.values()], points, EncType.seqcounter)


def _exactly(cnf: Builder, literals: list[int], count: int) -> None:
    cnf.count_at_most(literals, count, EncType.seqcounter)
    _at_least(cnf, literals, count, EncType.seqcounter)


def covering_design(cnf: Builder, points: int, size: int, strength: int, blocks: int) -> None:
    """Blocks of one size, such that each set of `strength` points is in one of them."""
    rows = _sorted_matrix(cnf, blocks, points)
    for row in rows:
        cnf.count_at_most(row, size, EncType.seqcounter)
    for members in combinations(range(points), strength):
        _some_match(cnf, [[row[point] for point in members] for row in rows])


def cover_free(cnf: Builder, sets: int, points: int) -> None:
    """Sets, none of which lies within the union of two others."""
    rows = _sorted_matrix(cnf, sets, points)
    for own in rows:
        for others in combinations([row for row in rows if row is not own], 2):
            _some_match(cnf, [[a, -b, -c] for a, b, c in zip(own, *others, strict=True)])


def biclique_cover(cnf: Builder, side: int, bicliques: int, seed: int) -> None:
    """Cover the ones of a random 0-1 matrix with few rectangles of ones."""
    rng = Random(seed)
    rectangles = [(cnf.new(side), cnf.new(side)) for _ in range(bicliques)]
    for (low, _), (high, _) in pairwise(rectangles):
        _not_above(cnf, low, high)
    for x, y in product(range(side), repeat=2):
        if rng.random() < 0.8:
            _some_match(cnf, [[rows[x], columns[y]] for rows, columns in rectangles])
        else:
            cnf.clauses += [[-rows[x], -columns[y]] for rows, columns in rectangles]


def xor_program(cnf: Builder, bits: int, gates: int, seed: int) -> None:
    """Compute a random linear map over GF(2) with few exclusive ors."""
    rng, values = Random(seed), [cnf.new(bits) for _ in range(bits)]
    for place, value in enumerate(values):
        cnf.fix(value, 1 << place)
    for _ in range(gates):
        left, right = cnf.new(bits), cnf.new(bits)
        choices = [cnf.one_of(len(values)) for _ in range(2)]
        cnf.clauses += [[-a, -b] for at, a in enumerate(choices[0]) for b in choices[1][: at + 1]]
        for operand, choice in zip((left, right), choices, strict=True):
            for is_taken, value in zip(choice, values, strict=True):
                for a, b in zip(operand, value, strict=True):
                    cnf.clauses += [[-is_taken, -a, b], [-is_taken, a, -b]]
        values.append([*map(cnf.xor, left, right, strict=True)])
    for target in rng.sample(range(1, 1 << bits), bits):
        signs = [1 if target >> place & 1 else -1 for place in range(bits)]
        _some_match(cnf, [[*map(mul, signs, value, strict=True)] for value in values])


def golfers(cnf: Builder, groups: int, size: int, weeks: int) -> None:
    """Golfers play in groups each week, and no two meet twice."""
    players = range(groups * size)
    group = [[cnf.one_of(groups) for _ in players] for _ in range(weeks)]
    for player in players:
        cnf.add(group[0][player][player // size])
    for week in group:
        for members in zip(*week, strict=True):
            _exactly(cnf, [*members], size)
    for week in group[1:]:
        cnf.clauses += [[week[player][player]] for player in range(size)]
    for a, b in combinations(players, 2):
        cnf.at_most(meets := cnf.new(weeks), 1)
        for week, met in zip(group, meets, strict=True):
            cnf.clauses += [[-x, -y, met] for x, y in zip(week[a], week[b], strict=True)]


def covering_code(cnf: Builder, length: int, radius: int, words: int) -> None:
    """Binary words, one of which is within `radius` places of any other word."""
    is_in = cnf.new(1 << length)
    cnf.add(is_in[0])
    for word in range(1 << length):
        cnf.add(*(x for other, x in enumerate(is_in) if (word ^ other).bit_count() <= radius))
    cnf.count_at_most(is_in, words, EncType.totalizer)


def knight_domination(cnf: Builder, side: int, knights: int) -> None:
    """Knights that attack or hold every square."""
    squares = [*product(range(side), repeat=2)]
    has = dict(zip(squares, cnf.new(side**2), strict=True))
    for x, y in squares:
        cnf.add(has[x, y], *(has[u, v] for u, v in squares if abs((x - u) * (y - v)) == 2))
    _not_above(cnf, [*has.values()], [has[y, x] for x, y in squares])
    cnf.count_at_most([*has.values()], knights, EncType.totalizer)
