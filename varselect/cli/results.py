"""Print one result for each file, in order: as text, as a SAT solver does, or as JSON."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import varselect
from varselect.errors import InputError, printable

log = logging.getLogger(__name__)

Result = Mapping[str, Any]

VERDICTS = {"SAT": ("SATISFIABLE", 10), "UNSAT": ("UNSATISFIABLE", 20), "UNKNOWN": ("UNKNOWN", 0)}
_VALUES_PER_LINE = 10
_UNITS = [(86_400, "days"), (3600, "hours"), (60, "minutes")]


def answer_lines(status: str, assignment: list[int] | None) -> Iterator[str]:
    yield f"s {VERDICTS[status][0]}"
    values = [] if assignment is None else [*assignment, 0]
    for start in range(0, len(values), _VALUES_PER_LINE):
        yield " ".join(["v", *map(str, values[start : start + _VALUES_PER_LINE])])


def estimate_lines(found: Any) -> Iterator[str]:
    low, high = found.interval
    about = "At least about" if found.is_lower_bound else "About"
    interval = f" (the samples suggest {_duration(low)} to {_duration(high)})" if high else ""
    yield f"{about} {_duration(found.core_seconds)} of one core{interval}."
    yield f"{about} {_duration(found.wall_seconds)} with --workers {found.workers}."
    spent = _duration(found.spent_core_seconds)
    yield f"This is from {found.samples:,} of {found.cubes:,} cubes, and took {spent} of one core."
    if found.is_lower_bound:
        yield "It is a lower bound, since samples ran out of time. Raise --budget or --cubes."
    if found.status == "SAT":
        yield "A sample is satisfiable, so `solve` should end much sooner."
    elif found.status == "UNSAT":
        yield "Every cube was refuted, so the formula is unsatisfiable."


def _duration(seconds: float) -> str:
    size, unit = next((pair for pair in _UNITS if seconds >= 3 * pair[0]), (1, "s"))
    return f"{seconds / size:,.{1 if seconds < 10 * size else 0}f} {unit}"


def solve_files(solve: Callable[..., Any], note: Callable[[Result], str], **how: Any) -> int:
    """`for_each_file` for solvers. On one file the exit code is the verdict's."""
    statuses: list[str] = []

    def compute(formulas: list[Any]) -> list[Result]:
        answers = solve(formulas)
        statuses.extend(answer.status for answer in answers)
        return [answer._asdict() for answer in answers]

    def describe(result: Result) -> str:
        return "\n".join([note(result), *answer_lines(result["status"], result["assignment"])])

    failed = for_each_file(compute, describe, prefix="c ", **how)
    return failed or (VERDICTS[statuses[0]][1] if len(how["files"]) == 1 else 0)


def for_each_file(
    compute: Callable[[list[Any]], Sequence[Result]],
    describe: Callable[[Result], str],
    files: Sequence[str],
    as_json: bool,
    ignore_header: bool,
    prefix: str = "",
    check: Callable[[Any], object] = bool,
    together: int = 1,
) -> int:
    """Compute up to `together` files at a time. One that is refused does not stop the rest."""
    exit_code = 0
    for first in range(0, len(files), together):
        batch = files[first : first + together]
        read = [_read(file, ignore_header, check) for file in batch]
        formulas = [formula for formula in read if not isinstance(formula, str)]
        results = iter(compute(formulas) if formulas else ())
        for file, found in zip(batch, read, strict=True):
            if isinstance(found, str):
                exit_code = 1
                log.error("%s", found)
                if as_json and len(files) > 1:  # Keeps the lines in step with the files.
                    print(json.dumps({"file": file, "error": found}), flush=True)
                continue
            result = next(results)
            text = f"{prefix}{printable(file)}: {describe(result)}"
            print(json.dumps({"file": file, **result}) if as_json else text, flush=True)
    return exit_code


def _read(file: str, ignore_header: bool, check: Callable[[Any], object]) -> Any:
    """The formula, or why it is refused."""
    place = ""
    try:
        formula = varselect.read_dimacs(file, ignore_header=ignore_header)
        place = f"{file}: "
        check(formula)
    except InputError as error:
        return f"{printable(place)}{error}"
    return formula
