"""Find a dataset's files, and read their rows one at a time.

`datasets` would refuse a column that mixes numbers with text, and could not name a bad row's line.
"""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from datasets.data_files import FILES_TO_IGNORE, SPLIT_KEYWORDS

from varselect.cnf.dimacs import MAX_BYTES
from varselect.data.format import SPLITS
from varselect.errors import InputError
from varselect.runtime.files import open_text

_KINDS = ("jsonl", "ndjson", "json", "csv", "tsv", "parquet", "arrow")
_NAME = re.compile(rf".*\.({'|'.join(_KINDS)})(\.(gz|bz2|xz|lzma|zst))?", re.IGNORECASE | re.DOTALL)
HUB_PATTERNS = [f"*.{kind}*" for kind in _KINDS]
_NOT_ROWS = {*FILES_TO_IGNORE, "state.json"}  # The last is from `save_to_disk`.
_BATCH_ROWS, _HEADER_LINES = 64, 20
MAX_CELL_CHARACTERS = 1 << 28

# Each row comes with its place, for messages.
type Rows = Iterator[tuple[str, dict[str, Any]]]


def files_by_split(path: Path) -> dict[str, list[Path]]:
    """As in `datasets`, a word of a file's path gives its split, which is otherwise "train"."""
    files = [path] if path.is_file() else _files_below(path)
    found = defaultdict(list)
    for file in files:
        parts = file.relative_to(path).parts or (file.name,)
        is_hidden = file != path and any(part.startswith((".", "__")) for part in parts)
        if _NAME.fullmatch(file.name) and file.name not in _NOT_ROWS and not is_hidden:
            words = set(re.split(r"[^a-z]+", "/".join(parts).lower()))
            named = [split for split in SPLITS if words.intersection(SPLIT_KEYWORDS[split])]
            if len(named) > 1:
                raise InputError(f"{file}: is this {' or '.join(named)}? Name one split alone.")
            found[named[0] if named else "train"].append(file)
    return {split: found[split] for split in SPLITS if split in found}


def _files_below(folder: Path) -> list[Path]:
    walk = folder.walk(follow_symlinks=True)
    return sorted(parent / name for parent, _, names in walk for name in names)


def read_rows(file: Path, prompt_columns: Iterable[str]) -> Rows:
    """Columns are in lower case. A table's header is the line with one of `prompt_columns`."""
    match = _NAME.fullmatch(file.name)
    assert match
    if (kind := match[1].lower()) in ("parquet", "arrow"):
        rows = _arrow_rows(file, kind)
    else:
        rows = _json_rows(file) if "json" in kind else _csv_rows(file, set(prompt_columns))
    for place, row in rows:
        if not isinstance(row, dict):
            raise InputError(f"{place}: the row is not a JSON object.")
        yield place, {name.strip().lower(): value for name, value in row.items()}


def _arrow_rows(file: Path, kind: str) -> Rows:
    try:
        with pa.OSFile(str(file)) as source:
            if kind == "arrow":
                batches = pa.ipc.open_stream(source)
            else:
                # Without these, a whole row group is read at once.
                table = pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
                batches = table.iter_batches(_BATCH_ROWS, use_threads=False)
            for number, row in enumerate(chain.from_iterable(b.to_pylist() for b in batches), 1):
                yield f"{file}: row {number}", row
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file}: damaged, or not {kind.title()}: {error}") from error


def _json_rows(file: Path) -> Rows:
    def parse(text: str, line: int) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            cause = f"not JSON ({error.msg}). Give one object a line, or one list"
            line += text.rstrip().count("\n", 0, error.pos)
            raise InputError(f"{file}:{line}: {cause}.") from error
        except (RecursionError, ValueError) as error:
            raise InputError(f"{file}:{line}: too deeply nested, or too long a number.") from error

    with open_text(file, MAX_BYTES) as text:
        lines = ((number, line) for number, line in enumerate(text, 1) if line.strip("\x1a \t\n"))
        for number, line in lines:
            if line.lstrip().startswith("["):
                for count, row in enumerate(parse(line + text.read(), number), 1):
                    yield f"{file}: row {count}", row
            else:
                yield f"{file}:{number}", parse(line.lstrip("\ufeff"), number)


def _csv_rows(file: Path, prompt_columns: set[str]) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with open_text(file, MAX_BYTES) as text:
        start, delimiter, columns = _find_header(file, text, prompt_columns)
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        first_line = start + 1
        try:
            for cells in reader:
                place, first_line = f"{file}:{first_line}", start + reader.line_num + 1
                if any(map(str.strip, cells[len(columns) :])):
                    raise InputError(f"{place}: the row has more cells than the header.")
                if any(cell.strip("\x1a \t") for cell in cells):
                    yield place, dict(zip(columns, cells, strict=False))
        except csv.Error as error:
            raise InputError(f"{file}:{first_line}: not CSV: {error}.") from error


def _find_header(file: Path, text: Iterable[str], wanted: set[str]) -> tuple[int, str, list[str]]:
    for number, line in zip(range(1, _HEADER_LINES + 1), text, strict=False):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            columns = [cell.strip().lower() for cell in cells]
            if len(named := [*filter(None, columns)]) > 1 and wanted.intersection(named):
                if len({*named}) < len(named):
                    raise InputError(f"{file}:{number}: the header names a column twice.")
                return number, delimiter, columns
    raise InputError(f'{file}:1: found no header with the column "prompt". Set dataset_columns.')
