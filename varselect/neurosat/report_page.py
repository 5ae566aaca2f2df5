"""The tables and pictures of the NeuroSAT report."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

from varselect.neurosat.inference import Run
from varselect.neurosat.network import PAPER_ITERATIONS
from varselect.report.render import Page
from varselect.report.tables import Content, Table

DEFINITIONS = (
    "All formulas are drawn afresh, from seeds that training does not use. Accuracy is that of the "
    "mean vote alone. Solved is the share of satisfiable formulas for which the network gave an "
    "assignment that checks, from its clusters or its queries. The paper is Selsam et al., "
    "Learning a SAT Solver from Single-Bit Supervision."
)
_MAIN = {
    "accuracy": ("accuracy", "85 %"),
    "accuracy_unsatisfiable": ("on unsatisfiable formulas", "96 %"),
    "accuracy_satisfiable": ("on satisfiable formulas", "73 %"),
    "solved": ("solved", "70 %"),
    "solved_by_clusters": ("solved by 2-clustering alone", "70 %"),
}


def page(content: Content, votes: NDArray[Any], embeddings: NDArray[Any], run: Run) -> Page:
    outcome = "not solved" if run.is_true is None else f"solved at iteration {run.iterations}"
    plots = {
        "Share solved, by iterations": partial(_draw_solved, by_size=content["by_size"]),
        f"Literals' votes on one formula, {outcome}": partial(_draw_votes, votes=votes),
        "PCA of its literals' embeddings; those that are true in the solution are blue": partial(
            _draw_embeddings, embeddings=embeddings, run=run
        ),
    }
    return Page(DEFINITIONS, tables(content), plots)


def tables(content: Content) -> list[Table]:
    by_size, cores = content["by_size"], content["cores"].items()
    tasks, shares = content["graph_tasks"].items(), ("accuracy", "confirmed", "exact")
    return [
        Table(
            f"SR({content['size']}) at {PAPER_ITERATIONS} iterations",
            f"{content['model']}, on {content['pairs']} pairs.",
            ["figure", "this model", "the paper, on SR(40)"],
            [[name, _share(content["main"][key]), paper] for key, (name, paper) in _MAIN.items()],
        ),
        Table(
            "Solved, by size and iterations",
            f"{by_size['formulas']} satisfiable formulas of each size.",
            ["formulas", *map(str, by_size["iterations"])],
            [[f"SR({size})", *map(_share, row)] for size, row in by_size["solved"].items()],
        ),
        Table(
            "Graph tasks",
            f"The satisfiable ones, within {content['iterations']} iterations. The paper has 85 %.",
            ["task", "formulas", "solved"],
            [[name, str(row["formulas"]), _share(row["solved"])] for name, row in tasks],
        ),
        Table(
            "NeuroUNSAT on SRC(40, u)",
            f"{content['core_model']}. A core is confirmed if CaDiCaL refutes the clauses within "
            "the variables of the lowest votes, and exact if those are the planted ones.",
            ["core", "pairs", *shares],
            [[name, str(row["pairs"]), *(_share(row[k]) for k in shares)] for name, row in cores],
        ),
    ]


def _share(value: float) -> str:
    return f"{100 * value:.1f} %"


def _draw_solved(figure: Figure, by_size: Content) -> None:
    axes = figure.subplots()
    for size, shares in by_size["solved"].items():
        axes.plot(by_size["iterations"], shares, marker=".", label=f"SR({size})")
    axes.set(xscale="log", xlabel="iterations", ylabel="share solved", ylim=(0, 1))
    axes.set_xticks(by_size["iterations"], map(str, by_size["iterations"]))
    axes.legend(frameon=False)


def _draw_votes(figure: Figure, votes: NDArray[Any]) -> None:
    axes, extent = figure.subplots(), (0.5, len(votes) + 0.5, votes.shape[1], 0)
    image = axes.imshow(votes.T, "RdBu", CenteredNorm(), aspect="auto", extent=extent)
    axes.set(xlabel="iteration", ylabel="literal")
    figure.colorbar(image, label="logit of satisfiable")


def _draw_embeddings(figure: Figure, embeddings: NDArray[Any], run: Run) -> None:
    is_true = np.zeros(embeddings.shape[1], dtype=bool)
    if run.is_true is not None:
        is_true = np.stack([run.is_true, ~run.is_true], axis=1).ravel()
    shown = np.linspace(2, len(embeddings), 6).round().astype(int)
    for axes, iteration in zip(figure.subplots(2, 3).flat, shown, strict=True):
        centred = embeddings[iteration - 1] - embeddings[iteration - 1].mean(axis=0)
        points = centred @ np.linalg.svd(centred, full_matrices=False).Vh[:2].T
        axes.scatter(*points.T, s=8, c=np.where(is_true, "#2a6fb0", "#c8553d"))
        axes.set(xticks=[], yticks=[])
        axes.set_title(f"iteration {iteration}", fontsize=9)
