"""The report's tables as plain text cells, for the terminal, Markdown and HTML alike."""

from collections.abc import Mapping, Sequence
from statistics import mean, stdev
from typing import Any, NamedTuple

Content = Mapping[str, Any]

DEFINITIONS = (
    "Reward is the mean cube score of the pick: log2 of the work that the split saves. Gap is its "
    "lead over a random variable, regret its distance from the oracle (the best of the random "
    "candidates), and top-1 its agreement with the expert. Brackets hold 95 % bootstrap intervals "
    "over source formulas."
)
VALIDATION_HEADINGS = {"reward": "reward", "reward_gap": "gap"}
VALIDATION_HEADINGS |= {"pair_accuracy": "pair accuracy", "top1": "top-1"}
_SPLIT_NOTES = {
    "test": "They played no part in training on this dataset or in choosing a checkpoint.",
    "validation": "Checkpoints trained on this dataset were chosen on them, which flatters those.",
}
_PARTS = {
    "unseen_families": ("Families kept out of training", "They are part of the figures above."),
    "satisfiable": ("Satisfiable states", "Scores here are mostly luck, so they stand apart."),
    "unfinished": ("States that ran out of budget", "Scores here measure little."),
}


class Table(NamedTuple):
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]


def ranked(part: Content) -> list[str]:
    return sorted(part["selectors"], key=lambda name: -part["selectors"][name]["reward"])


def overview(content: Content) -> list[Table]:
    gaps = _reward_gaps(content) if "selectors" in content else []
    return gaps[:1] + (_solving(content["solving"]) if "solving" in content else []) + gaps[1:]


def _reward_gaps(content: Content) -> list[Table]:
    """The headline figures, then those of the states that are reported apart."""
    kind = "unsatisfiable states" if content["statuses"] == ["UNSAT"] else "states"
    note = f"{_count(content, kind)}, split: {content['split']}. " + _SPLIT_NOTES.get(
        content["split"], "Checkpoints trained on this dataset have seen some or all of them."
    )
    if content["has_own_scores"]:
        note += (
            " Rewards are the dataset's own scores, so each pick is one of the scored variables."
        )
    elif content["statuses"] != ["UNSAT"]:
        note += " None is known to be unsatisfiable, so the scores are mostly luck."
    for name, row in content["selectors"].items():
        if row.get("reduced_states"):
            note += f" {name} was shown only part of {row['reduced_states']} large states."
    tables = [_scores("Reward gap", note, content), *_seeds(content)]
    for key, (title, remark) in _PARTS.items():
        if part := content.get(key):
            tables.append(_scores(title, f"{_count(part, 'states')}. {remark}", part))
    return tables


def details(content: Content) -> list[Table]:
    tables = [_paired("Paired differences", content, content["models"])]
    if "unseen_families" in content:
        title = "Paired differences on families kept out of training"
        tables.append(_paired(title, content["unseen_families"], content["models"]))
    names = ranked(content)
    for key in ("family", "depth"):
        rows = []
        for group, part in content[f"by_{key}"].items():
            gaps = (f"{part['selectors'][name]['reward_gap']:.3f}" for name in names)
            rows.append([group, str(part["states"]), *gaps])
        tables.append(Table(f"Reward gap by {key}", "", [key, "states", *names], rows))
    rows, shown = [], validation_metrics(content)
    for name, run in content["training"].items():
        for at in run["validation"]:
            mark = "kept" if at["step"] == run["kept_step"] else ""
            figures = (f"{at[metric]:.3f}" if metric in at else "" for metric in shown)
            rows.append([name, str(at["step"]), *figures, mark])
    if rows:
        header = ["model", "step", *(VALIDATION_HEADINGS[m] for m in shown), "checkpoint"]
        tables.append(Table(f"Validation {header[2]} by training step", "", header, rows))
    return tables


def validation_metrics(content: Content) -> list[str]:
    """Top-1 is shown only for a run that has nothing else."""
    found = {
        metric
        for run in content["training"].values()
        for at in run["validation"]
        for metric in at.keys() & {"reward", "reward_gap", "pair_accuracy"} or {"top1"}
    }
    return [metric for metric in VALIDATION_HEADINGS if metric in found]


def _seeds(content: Content) -> list[Table]:
    rows = [
        [name, f"{mean(gaps):.3f}", f"{stdev(gaps):.3f}", ", ".join(f"{gap:.3f}" for gap in gaps)]
        for name in ranked(content)
        if (gaps := content["selectors"][name].get("seed_gaps"))
    ]
    note = "Elsewhere a row is the mean of its seeds, and its intervals leave out their spread."
    header = ["selector", "gap", "standard deviation", "each seed"]
    return [Table("Reward gap over seeds", note, header, rows)] if rows else []


def _solving(part: Content) -> list[Table]:
    def mark(*runs: Content) -> str:
        if any(run["is_lower_bound"] for run in runs):
            return ">"
        return "~" if any(run["samples"] < run["cubes"] for run in runs) else ""

    def table(title: str, note: str, key: str) -> Table:
        rows = []
        for file in part["files"]:
            runs = file["selectors"].values()
            name = file["file"] + " (SAT)" * any(run["status"] == "SAT" for run in runs)
            rows.append([name, *(f"{mark(run)}{run[key]:.2f}" for run in runs)])
        means = (
            f"{mark(*(file['selectors'][name] for file in part['files']))}{figures[key]:.2f}"
            for name, figures in part["geometric_means"].items()
        )
        header = ["file", *part["geometric_means"]]
        return Table(title, note, header, [*rows, ["geometric mean", *means]])

    note = (
        "Cubing, then each cube's time dealt to the first free worker. ~ marks an estimate from a "
        "sample of the cubes, and > a lower bound. On a satisfiable file, solving ends sooner."
    )
    return [
        table(f"Seconds to solve on {part['workers']} workers", note, "wall_seconds"),
        table("Core-seconds to solve", "", "core_seconds"),
    ]


def _count(part: Content, kind: str) -> str:
    return f"{part['states']:,} {kind} of {part['formulas']:,} formulas"


def _bracketed(value: float, interval: Sequence[float] | None) -> str:
    return f"{value:.3f}" + (f" [{interval[0]:.3f}, {interval[1]:.3f}]" if interval else "")


def _scores(title: str, note: str, part: Content) -> Table:
    header = ["selector", "reward", "gap", "regret", "top-1"]
    is_timed = any("seconds_per_pick" in row for row in part["selectors"].values())
    has_pairs = any("pair_accuracy" in row for row in part["selectors"].values())
    header += ["pair accuracy"] * has_pairs
    rows = []
    for name in ranked(part):
        row = part["selectors"][name]
        gap = _bracketed(row["reward_gap"], row["intervals"]["reward_gap"])
        cells = [name, f"{row['reward']:.3f}", gap, f"{row['regret']:.3f}", f"{row['top1']:.1%}"]
        cells += [f"{row['pair_accuracy']:.1%}" if "pair_accuracy" in row else ""] * has_pairs
        seconds = row.get("seconds_per_pick")
        rows.append(cells + [f"{1000 * seconds:.2f}" if seconds else ""] * is_timed)
    return Table(title, note, header + ["ms/pick"] * is_timed, rows)


def _paired(title: str, part: Content, models: Sequence[str]) -> Table:
    def has_no_model(pair: Content) -> bool:
        return pair["selector"] not in models and pair["against"] not in models

    rows = [
        [pair["selector"], pair["against"], _bracketed(pair["difference"], pair["interval"])]
        for pair in sorted(part["paired"], key=has_no_model)
    ]
    note = "Lead in reward on the same states. It is clear where its interval leaves out 0."
    return Table(title, note, ["selector", "ahead of", "by"], rows)
