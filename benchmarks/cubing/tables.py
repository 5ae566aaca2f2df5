"""The cubing benchmark's tables and cactus plot."""

from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from varselect.runtime.markdown import table

LONG_S = 10
TITLES = {"16": "replay on 16 workers", "128": "replay on 128 workers", "2": "two real cores"}


def write_report(results: dict, folder: Path) -> None:
    groups: dict[str, dict] = {}
    for file, row in sorted(results.items()):
        length = f"{LONG_S} s or more" if row["plain"]["2"] >= LONG_S else f"under {LONG_S} s"
        status = min((run["status"] for run in row.values()), key=lambda s: s == "UNKNOWN")
        groups.setdefault(f"{status}, {length}", {})[file] = row
    lines = ["Seconds, with start-up and cubing. A run that reached its cap gives a lower bound."]
    for group, rows in sorted(groups.items()):
        for workers, title in TITLES.items():
            lines += ["", f"## {group}: {title}", "", _table(rows, workers)]
    (folder / "report.md").write_text("\n".join(lines) + "\n")
    if rows := groups.get(f"UNSAT, {LONG_S} s or more"):
        _cactus(rows).savefig(folder / "cactus.svg", metadata={"Date": None})


def _columns(rows: dict, workers: str) -> dict[str, list[tuple[float, bool]]]:
    """For each method that ran on all the files: its seconds, and whether it reached the cap."""
    first = next(iter(rows.values()))
    return {
        name: [
            (row[name].get(workers, row[name]["2"]), row[name]["status"] == "UNKNOWN")
            for row in rows.values()
        ]
        for name in first
        if all(name in row for row in rows.values()) and (name == "plain" or workers in first[name])
    }


def _table(rows: dict, workers: str) -> str:
    def cell(seconds: float, is_bound: bool) -> str:
        return f"{'>' * is_bound}{seconds:.2f}"

    columns = _columns(rows, workers)
    caps = [sum(is_bound for _, is_bound in column) for column in columns.values()]
    means = [geometric_mean(seconds for seconds, _ in column) for column in columns.values()]
    lines = [
        [file, *(cell(*column[at]) for column in columns.values())] for at, file in enumerate(rows)
    ]
    lines += [
        ["Geometric mean", *map(cell, means, map(bool, caps), strict=True)],
        ["Time-outs", *map(str, caps)],
    ]
    for ours in [name for name in columns if name in ("shipped", "solve") and len(rows) > 1]:
        leads = (f"{_least_lead(columns[ours], column):.2f}" for column in columns.values())
        lines.append([f"Least lead of {ours}, with any one file left out", *leads])
    return table(["File", *columns], lines).rstrip()


def _least_lead(ours: list, other: list) -> float:
    ratios = [theirs / own for (own, _), (theirs, _) in zip(ours, other, strict=True)]
    return geometric_mean(sorted(ratios)[:-1])


def _cactus(rows: dict) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, column in _columns(rows, "16").items():
        seconds = sorted(seconds for seconds, is_bound in column if not is_bound)
        style = {"color": "black", "linewidth": 2.5} if name == "shipped" else {}
        axes.plot(seconds, range(1, len(seconds) + 1), marker="o", label=name, **style)
    axes.set(xscale="log", xlabel=f"Seconds, {TITLES['16']}", ylabel="Files refuted")
    figure.legend(loc="outside right center")
    return figure
