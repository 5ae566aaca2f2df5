"""Random constraints, a little past the point where they stop being satisfiable."""

import math
from itertools import accumulate
from random import Random

from varselect.cnf.families.builder import Builder


def random_ksat(cnf: Builder, size: int, rng: Random) -> None:
    """Uniform 3-SAT on `size` variables, or 4-SAT of about the same difficulty."""
    width, count, ratio = rng.choice([(3, size, 4.5), (3, size, 4.9), (4, 4 + size // 3, 10.6)])
    cnf.clauses += [
        [rng.choice([-v, v]) for v in rng.sample(range(1, count + 1), width)]
        for _ in range(round(ratio * count))
    ]


def power_law(cnf: Builder, size: int, rng: Random) -> None:
    """Clauses of 3 to 5 literals over `size` variables, a few of which occur very often."""
    variables = rng.sample(range(1, size + 1), size)
    exponent = rng.uniform(0.1, 0.5)
    weights = list(accumulate(rank**-exponent for rank in range(1, size + 1)))
    for _ in range(round(size * (7 - 2 * exponent))):
        width = min(size, rng.choice([3, 3, 3, 4, 5]))
        chosen: set[int] = set()
        while len(chosen) < width:
            chosen.update(rng.choices(variables, cum_weights=weights))
        cnf.add(*(rng.choice([-v, v]) for v in sorted(chosen)))


def random_csp(cnf: Builder, size: int, rng: Random) -> None:
    """`size` one-hot choices among three values, with random pairs and triples forbidden."""
    pair_share = rng.uniform(0.1, 0.4)
    choices = [cnf.one_of(3) for _ in range(size)]
    for arity, share in ((2, pair_share), (3, 1 - pair_share)):
        # This many would leave one solution on average, if all were of this arity.
        critical = size * math.log(3) / -math.log(1 - 3**-arity)
        for _ in range(round(share * critical)):
            cnf.add(*(-rng.choice(values) for values in rng.sample(choices, arity)))
