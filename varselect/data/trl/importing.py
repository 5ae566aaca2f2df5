"""Turn rows in TRL's columns into states, each with all the labels and pairs of its prompt.

Formulas go to the disk as they are read, and only a few numbers for each row stay in memory.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import batched, chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from varselect.cnf.canonical import canonical_id
from varselect.cnf.formula import Formula
from varselect.cnf.propagation import simplify
from varselect.cnf.solver import Status
from varselect.data.format import MANIFEST_FILE, SCHEMA, SPLITS, assign_splits
from varselect.data.options import LabelOptions
from varselect.data.trl import cells
from varselect.data.trl.files import read_rows
from varselect.errors import InputError, quoted, unknown_name
from varselect.runtime.files import write_json

COLUMNS = (
    "prompt",
    "messages",
    "completion",
    "chosen",
    "rejected",
    "scores",
    "formula_id",
    "family",
)
_INTEGERS = pa.list_(pa.int32())
FORMULA_COLUMNS = ["literals", "clause_lengths"]
_FORMULA = pa.schema(dict.fromkeys(FORMULA_COLUMNS, _INTEGERS))
# Ours, and what users give in place of measurements. `pairs` holds places in `candidates`.
IMPORTED = pa.unify_schemas([SCHEMA, pa.schema({"labels": _INTEGERS, "pairs": _INTEGERS})])
_BATCH_STATES = 32


@dataclass(slots=True)
class _State:
    place: str
    split: str
    family: str
    formula_id: str
    labels: list[int] = field(default_factory=list)
    pairs: list[int] = field(default_factory=list)  # Chosen, rejected, chosen, and so on.
    scores: dict[int, float] = field(default_factory=dict)

    def row(self) -> dict[str, Any]:
        """The scored variables come first among the candidates."""
        places = {v: at for at, v in enumerate(dict.fromkeys([*self.scores, *self.pairs]))}
        favourites = Counter(self.labels or self.pairs[::2]) or self.scores
        return {
            "source": Path(self.place).name,
            "family": self.family,
            "formula_id": self.formula_id,
            "depth": 0,
            "status": Status.UNKNOWN,
            "conflicts": 0,
            "expert_variable": max(favourites, key=lambda variable: favourites[variable]),
            "candidates": [*places],
            "num_drawn": len(self.scores),
            "scores": [self.scores.get(variable, np.nan) for variable in places],
            "out_of_budget": [False] * len(places),
            "labels": self.labels,
            "pairs": [places[variable] for variable in self.pairs],
        }


def read_columns(given: Mapping[str, str] | str | None) -> Mapping[str, str]:
    """A mapping, its JSON, or text such as "prompt=cnf,completion=label"."""
    if not isinstance(given, str):
        return given or {}
    try:
        is_json = given.lstrip().startswith("{")
        return (
            json.loads(given) if is_json else dict(p.strip().split("=") for p in given.split(","))
        )
    except ValueError as error:
        example = "prompt=cnf,completion=label"
        raise InputError(f"dataset_columns is {quoted(given)}. Write it as {example}.") from error


def column_names(renamed: Mapping[str, str]) -> dict[str, str]:
    """Each of our names with the file's."""
    if unknown := renamed.keys() - set(COLUMNS):
        raise InputError(f"dataset_columns: {unknown_name('column', min(unknown), COLUMNS)}")
    return {name: str(renamed.get(name, name)).strip().lower() for name in COLUMNS}


def import_rows(files: Mapping[str, Sequence[Path]], names: Mapping[str, str], out: Path) -> None:
    """Write an Arrow file for each split, and a manifest."""
    scratch = out / "formulas.arrow"
    with pa.OSFile(str(scratch), "wb") as sink, pa.ipc.new_file(sink, _FORMULA) as formulas:
        reader = _Reader(names, formulas)
        for split, members in files.items():
            for file in members:
                for place, row in read_rows(file, [names["prompt"], names["messages"]]):
                    reader.add(place, split, row)
    used = {at: s for at, s in enumerate(reader.states) if s.labels or s.pairs or s.scores}
    if not used:
        raise InputError(reader.first_skipped or f"{next(chain(*files.values()))}: has no rows.")
    unscored = [state.place for state in used.values() if not state.scores]
    if 0 < len(unscored) < len(used):
        raise InputError(f"{unscored[0]}: this prompt has no scores, though others have.")
    if "validation" not in files:
        _hold_out([state for state in used.values() if state.split == "train"])
    splits = {}
    with pa.OSFile(str(scratch)) as source:
        for split in SPLITS:
            if states := {at: state for at, state in used.items() if state.split == split}:
                splits[split] = _write(out / f"{split}.arrow", states, pa.ipc.open_file(source))
    scratch.unlink()
    skipped = {"skipped_rows": reader.num_skipped, "first_skipped": reader.first_skipped}
    write_json(out / MANIFEST_FILE, {"splits": splits, **skipped})


class _Reader:
    def __init__(self, names: Mapping[str, str], formulas: pa.ipc.RecordBatchFileWriter) -> None:
        self.states: list[_State] = []
        self.num_skipped, self.first_skipped = 0, ""
        self._names, self._formulas = names, formulas
        self._by_formula: dict[tuple[str, bytes], _State] = {}
        self._last: tuple[str, Formula, Formula, bytes] | None = None

    def add(self, place: str, split: str, row: Mapping[str, Any]) -> None:
        given = {ours: row.get(theirs) for ours, theirs in self._names.items()}
        given = {name: cell for name, cell in given.items() if not cells.is_missing(cell)}
        self._check_columns(place, given, row)
        source = next(name for name in ("prompt", "messages", "chosen") if name in given)
        with self._blaming(place, source):
            formula, state, key = self._parse(cells.text_of(given[source], is_answer=False))
        if source == "messages" and given.keys().isdisjoint({"completion", "chosen", "scores"}):
            given["completion"] = given["messages"]
        picks, scores = {}, {}
        for name in [name for name in ("completion", "chosen", "rejected") if name in given]:
            with self._blaming(place, name):
                picks[name] = cells.variable_of(given[name])
                _check_present([picks[name]], formula)
        if "scores" in given:
            with self._blaming(place, "scores"):
                _check_present([*(scores := cells.scores_of(given["scores"]))], formula)
        if "chosen" in picks and picks["chosen"] == picks["rejected"]:
            raise InputError(f"{place}: chosen and rejected are both variable {picks['chosen']}.")

        free = set(state.variables.tolist())
        scores = {variable: score for variable, score in scores.items() if variable in free}
        if not free.issuperset(picks.values()) or not (picks or scores):
            self.num_skipped += 1
            self.first_skipped = self.first_skipped or (
                f"{place}: unit propagation leaves no split on the row's variable."
            )
            return
        if (split, key) not in self._by_formula:
            self._by_formula[split, key] = self._new_state(place, split, state, given)
        found = self._by_formula[split, key]
        found.labels += [picks["completion"]] if "completion" in picks else []
        found.pairs += [picks["chosen"], picks["rejected"]] if "chosen" in picks else []
        for variable, score in scores.items():
            if not np.isclose(found.scores.setdefault(variable, score), score):
                cause = f"variable {variable} has another score in an earlier row of this prompt"
                raise InputError(f"{place}: {cause}.")

    def _check_columns(self, place: str, given: Mapping[str, Any], row: Mapping[str, Any]) -> None:
        is_chat = "messages" in given or not isinstance(given.get("chosen", ""), str | int | float)
        missing = []
        if "prompt" not in given and not is_chat:
            missing = ["prompt"]
        elif len(halves := {"chosen", "rejected"} - given.keys()) == 1:
            missing = [*halves]
        elif given.keys().isdisjoint({"completion", "chosen", "scores", "messages"}):
            missing = ["completion", "chosen", "scores"]
        if missing:
            wanted = [self._names[name] for name in missing]
            hint = f" Its columns are {quoted(', '.join(row))}; dataset_columns renames them."
            hint *= row.keys().isdisjoint(wanted)
            raise InputError(f"{place}: the row has no {' or '.join(map(quoted, wanted))}.{hint}")

    @contextmanager
    def _blaming(self, place: str, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{place}: {self._names[name]}: {error}") from error

    def _parse(self, prompt: str) -> tuple[Formula, Formula, bytes]:
        """The formula, its state and a key. The rows of one prompt mostly follow each other."""
        if not self._last or self._last[0] != prompt:
            state = simplify(formula := cells.formula_of(prompt))
            key = hashlib.sha256(state.literals.tobytes() + state.offsets.tobytes()).digest()
            self._last = prompt, formula, state, key
        return self._last[1:]

    def _new_state(
        self, place: str, split: str, state: Formula, given: Mapping[str, Any]
    ) -> _State:
        self._formulas.write_batch(pa.record_batch([[state.literals], [state.lengths]], _FORMULA))
        formula_id = str(given["formula_id"]) if "formula_id" in given else canonical_id(state)
        self.states.append(_State(place, split, str(given.get("family", "all")), formula_id))
        return self.states[-1]


def _check_present(variables: Sequence[int], formula: Formula) -> None:
    if absent := set(variables).difference(formula.variables.tolist()):
        raise InputError(f"variable {min(absent)} is in no clause of the prompt.")


def _hold_out(states: Sequence[_State]) -> None:
    formulas = {(state.family, state.formula_id) for state in states}
    split_of = assign_splits(formulas, LabelOptions(test_share=0)) if states else {}
    for state in states:
        state.split = split_of[state.formula_id]


def _write(path: Path, states: Mapping[int, _State], formulas: Any) -> dict[str, Any]:
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_stream(sink, IMPORTED) as out:
        for batch in batched(states, _BATCH_STATES):
            table = pa.Table.from_pylist([states[at].row() for at in batch], IMPORTED)
            stored = pa.Table.from_batches(map(formulas.get_batch, batch)).combine_chunks()
            for name in FORMULA_COLUMNS:
                table = table.set_column(IMPORTED.get_field_index(name), name, stored[name])
            out.write_table(table)
    members = states.values()
    return {
        "states": len(states),
        "formulas": len({state.formula_id for state in members}),
        "states_by_family": Counter(state.family for state in members),
        "holds": [n for n in ("labels", "pairs", "scores") if any(getattr(s, n) for s in members)],
    }
