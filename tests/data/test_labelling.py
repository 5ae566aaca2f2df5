import json
import math
import os
import shutil
import subprocess
import sys
import time
from itertools import product

import datasets
import numpy as np
import pandas as pd
import psutil
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from oracles import propagate
from pysat.solvers import Cadical195

import varselect
from varselect import Formula, InputError, LabelOptions
from varselect.cnf.solver import solve
from varselect.cnf.symmetry import shuffle
from varselect.data.dataset import Dataset
from varselect.data.format import assign_splits
from varselect.data.scores import WorkCounter, cube_score, measure_split
from varselect.data.sources import Definition, file_sources
from varselect.data.states import find_states
from varselect.data.table import read_labels
from varselect.heuristics.selectors import HEURISTICS
from varselect.runtime.catalogue import SHIPPED
from varselect.runtime.checksums import is_intact
from varselect.runtime.runs import claim_folder
from varselect.runtime.workers import open_pool
from varselect.selector.loading import load_once
from varselect.selector.protocol import pick


def rows_of(folder):
    return pd.concat(map(pd.read_parquet, sorted(folder.glob("*.parquet"))), ignore_index=True)


def test_datasets_opens_it_and_no_formula_is_in_two_splits(data):
    splits = datasets.load_dataset(str(data))
    ids = [set(splits[name]["formula_id"]) for name in ("train", "validation", "test")]
    assert all(ids) and sum(map(len, ids)) == len(set.union(*ids)) == 24
    assert len(set(splits["train"]["depth"])) > 2
    assert str(data.parent) not in (data / "manifest.json").read_text() + str(
        splits["train"]["source"][:]
    )


def test_stored_rows_match_an_independent_run(data, formulas):
    for row in rows_of(data).iloc[::9].itertuples():
        source = varselect.read_dimacs(formulas.parent / row.source).clauses()
        state = Formula.from_lengths(row.literals, row.clause_lengths)
        assert state.clauses() == propagate(source + [[x] for x in row.cube.tolist()])
        assert row.expert_variable in row.candidates
        number, work = state.variables.tolist().index(row.candidates[0]) + 1, []
        for units in ([], [[number]], [[-number]]):
            with Cadical195(bootstrap_with=units + state.compact().clauses()) as solver:
                solver.solve()
                work.append(solver.accum_stats()["conflicts"] + 1)
        assert [row.conflicts, *row.branch_conflicts[0]] == [w - 1 for w in work]
        assert row.scores[0] == pytest.approx(math.log2(work[0] / math.hypot(*work[1:])))


def test_pick_scored_on_demand_gets_the_score_that_labelling_gives(formulas, tmp_path):
    common = {"states_per_formula": 1, "picks": 0, "shuffles": 2}
    varselect.label(formulas / "miter/0.cnf", tmp_path / "few", candidates=1, **common)
    varselect.label(formulas / "miter/0.cnf", tmp_path / "all", candidates=999, **common)
    full = rows_of(tmp_path / "all").iloc[0]
    states = Dataset.open(tmp_path / "few").states("train")
    picks = full.candidates.tolist()
    assert states.score_picks([0] * len(picks), picks) == full.scores.tolist()


def test_hard_formula_is_split_until_its_states_finish():
    states = find_states(varselect.generate("parity", 60), LabelOptions(conflict_budget=300))
    assert len(states) == 8
    assert all(s.cube and s.work.status == "UNSAT" and s.work.conflicts <= 310 for s in states)


def test_split_on_an_irrelevant_variable_scores_about_minus_a_half():
    clauses = [*varselect.generate("pigeonhole", 8).clauses(), [900, 901], [-900, -901]]
    options = LabelOptions(shuffles=30, states_per_formula=1)
    [root] = find_states(Formula.from_clauses(clauses), options)
    score = cube_score(root.work.conflicts, measure_split(root.formula, 900, options))
    assert score == pytest.approx(-0.5, abs=0.15)


def test_killed_run_resumes_to_the_same_dataset_at_another_number_of_workers(
    data, formulas, tmp_path
):
    command = [sys.executable, "-m", "varselect", "label", formulas, "--out", tmp_path]
    command += ["--states-per-formula", "4", "--min-conflicts", "20", "--test-share", "0.25"]
    command += ["--expert", "lookahead"]
    with subprocess.Popen([*command, "--workers", "1"], stderr=subprocess.DEVNULL) as run:
        # A part counts only once its checksum is stored, which is a moment after it appears.
        while sum(map(is_intact, tmp_path.glob(".parts/*.parquet"))) < 2:
            assert run.poll() is None
            time.sleep(0.005)
        children = psutil.Process(run.pid).children()
        run.kill()
    with pytest.raises(InputError, match="no finished dataset"):
        Dataset.open(tmp_path)
    psutil.wait_procs(children, timeout=5)
    assert all(not c.is_running() or c.status() == psutil.STATUS_ZOMBIE for c in children)
    with pytest.raises(InputError, match="holds a run with other settings"):
        varselect.label(formulas, tmp_path)
    kept = sum(map(is_intact, tmp_path.glob(".parts/*.parquet")))
    done = subprocess.run([*command, "--workers", "3"], capture_output=True, text=True, check=True)
    assert f" {kept}/24" in done.stderr and " 0/24" not in done.stderr
    assert Dataset.open(tmp_path).digests == Dataset.open(data).digests


def test_bad_file_is_named_the_rest_are_labelled_and_a_rerun_takes_the_mended_one(
    cli, formulas, tmp_path
):
    folder = shutil.copytree(formulas / "miter", tmp_path / "in")
    (folder / "3.cnf").write_text("<html>")
    command = ("label", folder, "--out", tmp_path / "out", "--states-per-formula", 1)
    code, _, err = cli(*command)
    assert code == 1 and "3.cnf:1: " in err and len(rows_of(tmp_path / "out")) == 7
    shutil.copy(formulas / "miter/3.cnf", folder)
    assert cli(*command)[0] == 0 and len(rows_of(tmp_path / "out")) == 8
    assert cli(*command)[0] == 0
    assert "seed was 0, and is now 1" in cli(*command, "--seed", 1)[2]
    shutil.copy(formulas / "pigeonhole/3.cnf", folder)
    assert "holds a run on other formulas" in cli(*command)[2]


def test_second_run_is_kept_out_of_a_folder_in_use(formulas, tmp_path):
    with claim_folder(tmp_path, {}), pytest.raises(InputError, match="another run is writing"):
        varselect.label(formulas, tmp_path)


def test_worker_that_dies_is_reported_in_one_line():
    with pytest.raises(InputError, match="killed several workers"), open_pool(1) as pool:
        pool.executor.submit(os._exit, 1).result()


def test_folder_of_other_files_is_left_alone(cli, formulas, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    code, _, err = cli("label", formulas, "--out", tmp_path)
    assert code == 1 and "not from a varselect run" in err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_default_expert_picks_from_the_part_that_needs_a_proof(tmp_path):
    padding = [[900, 901 + n, 902 + n] for n in range(200)]
    formula = Formula.from_clauses(varselect.generate("pigeonhole", 8).clauses() + padding)
    (tmp_path / "f.cnf").write_text(varselect.to_dimacs(formula))
    varselect.label(tmp_path / "f.cnf", tmp_path / "out", states_per_formula=1)
    assert rows_of(tmp_path / "out").expert_variable[0] < 900


def test_table_gives_the_states_and_labels_and_hard_ones_are_marked(cli, tmp_path):
    (tmp_path / "f.cnf").write_text(varselect.to_dimacs(varselect.generate("parity", 80)))
    (table := tmp_path / "labels.csv").write_text("file,variable,cube\nf.cnf,7,\nf.cnf,9,1 -20\n")
    command = ("label", tmp_path, "--expert", table, "--conflict-budget", 20, "--out")
    assert cli(*command, tmp_path / "out")[0] == 0
    rows = rows_of(tmp_path / "out")
    assert rows.expert_variable.tolist() == [7, 9] and rows.cube[1].tolist() == [1, -20]
    assert set(rows.status) == {"UNKNOWN"} and rows.out_of_budget[0].all()
    table.write_text("file,variable,cube\nf.cnf,7,7\n")
    assert "labels.csv:2: variable 7 is not free" in cli(*command, tmp_path / "other")[2]


@pytest.mark.parametrize(
    "text",
    [
        "file,variable,cube\nb/f.cnf,7,1 -2\n",
        '\ufeffMy labels\r\n\r\nCube; File ;Variable;note\r\n"1, -2, 0";b\\f.cnf;7.0;x\r\n;;;\r\n',
        "variable\tfile\tcube\n-7\t./b/f.cnf\t[1, -2]",
    ],
)
def test_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (table := tmp_path / "t.csv").write_bytes(text.encode())
    files = [tmp_path / "a/f.cnf", tmp_path / "b/f.cnf"]
    [(file, [label])] = read_labels(table, files).items()
    assert (file, label.cube, label.variable) == (files[1], (1, -2), 7)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("f.cnf,7", "names 2 of"),
        ("a/f.cnf,1.234", "not a plain whole"),
        ("a/f.cnf,1,234", "more cells"),
    ],
)
def test_ambiguous_table_row_is_refused(tmp_path, row, message):
    (table := tmp_path / "t.csv").write_text(f"file,variable\n{row}\n")
    with pytest.raises(InputError, match=f"t.csv:2: .*{message}"):
        read_labels(table, [tmp_path / "a/f.cnf", tmp_path / "b/f.cnf"])


def test_misnamed_cube_column_is_not_passed_over(tmp_path):
    (table := tmp_path / "t.csv").write_text("file,variable,cubes\nf.cnf,7,1 2\n")
    with pytest.raises(InputError, match='"cubes" meant as "cube"'):
        read_labels(table, [tmp_path / "f.cnf"])


@given(st.lists(st.tuples(st.sampled_from("abc"), st.text("xyz", max_size=3)), min_size=1))
def test_splits_cover_all_formulas_and_keep_unseen_families_for_the_test(pairs):
    splits = assign_splits(pairs, LabelOptions(unseen_families=("c",)))
    unseen = {id_ for family, id_ in pairs if family == "c"}
    assert splits.keys() == {id_ for _, id_ in pairs}
    assert all(splits[id_] == "test" for id_ in unseen)
    rest = [split for id_, split in splits.items() if id_ not in unseen]
    assert set(rest) == set(["train", "validation", "test"][: len(rest)])


@pytest.mark.parametrize("path", sorted(ROOT.glob("data_prep/*.yaml")), ids=lambda path: path.name)
def test_definition_names_distinct_formulas(path):
    sources = Definition.read(path).sources(seed=0)
    assert len({source.name for source in sources}) == len(sources) > 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("families: {parit: {formulas: 1, sizes: [9, 9]}}", 'Did you mean "parity"'),
        ("families: {parity: {formulas: 1, sizes: [9, 5]}}", "sizes"),
        ("families: {parity: {formulas: 1, sizes: [9, 9], seed: 3}}", "seed"),
        ("families: {}\noptions: {sead: 1}", 'Did you mean "seed"'),
        ("families: {}\noptions: {candidates: 0}", "candidates is 0"),
        ("families: {}\nfamilies: {}", 'd.yaml:2: .*"families" is set twice'),
    ],
)
def test_wrong_definition_is_refused(tmp_path, text, message):
    (tmp_path / "d.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        varselect.label(tmp_path / "d.yaml", tmp_path / "out")


def test_newer_or_changed_dataset_is_refused(data, tmp_path):
    copy = shutil.copytree(data, tmp_path / "copy")
    shutil.copy(copy / "train.parquet", copy / "test.parquet")
    with pytest.raises(InputError, match="changed since it was labelled"):
        Dataset.open(copy).states("test")
    (copy / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="dataset format 99"):
        Dataset.open(copy)


def test_subtree_work_is_the_total_over_its_leaves():
    state = varselect.simplify(varselect.generate("random_ksat", 90, 2))
    counter, variable = WorkCounter(state, LabelOptions(subtree_depth=1)), int(state.variables[0])
    for literal, branch in zip((variable, -variable), counter.split(variable), strict=True):
        [second] = pick(HEURISTICS["backbone"], [varselect.simplify(state, [literal])])
        leaves = [solve([[literal], [x], *state.clauses()], 10**6) for x in (second, -second)]
        assert branch.conflicts == sum(leaf.conflicts for leaf in leaves) > 0


def test_guide_leads_the_walks_and_names_the_candidates(formulas, tmp_path):
    path, guide = formulas / "random_ksat/2.cnf", varselect.load_selector()
    options = {"conflict_budget": 20, "min_conflicts": 5, "candidates": 1, "expert": "lookahead"}
    varselect.label(path, tmp_path, guide="shipped", **options)
    states, formula = Dataset.open(tmp_path).states("train"), varselect.read_dimacs(path)
    for index, row in enumerate(states.rows):
        best = varselect.predict(states.formula(index), guide, top=3).top
        assert set(best) <= set(row["candidates"]) and len(row["candidates"]) <= 5
        assert abs(row["cube"][0]) in varselect.predict(formula, guide, top=2).top


def test_renamed_copies_land_in_one_split(formulas, tmp_path):
    (tmp_path / "in").mkdir()
    for n, copy in product(range(4), range(3)):
        original = varselect.read_dimacs(formulas / f"pigeonhole/{n}.cnf")
        text = varselect.to_dimacs(shuffle(original, np.random.default_rng(copy))[0])
        (tmp_path / f"in/{n}-{copy}.cnf").write_text(text)
    varselect.label(tmp_path / "in", tmp_path / "out", states_per_formula=1, candidates=1, picks=0)
    dataset = Dataset.open(tmp_path / "out")
    originals = [{name[3] for name in dataset.states(s).metadata["source"]} for s in dataset.splits]
    assert sorted(map(len, originals)) == [1, 1, 2]


def test_guide_that_was_trained_again_makes_another_run(formulas, sft, tmp_path):
    guide, path = shutil.copytree(sft, tmp_path / "guide"), formulas / "pigeonhole/0.cnf"
    keys = {"guide": guide, "states_per_formula": 1, "candidates": 1, "workers": 1}
    assert len({str(varselect.label(path, tmp_path / "out", **keys)) for _ in range(2)}) == 1
    earlier = load_once(str(guide))
    shutil.rmtree(guide)
    shutil.copytree(SHIPPED["shipped"], guide)
    assert load_once(str(guide)) is not earlier
    with pytest.raises(InputError, match="models_weights was"):
        varselect.label(path, tmp_path / "out", **keys)


def test_linked_folders_and_odd_names_are_found_once_each(tmp_path, caplog):
    for name in ("set/real/new\nline.cnf", "set/real/b.cnf.lzma", "elsewhere/c.cnf"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("1 2 0\n")
    links = {"set/alias": "real", "set/linked": "../elsewhere", "elsewhere/loop": "../set"}
    for link, target in (links | {"set/a.cnf": "real/b.cnf.lzma", "set/gone": "absent"}).items():
        (tmp_path / link).symlink_to(target)
    names = sorted(source.name for source in file_sources([tmp_path / "set"]))
    assert names == ["set/linked/c.cnf", "set/real/b.cnf.lzma", "set/real/new\nline.cnf"]
    assert "gone: is a link that leads nowhere" in caplog.text
