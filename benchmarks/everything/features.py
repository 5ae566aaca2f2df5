"""Each feature, as a command and as a call from Python."""

import shlex
from typing import NamedTuple

from varselect.runtime.catalogue import bundled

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
    Feature(
        "cube for 16 workers", 300_000, "clauses", "cube {n}.cnf --workers 16 -o {out}",
        f"cube({READ('{n}.cnf')}, workers=16)",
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
    Feature(
        "neurosat report", 10, "pairs", "neurosat report --pairs {n} --iterations 26 --out {out}",
        "make_neurosat_report('{out}', pairs={n}, iterations=26)",
    ),
    Feature(
        "trace report", 8, "generations", "trace report --generations {n} --formulas 0 --out {out}",
        "make_trace_report('{out}', generations={n}, formulas=0)",
    ),
    training("neurosat training", "neurosat/one_bit.yaml", 10, "steps", **DRAWN),
    training("trace training", "cdcl_trace/small.yaml", 5, "steps", **DRAWN),
    training(
        "text sft", "sft.yaml", 1, "step", dataset="label-1", model_name_or_path="base-1",
        max_tokens=256, gradient_accumulation_steps=4, **DRAWN,
    ),
    Feature(
        "merge", 50, "MB", "merge adapter-{s} --base text-{s} --out {out}",
        "merge('adapter-{s}', 'text-{s}', '{out}')",
    ),
    Feature("export", 50, "MB", "export text-{s} -o {out}", "export_model_pt('text-{s}', '{out}')"),
    Feature(
        "import", 50, "MB", "import export-{s} --base base-{s} --out {out}",
        "import_model_pt('export-{s}', '{out}', 'base-{s}')",
    ),
    Feature("push", 50, "MB", "push text-{s} me/{out}", "push('text-{s}', 'me/{out}')"),
]  # fmt: skip


def calls(feature: Feature) -> dict[str, str]:
    script = f"import varselect; from pathlib import Path; varselect.{feature.python}"
    found = {
        "command": f"varselect {feature.command}",
        "Python": f"python -c {shlex.quote(script)}",
    }
    if feature.command.startswith("train "):
        found["recipe"] = feature.command.replace("train", "accelerate launch", 1)
    return found
