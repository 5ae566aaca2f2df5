"""The share of labelling's time that CaDiCaL takes, in one worker and without start-up.

python benchmarks/labelling_share.py [DEFINITION] [--every N]
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

from varselect import LabelOptions
from varselect.cnf.solver import Solver
from varselect.data.format import write_part
from varselect.data.rows import label_state, plan_source
from varselect.data.sources import Definition
from varselect.runtime.catalogue import bundled

PARTS = {"__init__": "taking in clauses", "run": "solving", "__exit__": "freeing"}
seconds = Counter()


def timed(method, part: str):
    def call(*args, **kwargs):
        began = time.perf_counter()
        result = method(*args, **kwargs)
        seconds[part] += time.perf_counter() - began
        return result

    return call


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("definition", nargs="?", type=Path, default=bundled("data_prep/large.yaml"))
    parser.add_argument("--every", type=int, default=100, help="take each Nth formula")
    args = parser.parse_args()
    for name, part in PARTS.items():
        setattr(Solver, name, timed(getattr(Solver, name), part))
    definition = Definition.read(args.definition)
    options = LabelOptions(**definition.options)
    first, *sources = definition.sources(options.seed)[:: args.every]
    with tempfile.TemporaryDirectory() as folder:
        for source in (first, *sources):
            _, canonical_id, states, picks = plan_source(source, options)
            rows = [label_state(*pair, options) for pair in zip(states, picks, strict=True)]
            write_part(Path(folder, "part"), rows, canonical_id)
            if source is first:  # It has loaded the kernels.
                seconds.clear()
                began = time.perf_counter()
    total = time.perf_counter() - began
    print(f"{len(sources)} formulas, {total:.1f} s; in CaDiCaL: {seconds.total() / total:.1%}")
    print(", ".join(f"{part} {spent / total:.1%}" for part, spent in seconds.items()))
