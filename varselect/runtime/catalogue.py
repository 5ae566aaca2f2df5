"""The recipes, dataset definitions and accelerate configs that come with the package."""

from pathlib import Path

from varselect.errors import InputError, unknown_name
from varselect.runtime import PACKAGE

SHIPPED_NAME, SHIPPED_TRACE = "shipped", "shipped-trace"
SHIPPED_NEUROSAT, SHIPPED_NEUROUNSAT = "shipped-neurosat", "shipped-neurounsat"
# The checkpoints in the package, by the names that stand for them.
SHIPPED = {
    name: PACKAGE / "shipped" / (name.partition("-")[2] or "selector")
    for name in (SHIPPED_NAME, SHIPPED_NEUROSAT, SHIPPED_NEUROUNSAT, SHIPPED_TRACE)
}
SHIPPED_GRAPHS = PACKAGE / "shipped" / "graphs"


def bundled(relative: str) -> Path:
    """Find one of those files or folders: in the installed package, or in the checkout."""
    return PACKAGE / relative if (PACKAGE / relative).exists() else PACKAGE.parent / relative


def entries() -> dict[str, Path]:
    """Map names such as "small/dpo" and "data_prep/large" to their files."""
    return {
        Path(folder, path.relative_to(bundled(folder)))
        .as_posix()
        .removeprefix("recipes/")
        .removesuffix(".yaml"): path
        for folder in ("recipes", "data_prep", "accelerate_configs")
        for path in sorted(bundled(folder).rglob("*.*"))
    }


def purpose(path: Path) -> str:
    """The first sentence of the file's opening comment."""
    comment = next(line for line in path.read_text().splitlines() if line.startswith("# "))
    return comment[2:].split(". ")[0].removesuffix(".")


def find(name: str) -> Path:
    if name not in (known := entries()):
        raise InputError(unknown_name("recipe", name, known))
    return known[name]
