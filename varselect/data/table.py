"""A user's own expert labels: a CSV table with the columns file, variable and, if wanted, cube."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path, PurePath, PureWindowsPath
from typing import NamedTuple

from varselect.cnf.variable_set import MAX_VARIABLE
from varselect.errors import InputError, quoted
from varselect.runtime.files import open_text

MAX_BYTES = 256 << 20
_WHOLE_NUMBER = re.compile(r"'?([-+]?\d{1,10})(\.0{1,2})?")


class Label(NamedTuple):
    place: str
    cube: tuple[int, ...]
    variable: int


def read_labels(table: Path, files: Sequence[Path]) -> dict[Path, list[Label]]:
    """Match each row to the one file whose path ends with the row's `file`."""
    by_name = defaultdict(list)
    for file in files:
        by_name[file.name].append(file)
    labels: dict[Path, list[Label]] = defaultdict(list)
    for place, row in _rows(table):
        given = PurePath(PureWindowsPath(row["file"]).as_posix())
        end = given.parts
        matches = [f for f in by_name[given.name] if f.absolute().parts[-len(end) :] == end]
        if len(matches) != 1:
            raise InputError(
                f"{place}: {quoted(row['file'])} names {len(matches)} of the files to label. "
                "Give enough of its path to name exactly one."
            )
        cube = [_integer(place, "cube", word) for word in re.findall(r"[^\s,\[\]]+", row["cube"])]
        if 0 in cube[:-1]:
            raise InputError(f"{place}: the cube has a 0 before its end. Give one cube a row.")
        variable = abs(_integer(place, "variable", row["variable"]))
        labels[matches[0]].append(Label(place, tuple(x for x in cube if x), variable))
    if not labels:
        raise InputError(f"{table}: the table has no rows.")
    return dict(labels)


def _rows(table: Path) -> Iterator[tuple[str, dict[str, str]]]:
    with open_text(table, MAX_BYTES) as text:
        lines = list(text)
    start, delimiter, columns = _find_header(table, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            place, values = f"{table}:{start + reader.line_num}", [cell.strip() for cell in cells]
            if any(values[len(columns) :]):
                raise InputError(f"{place}: the row has more cells than the header.")
            if any(values) and not values[0].startswith("#"):
                row = dict(zip(columns, values, strict=False))
                yield place, {name: row.get(name, "") for name in ("file", "variable", "cube")}
    except csv.Error as error:
        raise InputError(f"{table}:{start + reader.line_num}: not CSV: {error}.") from error


def _find_header(table: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:20], start=1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            columns = [cell.strip().lower() for cell in cells]
            if {"file", "variable"} <= set(columns):
                if any(columns.count(name) > 1 for name in ("file", "variable", "cube")):
                    raise InputError(f"{table}:{number}: the header names a column twice.")
                if "cube" not in columns and (near := get_close_matches("cube", columns, 1, 0.75)):
                    raise InputError(
                        f'{table}:{number}: is the column {quoted(near[0])} meant as "cube"?'
                    )
                return number, delimiter, columns
    raise InputError(f'{table}:1: found no header with the columns "file" and "variable".')


def _integer(place: str, column: str, text: str) -> int:
    number = _WHOLE_NUMBER.fullmatch(text.replace("\u2212", "-"))
    if not number or abs(int(number[1])) > MAX_VARIABLE:
        raise InputError(
            f"{place}: {column} {quoted(text)} is not a plain whole number below 2^31."
        )
    return int(number[1])
