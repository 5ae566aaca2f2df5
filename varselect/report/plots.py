"""The plots of the reward-gap report."""

from collections.abc import Callable
from functools import partial

from matplotlib.figure import Figure

from varselect.errors import printable
from varselect.report.tables import VALIDATION_HEADINGS, Content, ranked, validation_metrics

MODEL_COLOUR, OTHER_COLOUR = "#2a6fb0", "#aab2bb"


def plots(content: Content) -> dict[str, Callable[[Figure], None]]:
    drawings = {"Reward gap over a random pick, with 95 % intervals": partial(_draw_gaps)}
    for metric in filter("reward_gap".__ne__, validation_metrics(content)):
        caption = f"Validation {VALIDATION_HEADINGS[metric]} by training step"
        drawings[f"{caption}; stars mark the kept ones"] = partial(_draw_training, metric=metric)
    return {caption: partial(draw, content=content) for caption, draw in drawings.items()}


def _short(name: str) -> str:
    return printable(name if len(name) <= 28 else f"…{name[-27:]}")


def _draw_gaps(figure: Figure, content: Content) -> None:
    axes, names = figure.subplots(), ranked(content)[::-1]
    figure.set_figheight(max(3.2, 0.35 * len(names)))
    for place, name in enumerate(names):
        row = content["selectors"][name]
        colour = MODEL_COLOUR if name in content["models"] else OTHER_COLOUR
        axes.barh(place, row["reward_gap"], color=colour)
        if interval := row["intervals"]["reward_gap"]:
            axes.plot(interval, [place, place], color="black", linewidth=1)
    axes.set_yticks(range(len(names)), [_short(name) for name in names])
    axes.set_xlabel("reward gap")
    axes.axvline(0, color="black", linewidth=0.6)


def _draw_training(figure: Figure, content: Content, metric: str) -> None:
    axes, lines = figure.subplots(), {}
    for name, run in content["training"].items():
        if curve := {at["step"]: at[metric] for at in run["validation"] if metric in at}:
            [lines[name]] = axes.plot(list(curve), list(curve.values()), marker=".")
        if (kept := run["kept_step"]) in curve:
            axes.plot(kept, curve[kept], "*", markersize=14, color=lines[name].get_color())
    axes.legend([*lines.values()], [*map(_short, lines)], frameon=False)
    axes.set(xlabel="step", ylabel=f"validation {VALIDATION_HEADINGS[metric]}")
