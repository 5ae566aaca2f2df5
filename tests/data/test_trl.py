import csv
import gzip
import json
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

import varselect
from varselect import InputError
from varselect.cnf.symmetry import shuffle
from varselect.data.dataset import Dataset
from varselect.data.trl import cells
from varselect.data.trl.dataset import open_dataset

PROMPT = "p cnf 9 3\n1 -3 0\n3 9 -4 0\n-9 4 0\n"
OTHER = "p cnf 3 2\n1 2 3 0\n-1 -2 0\n"
ROWS = [
    {"prompt": PROMPT, "completion": 9, "chosen": 3, "rejected": 1},
    {"prompt": OTHER, "completion": "2", "chosen": "1", "rejected": "3"},
    {"prompt": PROMPT, "completion": "4", "chosen": "9", "rejected": "3"},
]
EXPECTED = {PROMPT: ([9, 4], [[3, 1], [9, 3]]), OTHER: ([2], [[1, 3]])}


def jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def contents(path, columns=None):
    dataset = open_dataset(path, columns)
    states = dataset.states(*dataset.splits)
    return {
        varselect.to_dimacs(states.formula(at)): (
            states.labels(at),
            states.metadata["candidates"][at][states.pairs(at)].tolist(),
        )
        for at in states.metadata.index
    }


def chat(role, text):
    return [{"role": role, "content": text}]


def lab_rows(count):
    """The best variable is the one that occurs most. Nothing here knows more than TRL's columns."""
    for seed in range(count):
        formula = varselect.generate("power_law", 30, seed)
        variables, counts = np.unique(np.abs(formula.literals), return_counts=True)
        order = variables[np.argsort(-counts, kind="stable")].tolist()
        prompt = f"Pick a variable.\n{varselect.to_dimacs(formula)}Answer with 1 number."
        yield prompt, order, dict(zip(variables.tolist(), counts.tolist(), strict=True))


def test_every_kind_of_file_gives_the_same_states(tmp_path):
    texts = [{name: str(cell) for name, cell in row.items()} for row in ROWS]
    files = [jsonl(tmp_path / "a.jsonl", ROWS), *(tmp_path / n for n in ("b.json", "c.parquet"))]
    files[1].write_text(json.dumps(ROWS, indent=1))
    pq.write_table(pa.Table.from_pylist(texts), files[2])
    (packed := tmp_path / "d.jsonl.gz").write_bytes(gzip.compress(files[0].read_bytes()))
    for encoding, delimiter in (("utf-8-sig", ";"), ("utf-16", "\t"), ("ascii", ",")):
        files.append(tmp_path / f"{encoding}.csv")
        with files[-1].open("w", encoding=encoding, newline="") as file:
            header = [name.title() for name in ROWS[0]]
            csv.writer(file, delimiter=delimiter).writerows([header, *map(dict.values, ROWS), []])
    datasets.Dataset.from_list(texts).save_to_disk(tmp_path / "saved")
    for path in (*files, packed, tmp_path / "saved"):
        assert contents(path) == EXPECTED, path


def test_columns_are_renamed(tmp_path):
    names = {"prompt": "CNF", "completion": "label", "chosen": "good", "rejected": "bad"}
    path = jsonl(tmp_path / "a.jsonl", [{names[k]: v for k, v in row.items()} for row in ROWS])
    for columns in (
        names,
        json.dumps(names),
        "prompt=CNF, completion=label,chosen=good,rejected=bad",
    ):
        assert contents(path, columns) == EXPECTED
    with pytest.raises(InputError, match=r'a.jsonl:1: the row has no "prompt".*cnf, label'):
        open_dataset(path)
    with pytest.raises(InputError, match='Did you mean "prompt"'):
        open_dataset(path, {"promt": "CNF"})


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": chat("system", "Be brief.") + chat("user", PROMPT), "completion": "x9"},
        {"prompt": chat("user", [{"type": "text", "text": PROMPT}]), "completion": 9.0},
        {"prompt": str(chat("user", PROMPT)), "completion": chat("assistant", "Split on -9.")},
        {"messages": chat("user", PROMPT) + chat("assistant", "<think>3 or 4?</think> 9")},
        {
            "prompt": f"Given 1 formula:\n```\n{PROMPT}```\n1. Pick one.",
            "completion": "9.000e+00\n",
        },
        {"prompt": f"CNF: {PROMPT.replace('\n', ' ')}Which of the 9?", "completion": "9.0"},
        {"prompt": f"Go.\r\n{PROMPT.replace('0\n', '0\r\nc 7 0\r\n')}2 tries", "completion": 9},
        {"prompt": f"{PROMPT}Choose a variable.", "completion": "<answer>9</answer>"},
        {"prompt": PROMPT.partition("\n")[2], "completion": 9},
    ],
)
def test_chats_and_instructions_give_the_same_label(tmp_path, row):
    states = open_dataset(jsonl(tmp_path / "a.jsonl", [row])).states("train")
    assert (varselect.to_dimacs(states.formula(0)), states.labels(0)) == (PROMPT, [9])


def test_pair_of_whole_chats_needs_no_prompt(tmp_path):
    chosen, rejected = (chat("user", PROMPT) + chat("assistant", x) for x in "31")
    path = jsonl(tmp_path / "a.jsonl", [{"chosen": chosen, "rejected": rejected}])
    assert contents(path) == {PROMPT: ([], [[3, 1]])}


@given(
    st.lists(st.lists(st.integers(-99, 99).filter(bool), min_size=1), min_size=1),
    *[st.text("abc XY.:?\n129", max_size=30)] * 2,
)
def test_words_around_a_formula_never_change_it(clauses, before, after):
    prompt = f"{before}\n{varselect.to_dimacs(clauses)}{after}"
    assert cells.formula_of(prompt).clauses() == clauses


@pytest.mark.parametrize(
    "cell",
    [{"3": 0.5, "9": -1}, '{"3": 0.5, "9": -1}', "{3: 5e-1, 9: -1}", [(3, 0.5), (9, -1)],
     {"1": None, "x3": "0.5", "9": -1}],
)  # fmt: skip
def test_scores_are_read_as_each_format_stores_them(cell):
    assert cells.scores_of(cell) == {3: 0.5, 9: -1}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"completion": 7}, "completion: variable 7 is in no clause"),
        ({"completion": "3 or 9"}, "does not name exactly one variable"),
        ({"completion": 3.5}, "does not name exactly one variable"),
        ({"completion": "1,000"}, "does not name exactly one variable"),
        ({"completion": True}, "does not name exactly one variable"),
        ({"completion": [3]}, "neither text nor a list of chat messages"),
        ({"rejected": None}, 'has no "rejected"'),
        ({"rejected": 3}, "are both variable 3"),
        ({"prompt": "Look: " + PROMPT[:-8]}, "header says 3 clauses, but 2 were found"),
        ({"prompt": f"Look: {PROMPT}1 3 0\nPick."}, "header says 3 clauses, but 4 were found"),
        ({"prompt": OTHER + PROMPT}, "holds 2 formulas"),
        ({"prompt": "Look: 1 3 0\n9 1 0"}, 'no "p cnf" header'),
        ({"prompt": " "}, 'has no "prompt"'),
        ({"scores": {"3": float("nan")}}, "one finite number"),
        ({"scores": [0.5, 1]}, "does not map variables to numbers"),
    ],
)
def test_bad_row_is_named_with_its_cause(cli, tmp_path, change, cause):
    path = jsonl(tmp_path / "a.jsonl", [ROWS[1], ROWS[0] | change])
    code, _, error = cli("report", "--data", path, "--out", tmp_path / "out")
    assert (code, error.count("\n")) == (1, 1) and "a.jsonl:2: " in error and cause in error


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.jsonl", '\n{"prompt": "1 2 0", "compl', "a.jsonl:2: not JSON"),
        ("a.jsonl", "", "has no rows"),
        ("a.csv", 'prompt,completion\n"1 2 0\n-1 3 0",1\n1 2 0,5\n', "a.csv:4: completion: "),
        ("a.parquet", "PAR1", "damaged, or not Parquet"),
        ("a.cnf", PROMPT, "varselect label"),
    ],
)
def test_bad_file_is_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        open_dataset(tmp_path / name)


def test_row_whose_variable_propagation_assigns_is_left_out_with_a_warning(tmp_path, caplog):
    unit = {"prompt": "p cnf 3 2\n1 0\n2 3 0\n", "completion": 1}
    assert contents(jsonl(tmp_path / "a.jsonl", [*ROWS, unit])) == EXPECTED
    assert "a.jsonl:4: unit propagation" in caplog.text


def test_validation_split_keeps_copies_and_states_of_one_formula_together(tmp_path):
    rows = []
    for seed in range(20):
        formula = varselect.generate("random_ksat", 12, seed)
        copy, _ = shuffle(formula, np.random.default_rng(seed))
        rows += [{"prompt": varselect.to_dimacs(f), "completion": 1} for f in (formula, copy)]
    named = [row | {"formula_id": number // 4} for number, row in enumerate(rows)]
    for name, each, expected in (("a", rows, (4, 2)), ("b", named, (4, 1))):
        splits = open_dataset(jsonl(tmp_path / f"{name}.jsonl", each)).manifest["splits"]
        assert (splits["validation"]["states"], splits["validation"]["formulas"]) == expected


def test_names_of_a_folders_files_give_the_splits(tmp_path):
    for name in ("data/train-0.jsonl", "more.jsonl", "dev/0.jsonl", "my_test.jsonl", ".old.jsonl"):
        jsonl(tmp_path / "[a]" / name, [ROWS[name.startswith(("m", "."))]])
    splits = open_dataset(tmp_path / "[a]").manifest["splits"]
    assert {name: split["states"] for name, split in splits.items()} == {
        "train": 2, "validation": 1, "test": 1,
    }  # fmt: skip


def test_changed_file_is_read_again(tmp_path):
    before = open_dataset(jsonl(tmp_path / "a.jsonl", ROWS)).digests
    assert open_dataset(jsonl(tmp_path / "b.jsonl", ROWS)).digests == before
    assert open_dataset(jsonl(tmp_path / "a.jsonl", ROWS[:2])).digests != before
    assert contents(tmp_path / "a.jsonl")[PROMPT] == ([9], [[3, 1]])


def test_labels_and_pairs_train_through_the_full_size_recipes_and_get_a_report(
    cli, backbone, tmp_path
):
    lab = [*lab_rows(12)]
    labels = jsonl(
        tmp_path / "labels.jsonl", [{"prompt": p, "completion": o[0]} for p, o, _ in lab]
    )
    pairs = [{"prompt": p, "chosen": o[0], "rejected": x} for p, o, _ in lab for x in o[-3:]]
    pq.write_table(pa.Table.from_pylist(pairs[::2] + pairs[1::2]), tmp_path / "pairs.parquet")
    stages = {"sft": (labels, backbone), "dpo": (tmp_path / "pairs.parquet", tmp_path / "sft")}
    for stage, (dataset, start) in stages.items():
        command = [Path(sys.executable).with_name("accelerate"), "launch"]
        command += [ROOT / f"recipes/{stage}.yaml", "--dataset", dataset, "--max_steps", "1"]
        command += ["--model_name_or_path", start, "--output_dir", tmp_path / stage]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "33 pairs, from 11 of 11 states" in done.stderr and "pair accuracy" in done.stdout

    code, out, _ = cli("report", tmp_path / "dpo", "--data", dataset, "--out", tmp_path / "report")
    content = json.loads((tmp_path / "report/report.json").read_text())
    summary, row = content["training"][str(tmp_path / "dpo")], content["selectors"]["occurrences"]
    assert code == 0 and "pair accuracy" in out and row["pair_accuracy"] == 1
    kept = {at["step"]: at for at in summary["validation"]}[summary["kept_step"]]
    assert content["selectors"][str(tmp_path / "dpo")]["pair_accuracy"] == kept["pair_accuracy"]


@pytest.mark.parametrize("stage", ["dpo", "grpo"])
def test_own_scores_train_and_are_reported_in_their_own_units(sft, tmp_path, stage):
    lab = [(prompt, {v: counts[v] for v in order[1::4]}) for prompt, order, counts in lab_rows(30)]
    path = jsonl(tmp_path / "a.jsonl", [{"cnf": prompt, "scores": some} for prompt, some in lab])
    keys = {"dataset": path, "dataset_columns": {"prompt": "cnf"}, "model_name_or_path": sft}
    recipe, out = ROOT / f"recipes/small/{stage}.yaml", tmp_path / "run"
    summary = varselect.train(recipe, **keys, output_dir=out, max_steps=4)
    assert all(at["reward"] >= 1 for at in summary["validation"])
    with pytest.raises(InputError, match="reward needs counts of conflicts"):
        varselect.check_recipe(recipe, **keys, reward="total_work")

    options = {"dataset_columns": "prompt=cnf", "split": "all"}
    rows = varselect.make_report(out, path, tmp_path / "report", **options)["selectors"]
    best, mean = (np.mean([f([*some.values()]) for _, some in lab]) for f in (max, np.mean))
    assert rows["oracle"]["reward"] == pytest.approx(best)
    assert rows["oracle"]["reward_gap"] == pytest.approx(best - mean)
    assert rows["occurrences"]["regret"] < rows["random"]["regret"] / 4


def test_stage_names_the_column_that_it_lacks(tmp_path):
    path = jsonl(tmp_path / "a.jsonl", [{"prompt": p, "completion": 1} for p in (PROMPT, OTHER)])
    for stage, column in (("dpo", "chosen"), ("grpo", "scores")):
        with pytest.raises(InputError, match=f'has no columns? "{column}"'):
            varselect.check_recipe(ROOT / f"recipes/small/{stage}.yaml", dataset=path)


def test_exported_states_give_the_same_report_with_their_scores_or_measured_again(data, tmp_path):
    varselect.export_dataset(data, tmp_path / "out", file_format="jsonl")
    rows = [*map(json.loads, (tmp_path / "out/test.jsonl").read_text().splitlines())]
    bare = jsonl(tmp_path / "test.jsonl", [row | {"scores": None} for row in rows])
    ours, measured, scored = (
        varselect.make_report([], path, tmp_path / str(n))
        for n, path in enumerate((data, bare, tmp_path / "out"))
    )
    for name in ("lookahead", "random", "oracle"):
        for figure in ("reward", "reward_gap", "top1"):
            expected = pytest.approx(ours["selectors"][name][figure])
            assert measured["selectors"][name][figure] == expected
    best = np.mean([max(json.loads(row["scores"]).values()) for row in rows])
    assert scored["selectors"]["oracle"]["reward"] == pytest.approx(best)


def test_exported_pairs_are_those_of_the_margin_and_open_in_datasets(cli, data, tmp_path):
    assert cli("export-data", data, "--out", tmp_path / "out", "--pairs", "--margin", 0.5)[0] == 0
    rows = Dataset.open(data).states("train").metadata.query("status == 'UNSAT'")
    expected = sum(a - b >= 0.5 for scores in rows.scores for a in scores for b in scores)
    found = datasets.load_dataset(str(tmp_path / "out"), split="train")
    assert len(found) == expected > 0 and {"prompt", "chosen", "rejected"} < {*found.column_names}
    code, _, error = cli("export-data", data, "--out", tmp_path / "out")
    assert code == 1 and "already exists" in error
