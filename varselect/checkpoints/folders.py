"""Find a checkpoint's folder and check its format, without waiting for torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from varselect.checkpoints.integrity import check_files
from varselect.errors import InputError, check_format
from varselect.runtime.catalogue import SHIPPED
from varselect.runtime.files import PathLike, content_digest, read_json
from varselect.runtime.runs import check_finished

FORMAT_VERSION = 1
WEIGHTS_FILE = "model.safetensors"
MODELING_FILE, PIPELINE_FILE = "modeling_varselect.py", "pipeline_varselect.py"


def locate(model: PathLike, revision: str | None = None, with_weights: bool = True) -> Path:
    """The folder of a model, downloaded first if `model` is a Hub id."""
    if model in SHIPPED:
        return SHIPPED[str(model)]
    if not (folder := Path(model)).is_dir():
        from varselect.checkpoints import hub  # Slow to import.

        files = hub.MODEL_FILES if with_weights else hub.CONFIG_FILES
        if not (folder := hub.fetch(model, "model", files, revision)).is_dir():
            raise InputError(f"{model}: no such folder, and not a heuristic's name or a Hub id.")
    check_finished(folder)
    if (folder / "adapter_config.json").is_file():
        raise InputError(f'{model}: holds an adapter alone. Make it whole with "varselect merge".')
    if not (folder / "config.json").is_file():
        raise InputError(f"{model}: holds no finished model, since config.json is missing.")
    if "format_version" in read_config(folder):  # A plain backbone has none.
        check_version(folder)
    check_files(folder)
    return folder


def locate_kind(model: PathLike, kind: str, key: str) -> Path:
    """`locate` for a kind of model, which is told by a key that only its config has."""
    if key not in read_config(folder := locate(model)):
        raise InputError(f"{model}: is not a {kind} checkpoint.")
    return folder


def read_config(folder: Path) -> dict[str, Any]:
    return read_json(folder / "config.json")


def weights_digest(folder: Path) -> str:
    return content_digest(*sorted(folder.glob("*.safetensors")) or sorted(folder.glob("*.bin")))


def check_version(folder: Path) -> None:
    check_format(folder, "checkpoint", read_config(folder).get("format_version"), FORMAT_VERSION)


@contextmanager
def damage_errors(name: object, *others: type[Exception]) -> Iterator[None]:
    """Turn what libraries say of a model that they cannot load into one line."""
    kinds: Any = (ImportError, OSError, RuntimeError, ValueError, SafetensorError, *others)
    try:
        yield
    except InputError:
        raise
    except kinds as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{name}: cannot be loaded: {cause}") from error
