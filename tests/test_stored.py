"""Datasets and checkpoints of each released format must keep opening. Never rewrite these files."""

import json

import pytest
from conftest import ROOT

import varselect
from varselect.data.dataset import Dataset
from varselect.data.scores import cube_score, measure_split

STORED = ROOT / "tests/stored/v1"


@pytest.mark.parametrize("encoding", ["features", "dimacs"])
def test_stored_checkpoint_gives_the_scores_that_it_gave(encoding):
    expected = json.loads((STORED / "predictions.json").read_text())[encoding]
    formula = varselect.read_dimacs(STORED / "formula.cnf")
    prediction = varselect.predict(formula, varselect.load_selector(STORED / encoding))
    assert prediction.top == expected["top"]
    assert prediction.scores == pytest.approx(expected["scores"], abs=1e-3)


def test_stored_dataset_is_reported_on_and_its_scores_are_measured_again(tmp_path):
    content = varselect.make_report([], STORED / "data", tmp_path, split="all")
    assert content["states"] == 4
    states = Dataset.open(STORED / "data").states("train")
    row = states.metadata.iloc[0]
    counts = measure_split(states.formula(0), row.candidates[0], states.options)
    assert cube_score(row.conflicts, counts) == row.scores[0]
