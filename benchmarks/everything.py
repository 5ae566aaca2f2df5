"""Time every feature through each of its interfaces, at its usual size and at ten times that.

    python benchmarks/everything.py --out DIR [--only WORD...]

Each run is a fresh process, so start-up counts. Memory is the peak of the private memory of all its
processes together; files that they map are left out. The inputs come from seeds that nothing else
uses. Results are stored as they come, so the same command resumes. DIR/report.md has the table.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from varselect import Formula, generate, markdown, to_dimacs
from varselect.catalogue import bundled
from varselect.cdcl_trace.formulas import random_3sat, seeded
from varselect.neurosat.twins import draw

SEED, SCALES = 7007, (1, 10)
RECIPES = bundled("recipes")


class Feature(NamedTuple):
    """In the calls, {n} is `usual` times the scale, {s} the scale, and {out} a fresh path."""

    name: str
    usual: int
    unit: str
    command: str
    python: str


def training(name: str, recipe: str, usual: int, unit: str, **keys: object) -> Feature:
    flags = " ".join(f"--{key} {value}" for key, value in keys.items())
    words = ", ".join(f"{key}='{value}'" for key, value in keys.items())
    command = f"train {RECIPES / recipe} {flags} --output_dir {{out}}"
    return Feature(
        name, usual, unit, command, f"train('{RECIPES / recipe}', {words}, output_dir='{{out}}')"
    )


READ = "varselect.read_dimacs('{}')".format
EACH = "[varselect.read_dimacs(p) for p in sorted(Path('{}').iterdir())]".format
FROM_SFT = {"dataset": "label-{s}", "model_name_or_path": "sft-{s}", "num_train_epochs": 1}
DRAWN = {"max_steps": "{n}", "eval_strategy": "no", "warmup_steps": 0}
FEATURES = [
    Feature("info", 300_000, "clauses", "info {n}.cnf", f"info({READ('{n}.cnf')})"),
    Feature(
        "predict", 30_000, "clauses", "predict {n}.cnf",
        f"predict({READ('{n}.cnf')}, varselect.load_selector())",
    ),
    Feature(
        "cube", 30_000, "clauses", "cube {n}.cnf --cubes 128 -o {out}",
        f"cube({READ('{n}.cnf')}, cubes=128)",
    ),
    Feature("solve", 30_000, "clauses", "solve easy-{n}.cnf", f"solve({READ('easy-{n}.cnf')})"),
    Feature(
        "label", 15, "formulas", "label formulas-{s} --out {out}", "label('formulas-{s}', '{out}')"
    ),
    training("sft", "small/sft.yaml", 15, "formulas", dataset="label-{s}"),
    training("dpo", "small/dpo.yaml", 15, "formulas", **FROM_SFT),
    training("grpo", "small/grpo.yaml", 15, "formulas", **FROM_SFT),
    Feature(
        "report", 15, "formulas", "report dpo-{s} --data label-{s} --out {out}",
        "make_report('dpo-{s}', 'label-{s}', '{out}')",
    ),
    Feature(
        "neurosat solve", 10, "formulas", "neurosat solve sr-{s}/*",
        f"NeuroSatSolver().solve({EACH('sr-{s}')})",
    ),
    Feature(
        "trace solve", 10, "formulas", "trace solve small-{s}/*",
        f"TraceSolver().solve({EACH('small-{s}')})",
    ),
    training("neurosat training", "neurosat/one_bit.yaml", 2, "steps", **DRAWN),
    training("trace training", "cdcl_trace/small.yaml", 5, "steps", **DRAWN),
]  # fmt: skip


def write_inputs(folder: Path) -> None:
    def save(name: str, formula: Formula) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(to_dimacs(formula))

    def large(clauses: int, ratio: float) -> Formula:
        literals = rng.integers(1, clauses / ratio, 3 * clauses) * rng.choice([-1, 1], 3 * clauses)
        return Formula.from_lengths(literals, np.full(clauses, 3))

    rng, families = np.random.default_rng(SEED), {"colouring": 140, "miter": 16, "clique": 20}
    for clauses in (30_000, 300_000, 3_000_000):
        save(f"{clauses}.cnf", large(clauses, 4.3))
    for scale in SCALES:
        save(f"easy-{30_000 * scale}.cnf", large(30_000 * scale, 2.5))
        for n in range(5 * scale):
            for family, size in families.items():
                save(f"formulas-{scale}/{family}/{n}.cnf", generate(family, size, SEED + n))
        for n in range(10 * scale):
            save(f"sr-{scale}/{n}.cnf", draw("sr", 40, rng).satisfiable)
            save(
                f"small-{scale}/{n}.cnf", Formula.from_clauses(random_3sat(10, seeded("", SEED, n)))
            )


def measure(line: str, folder: Path) -> list[float]:
    """Seconds and megabytes."""
    began, peak = time.perf_counter(), 0
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    shutil.rmtree(cache := folder / "cache", ignore_errors=True)
    environment = os.environ | {"PATH": path, "HF_DATASETS_CACHE": str(cache)}
    with (folder / "log").open("w") as log:
        run = subprocess.Popen(
            line, shell=True, cwd=folder, env=environment, stdout=log, stderr=log
        )
        top = psutil.Process(run.pid)
        while run.poll() is None:
            with suppress(psutil.Error):
                used = [process.memory_info() for process in (top, *top.children(recursive=True))]
                peak = max(peak, sum(memory.rss - memory.shared for memory in used))
            with suppress(subprocess.TimeoutExpired):
                run.wait(0.03)
    assert run.returncode in (0, 10, 20), f"{line} failed: see {folder / 'log'}"
    return [time.perf_counter() - began, peak / 1e6]


def calls(feature: Feature) -> dict[str, str]:
    script = f"import varselect; from pathlib import Path; varselect.{feature.python}"
    found = {
        "command": f"varselect {feature.command}",
        "Python": f"python -c {shlex.quote(script)}",
    }
    if feature.command.startswith("train "):
        found["recipe"] = feature.command.replace("train", "accelerate launch", 1)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", nargs="*", help="features whose name has one of these words")
    args = parser.parse_args()
    folder = args.out.absolute()
    if not (stored := folder / "results.json").exists():
        write_inputs(folder)
    results, rows = json.loads(stored.read_text()) if stored.exists() else {}, []
    for feature in FEATURES:
        if args.only and not set(args.only) & set(feature.name.split()):
            continue
        for interface, call in calls(feature).items():
            cells = []
            for scale in SCALES:
                key = f"{feature.name}, {interface}, {scale}"
                if key not in results:
                    # Later features take the command's output as their input.
                    suffix = "" if interface == "command" else f"-{interface}"
                    out = f"{feature.name.replace(' ', '-')}-{scale}{suffix}"
                    shutil.rmtree(folder / out, ignore_errors=True)
                    line = call.format(n=feature.usual * scale, s=scale, out=out)
                    results[key] = measure(line, folder)
                    stored.write_text(json.dumps(results, indent=1))
                cells += [f"{results[key][0]:.1f}", f"{results[key][1]:,.0f}"]
            rows.append([feature.name, f"{feature.usual:,} {feature.unit}", interface, *cells])
            print(*rows[-1], sep="\t", flush=True)
    header = ["Feature", "Usual size", "Interface", "s", "MB", "s at 10x", "MB at 10x"]
    (folder / "report.md").write_text(markdown.table(header, rows))


if __name__ == "__main__":
    main()
