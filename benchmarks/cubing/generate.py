"""Write formulas of families that the shipped selector was not trained on.

    python benchmarks/cubing/generate.py OUT

OUT/large has those to time, and OUT/small/FAMILY smaller ones to train on.
"""

import sys
from itertools import product
from pathlib import Path

from varselect import generate, to_dimacs

# For each family: the size to time, and the sizes to train on.
PLANS = {
    "commutativity": (18, range(11, 16)),
    "golomb": (62, range(30, 46)),
    "still_life": (144, range(64, 122, 4)),
}


def write(folder: Path, family: str, size: int, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{family}-{size}-{seed}.cnf").write_text(to_dimacs(generate(family, size, seed)))


if __name__ == "__main__":
    out = Path(sys.argv[1])
    for family, (large, sizes) in PLANS.items():
        write(out / "large", family, large, 1)
        for size, seed in product(sizes, range(max(1, 16 // len(sizes)))):
            write(out / "small" / family, family, size, seed)
