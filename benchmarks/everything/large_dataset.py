"""Train and report on a dataset of gigabytes, and give the memory that this takes.

    python benchmarks/everything/large_dataset.py --out DIR [--literals 1000000] [--states 500]

Each state is a small labelled one, padded with long clauses over variables of their own.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from features import RECIPES
from measuring import measure

from varselect import LabelOptions, generate
from varselect.data.format import assemble, write_part
from varselect.data.rows import label_state
from varselect.data.states import find_states

WIDTH, PADDING_VARIABLES = 100, 20_000


def write_dataset(folder: Path, literals: int, count: int) -> None:
    options = LabelOptions(candidates=4, picks=1, expert="lookahead", states_per_formula=1)
    [state] = find_states(generate("pigeonhole", 9), options)
    row = label_state(state, int(state.formula.variables[0]), options)
    padding = 1000 + np.arange(literals) % PADDING_VARIABLES
    row["literals"] = np.concatenate([row["literals"], padding]).astype(np.int32)
    row["clause_lengths"] = np.append(row["clause_lengths"], np.full(literals // WIDTH, WIDTH))
    (folder / "parts").mkdir(parents=True)
    parts = [folder / f"parts/{n}.parquet" for n in range(count)]
    for part in parts:
        origin = {"source": part.stem, "family": "padded", "formula_id": part.stem}
        write_part(part, [row | origin], part.stem)
    assemble(folder, parts, options, {})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--literals", type=int, default=1_000_000)
    parser.add_argument("--states", type=int, default=500)
    args = parser.parse_args()
    write_dataset(args.out / "data", args.literals, args.states)
    print(f"The formulas take {4 * args.literals * args.states / 1e9:.1f} GB, unpacked.")
    os.environ["OMP_NUM_THREADS"] = "1"
    for out, line in {
        "sft": f"train {RECIPES / 'cuber/sft.yaml'} --dataset data --output_dir sft",
        "report": "report sft --data data --out report --split all --max-states 100",
    }.items():
        seconds, megabytes = measure(f"varselect {line}", args.out.absolute() / out)
        print(f"{out}: {seconds:.0f} s, {megabytes:,.0f} MB")
