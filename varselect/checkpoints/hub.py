"""The Hugging Face Hub: fetch by id, and push a checkpoint's or a dataset's own files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, snapshot_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, RevisionNotFoundError
from huggingface_hub.utils import get_session, httpx

from varselect.checkpoints.integrity import check_files
from varselect.checkpoints.model_card import model_card
from varselect.errors import InputError, full_disk
from varselect.runtime.files import PathLike, read_json
from varselect.runtime.runs import check_finished, check_splits

CONFIG_FILES = (
    "config.json", "training.json", "tokenizer.json", "tokenizer.model", "tokenizer_config.json",
    "special_tokens_map.json", "added_tokens.json", "vocab.json", "merges.txt",
    "modeling_varselect.py", "pipeline_varselect.py",
)  # fmt: skip
_SHARDS = f"model-{'[0-9]' * 5}-of-{'[0-9]' * 5}.safetensors"
# No pattern has a "*", which would match other people's files, in any folder of a repository.
MODEL_FILES = (*CONFIG_FILES, "model.safetensors", _SHARDS, "model.safetensors.index.json")
_SPLIT_FILES = ("train.parquet", "validation.parquet", "test.parquet")
DATASET_FILES = ("manifest.json", "README.md", *_SPLIT_FILES)
TIMEOUT_S = 120
_ADVICE = {
    401: 'the Hub refused the token, or there is no such repository. Run "hf auth login"',
    403: "the token has no access to this repository, or may only read it",
    404: "the Hub has no such repository",
    429: "the Hub is limiting requests. Try again later",
}


def is_repo_id(name: str) -> bool:
    return re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) is not None


def may_be_remote(name: PathLike) -> bool:
    """Whether to ask the Hub. A mistyped path, or ours under runs/, must not fetch a stranger's."""
    owner = str(name).split("/")[0]
    return is_repo_id(str(name)) and owner != "runs" and not Path(owner).exists()


def fetch(name: PathLike, kind: str, files: Sequence[str], revision: str | None = None) -> Path:
    """The folder `name`, or else the `files` of the Hub repository of that id."""
    if not may_be_remote(name):
        return Path(name)
    with _hub_errors(name):
        patterns = list(files)
        return Path(
            snapshot_download(str(name), repo_type=kind, revision=revision, allow_patterns=patterns)
        )


def prepare(repo_id: str, kind: str, public: bool) -> list[str]:
    """Create the repository if need be, and return the files that it holds."""
    if not is_repo_id(repo_id):
        raise InputError(f'{repo_id}: not a Hub id. Write it as "user/name".')
    api = HfApi()
    with _hub_errors(repo_id):
        api.create_repo(repo_id, repo_type=kind, private=not public, exist_ok=True)
        # With a repository that exists, creating it passes even a token that may only read.
        api.auth_check(repo_id, repo_type=kind, write=True)
        found: Any = api.repo_info(repo_id, repo_type=kind)
    if not public and not found.private:
        raise InputError(
            f"{repo_id}: this repository is public. To publish there, pass --public or set "
            "hub_private_repo: false."
        )
    return [sibling.rfilename for sibling in found.siblings or ()]


def push(folder: PathLike, repo_id: str, *, public: bool = False) -> str:
    """Upload a checkpoint with its model card, or a dataset, in one commit. Return its address."""
    folder = Path(folder)
    own: Sequence[str]
    files: dict[str, Path | bytes]
    if (folder / "manifest.json").is_file():
        kind, own, files = "dataset", DATASET_FILES, {}
        check_splits(folder, read_json(folder / "manifest.json").get("splits", {}))
    elif _holds_checkpoint(folder):
        check_finished(folder)
        check_files(folder)
        kind, own, files = "model", MODEL_FILES, {"README.md": model_card(folder, repo_id).encode()}
    else:
        raise InputError(f"{folder}: holds no finished checkpoint or dataset.")
    files |= {path.name: path for pattern in own for path in folder.glob(pattern)}
    # Weights or splits of an earlier push would otherwise be loaded along with the new ones.
    stale = [
        name
        for name in prepare(repo_id, kind, public)
        if name not in files and any(fnmatch(name, pattern) for pattern in own)
    ]
    changes: list[CommitOperationAdd | CommitOperationDelete] = [
        *(CommitOperationAdd(name, content) for name, content in files.items()),
        *map(CommitOperationDelete, stale),
    ]
    api = HfApi()
    with _hub_errors(repo_id, f" {folder} is unchanged, and the push can be repeated."):
        api.create_commit(repo_id, changes, commit_message=f"Upload the {kind}", repo_type=kind)
    return f"{api.endpoint}/{'datasets/' * (kind == 'dataset')}{repo_id}"


def _holds_checkpoint(folder: Path) -> bool:
    config = folder / "config.json"
    has_weights = any(folder.glob("model*.safetensors"))
    return has_weights and config.is_file() and "format_version" in read_json(config)


def _limit_waiting(request: Any) -> None:
    """The client's API calls have no time-out of their own."""
    given = request.extensions.get("timeout", {})
    request.extensions["timeout"] = {step: limit or TIMEOUT_S for step, limit in given.items()}


@contextmanager
def _hub_errors(name: object, advice_after: str = "") -> Iterator[None]:
    if _limit_waiting not in (hooks := get_session().event_hooks["request"]):
        hooks.append(_limit_waiting)
    try:
        yield
    except (httpx.HTTPError, OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{name}: {_reason(error)}.{advice_after}") from error


def _reason(error: BaseException) -> str:
    cause = error if isinstance(error, HfHubHTTPError) else error.__cause__ or error
    if full_disk(error):
        return "the disk is full. Make room, and try again"
    if isinstance(cause, RevisionNotFoundError):
        return "the repository has no such revision"
    if isinstance(cause, HfHubHTTPError):
        status, said = cause.response.status_code, _one_line(cause.server_message or "")
        if re.search("storage|quota", said, re.IGNORECASE):
            return f"the Hub has no room for it: {said}"
        advice = "Try again later" if status >= 500 else said
        return _ADVICE.get(status, f"the Hub answered with status {status}. {advice}")
    unreachable = httpx.TransportError | ConnectionError | LocalEntryNotFoundError
    if isinstance(error, unreachable) or isinstance(cause, unreachable):
        return f"the Hub cannot be reached ({type(cause).__name__})"
    return _one_line(cause)


def _one_line(text: object) -> str:
    return " ".join(str(text).split())[:200].rstrip(".")
