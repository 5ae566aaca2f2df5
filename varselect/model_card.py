"""The model card of a checkpoint: what it is, its recipe and its validation figures."""

from pathlib import Path
from typing import Any, NamedTuple

import yaml

from varselect.files import read_json
from varselect.markdown import escape, table
from varselect.runs import SUMMARY_FILE


def model_card(folder: Path, repo_id: str) -> str:
    config = read_json(folder / "config.json")
    run = read_json(folder / SUMMARY_FILE) if (folder / SUMMARY_FILE).exists() else {}
    kind = _kind_of(config)
    metadata = {"library_name": "varselect", "tags": ["sat-solving", kind.tag]}
    if run.get("base_model"):
        metadata["base_model"] = run["base_model"]
    blocks = [
        f"---\n{yaml.safe_dump(metadata)}---\n",
        f"# {escape(repo_id)}\n",
        f"{escape(kind.purpose)}\n",
        f"    varselect {kind.command} formula.cnf --model {repo_id}\n",
    ]
    if not run:
        return "\n".join([*blocks, "No record of its training came with this checkpoint.\n"])
    blocks += [
        "## Training\n",
        escape(
            f"{run['stage'].upper()} on {run['train_states']:,} {kind.examples} of these families: "
            f"{', '.join(run['train_families'])}. "
            f"This is step {run['kept_step']} of {run['steps']}."
        )
        + "\n",
        table(["key", "value"], [[key, str(value)] for key, value in run["recipe"].items()]),
    ]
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


class _Kind(NamedTuple):
    tag: str
    purpose: str
    command: str
    examples: str
    figures: str


def _kind_of(config: dict[str, Any]) -> _Kind:
    if config["model_type"] == "neurosat":
        return _Kind(
            "neurosat",
            "A message-passing network that guesses whether a SAT formula has a solution.",
            "neurosat solve",
            "pairs of formulas",
            "Accuracy is that of the mean vote, and solved a share of the satisfiable formulas.",
        )
    if "trace_context" in config:
        return _Kind(
            "cdcl",
            "A transformer that runs a CDCL SAT solver's steps against a scratchpad.",
            "trace solve",
            "formulas",
            "Exact is the share of pieces of traces with every token right, and left out counts "
            "the training traces that exceeded the context.",
        )
    backbone, encoding = config["text_config"]["model_type"], config["encoding"]
    return _Kind(
        "cube-and-conquer",
        f"Chooses the variable to split a SAT formula on. It has a {backbone} backbone and reads "
        f"the {encoding} encoding.",
        "predict",
        "states",
        "Reward is the mean cube score of the pick, and the gap is its lead over a random "
        "variable.",
    )
