"""Random formulas for training and measuring. Each split has its own seeds."""

from random import Random

from varselect.cdcl_trace.language import MAX_VARIABLES

Clauses = list[list[int]]

THRESHOLD_RATIO = 4.26
IN_DISTRIBUTION, OUT_OF_DISTRIBUTION = range(5, 16), range(16, MAX_VARIABLES + 1)
# Clause widths to draw from, and about how many such clauses a variable can bear.
_MIXES = (((3,), THRESHOLD_RATIO), ((2, 3, 3, 4, 5), 4.0), ((3, 4, 5, 6, 7), 10.0), ((4,), 8.0))


def seeded(split: str, *indices: int) -> Random:
    return Random(f"{split}{indices}")


def random_3sat(size: int, rng: Random) -> Clauses:
    return [_clause([*range(1, size + 1)], 3, rng) for _ in range(round(THRESHOLD_RATIO * size))]


def varied(size: int, rng: Random) -> Clauses:
    """For training: names from the whole range, and clauses of all the widths that users have."""
    highest = rng.choice([size, MAX_VARIABLES, MAX_VARIABLES, MAX_VARIABLES])
    variables, (widths, ratio) = rng.sample(range(1, highest + 1), size), rng.choice(_MIXES)
    count = round(ratio * size * rng.uniform(0.7, 1.2))
    unusual = [rng.randint(1, size) for _ in range(rng.randint(0, 4))] + [0] * (rng.random() < 0.02)
    clauses = [_clause(variables, width, rng) for width in rng.choices(widths, k=count) + unusual]
    rng.shuffle(clauses)
    return clauses


def _clause(variables: list[int], width: int, rng: Random) -> list[int]:
    return [
        v if rng.random() < 0.5 else -v for v in rng.sample(variables, min(width, len(variables)))
    ]
