"""The model card of a checkpoint: what it is, its recipe and its validation figures."""

from pathlib import Path
from typing import NamedTuple

import yaml

from varselect.runtime.files import read_json
from varselect.runtime.markdown import escape, table
from varselect.runtime.runs import SUMMARY_FILE


class _Kind(NamedTuple):
    tag: str
    command: str
    examples: str
    purpose: str
    figures: str


_KINDS = {
    "neurosat": _Kind(
        *("neurosat", "neurosat solve", "pairs of formulas"),
        "A message-passing network that guesses whether a SAT formula has a solution.",
        "Accuracy is that of the mean vote, and solved a share of the satisfiable formulas.",
    ),
    "gpt_neox": _Kind(
        *("cdcl", "trace solve", "formulas"),
        "A transformer that runs a CDCL SAT solver's steps against a scratchpad.",
        "Exact is the share of segments of traces with every token right, and left out counts the "
        "training traces that exceeded the context.",
    ),
    "varselect": _Kind(
        *("cube-and-conquer", "predict", "states"),
        "Chooses the variable to split a SAT formula on. It has a {text_config[model_type]} "
        "backbone and reads the {encoding} encoding.",
        "Reward is the mean cube score of the pick, and the gap its lead over a random variable.",
    ),
}
_PIPELINE = """\
It also runs without varselect, on DIMACS that has no unit clause and fits the model:

    from transformers import pipeline

    pick = pipeline("text-classification", "{repo_id}", trust_remote_code=True)
    pick(open("formula.cnf").read())
"""


def model_card(folder: Path, repo_id: str) -> str:
    config = read_json(folder / "config.json")
    run = read_json(folder / SUMMARY_FILE) if (folder / SUMMARY_FILE).exists() else {}
    kind = _KINDS[config["model_type"]]
    purpose = kind.purpose.format_map(config)
    metadata = {"library_name": "varselect", "tags": ["sat-solving", kind.tag]}
    has_pipeline = (folder / "pipeline_varselect.py").exists()
    if has_pipeline:
        metadata["pipeline_tag"] = "text-classification"
    if run.get("base_model"):
        metadata["base_model"] = run["base_model"]
    blocks = [
        f"---\n{yaml.safe_dump(metadata)}---\n",
        f"# {escape(repo_id)}\n",
        f"{escape(purpose)}\n",
        f"    varselect {kind.command} formula.cnf --model {repo_id}\n",
    ]
    blocks += [_PIPELINE.format(repo_id=repo_id)] * has_pipeline
    if not run:
        return "\n".join([*blocks, "No record of its training came with this checkpoint.\n"])
    summary = (
        f"{run['stage'].upper()} on {run['train_states']:,} {kind.examples} of these families: "
        f"{', '.join(run['train_families'])}. This is step {run['kept_step']} of {run['steps']}."
    )
    recipe = table(["key", "value"], [[key, str(value)] for key, value in run["recipe"].items()])
    blocks += ["## Training\n", f"{escape(summary)}\n", recipe]
    if run["validation"]:
        keys = [key for key in run["validation"][0] if key != "step"]
        rows = [[str(at["step"]), *(f"{at[key]:.3f}" for key in keys)] for at in run["validation"]]
        headings = [key.replace("_", " ").replace("top1", "top-1") for key in keys]
        blocks += [
            "## Validation\n",
            f"{kind.figures} These {kind.examples} chose the checkpoint, which flatters it.\n",
            table(["step", *headings], rows),
        ]
    return "\n".join(blocks)
