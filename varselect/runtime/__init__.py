"""Kernels, caches, processes, files and settings. Nothing here knows about formulas."""

from importlib import import_module
from pathlib import Path

PACKAGE = Path(__file__).parent.parent


def import_matching(pattern: str) -> None:
    """Import the package's modules of such a name, so that they can register themselves."""
    for path in sorted(PACKAGE.rglob(f"{pattern}.py")):
        import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
