"""Read a formula, a variable or scores from a cell, as people and chat templates write them."""

import ast
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from varselect.cnf.dimacs import parse_dimacs
from varselect.cnf.formula import Formula
from varselect.errors import InputError, quoted

_HEADER = re.compile(r"\bp\s+cnf\s+\d+\s+(\d{1,19})\b", re.IGNORECASE)
# Whole numbers and comment lines, up to the first word of an instruction.
_CLAUSES = re.compile(
    r"(?:[^\S\n]*+(?:\n[^\S\n]*+[cC]\b.*|\n|[-+\u2212\u2013]?\d++(?!\w|[.,]\d)|(?<=0 )c\b.*))*+"
)
_UP_TO_LAST_ZERO = re.compile(r".*\s0(?!\S)", re.DOTALL)
_NUMBER = re.compile(r"\d+(?:[.,]\d+|[eE][-+]?\d+)*")
_PLAIN_NUMBER = re.compile(r"\d{1,10}([.,]0{1,2}|([.,]\d+)?[eE]\+?0?\d)?")


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def text_of(cell: Any, is_answer: bool) -> str:
    """The cell, or of a chat the last answer, or all that was said before an answer."""
    cell = _decoded(cell)
    if isinstance(cell, Mapping):
        cell = [cell]
    if not isinstance(cell, list):
        return str(cell)
    if not cell or not all(isinstance(message, Mapping) for message in cell):
        raise InputError(f"{quoted(cell)} is neither text nor a list of chat messages.")
    asked = [message for message in cell if message.get("role") != "assistant"]
    return "\n".join(map(_content, cell[-1:] if is_answer else asked))


def formula_of(prompt: str) -> Formula:
    """The header tells a formula from the words around it, and its count confirms the end."""
    if len(headers := [*_HEADER.finditer(prompt)]) > 1:
        raise InputError(f"holds {len(headers)} formulas. Give one a row.")
    with suppress(InputError):
        return parse_dimacs(prompt)
    if not headers:
        cause = 'is not DIMACS alone, and has no "p cnf" header to show where the formula starts'
        raise InputError(f"{cause}: {quoted(prompt[:60])}.")
    header, body = headers[0][0], _CLAUSES.match(prompt, headers[0].end())
    assert body
    # Numbers after the last clause belong to the instruction, as in "1. Pick a variable".
    if closed := _UP_TO_LAST_ZERO.match(body[0]):
        with suppress(InputError):
            return parse_dimacs(f"{header}\n{closed[0]}")
    try:
        return parse_dimacs(f"{header}\n{body[0]}")
    except InputError as error:
        cause = re.sub(r"^<text>:\d+: |, or read it as it is[^.]*", "", str(error))
        raise InputError(cause) from error


def variable_of(cell: Any) -> int:
    """The one number in the answer, whatever its sign. Any reasoning before it is passed over."""
    text = text_of(cell, is_answer=True).rpartition("</think>")[2]
    numbers = {*map(_whole_number, _NUMBER.findall(text))}
    if len(numbers) != 1 or not (variable := numbers.pop()):
        raise InputError(f"{quoted(text.strip())} does not name exactly one variable.")
    return variable


def scores_of(cell: Any) -> dict[int, float]:
    """Parquet gives a map as pairs, and a struct with nulls for other rows' variables."""
    try:
        given = [*dict(_decoded(cell)).items()]
        scores = [(key, float(score)) for key, score in given if score is not None]
    except (TypeError, ValueError) as error:
        raise InputError(f"{quoted(cell)} does not map variables to numbers.") from error
    by_variable = {variable_of(key): score for key, score in scores}
    if len(by_variable) < len(scores) or not all(map(math.isfinite, by_variable.values())):
        raise InputError(f"{quoted(cell)} must give each variable one finite number.")
    return by_variable


def _whole_number(text: str) -> int:
    """0 for any other, and for "1,000" or "1.000", which may be one or a thousand."""
    value = float(text.replace(",", ".")) if _PLAIN_NUMBER.fullmatch(text) else 0.0
    return int(value) if value.is_integer() else 0


def _content(message: Mapping[str, Any]) -> str:
    if isinstance(content := message.get("content"), list):
        return "\n".join(str(p.get("text") or "" if isinstance(p, dict) else p) for p in content)
    return str(content)


def _decoded(cell: Any) -> Any:
    """CSV holds a list or a mapping as JSON, or as Python prints it."""
    if isinstance(cell, str) and re.match(r"\s*(\{|\[\s*[\[({])", cell):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(cell.strip())
    return cell
