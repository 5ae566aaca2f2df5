"""The plots of the reward-gap report."""

from collections.abc import Callable
from functools import partial

from matplotlib.figure import Figure

from varselect.errors import printable
from varselect.report.tables import Content, ranked

MODEL_COLOUR, OTHER_COLOUR = "#2a6fb0", "#aab2bb"


def plots(content: Content) -> dict[str, Callable[[Figure], None]]:
    drawings = {"Reward gap over a random pick, with 95 % intervals": _draw_gaps}
    if any(run["validation"] for run in content["training"].values()):
        drawings["Validation reward by training step; stars mark the kept ones"] = _draw_training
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


def _draw_training(figure: Figure, content: Content) -> None:
    axes, lines = figure.subplots(), []
    for run in content["training"].values():
        rewards = {point["step"]: point["reward"] for point in run["validation"]}
        lines += axes.plot(list(rewards), list(rewards.values()), marker=".")
        if (kept := run["kept_step"]) in rewards:
            axes.plot(kept, rewards[kept], "*", markersize=14, color=lines[-1].get_color())
    axes.legend(lines, [_short(name) for name in content["training"]], frameon=False)
    axes.set(xlabel="step", ylabel="validation reward")
