import os
import shutil

import pandas as pd
import pytest

from varselect import Formula, to_dimacs

# Variable 50 is in the most clauses, and variable 10 comes first.
CLAUSES = [
    [10, 20, -50],
    [-20, 30, 50],
    [30, -40, -50],
    [-10, 60, 50],
    [40, -60, 50],
    [10, 70, -50],
]

needs_minizinc = pytest.mark.skipif(
    not shutil.which("minizinc") and not os.environ.get("CI"), reason="minizinc is not installed"
)


@pytest.fixture
def label(cli, tmp_path):
    (tmp_path / "f.cnf").write_text(to_dimacs(Formula.from_clauses(CLAUSES)))
    return lambda expert: cli(
        "label", tmp_path / "f.cnf", "--expert", expert, "--out", tmp_path / "d"
    )


@needs_minizinc
@pytest.mark.parametrize(
    ("expert", "variable"),
    [("minizinc", 50), ("minizinc:occurrence", 50), ("minizinc:input_order", 10)],
)
def test_label_is_the_variable_that_the_annotation_takes_first(label, tmp_path, expert, variable):
    assert label(expert)[0] == 0
    assert pd.read_parquet(tmp_path / "d/train.parquet").expert_variable.tolist() == [variable]


def test_missing_program_says_how_to_install_it(label, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    code, _, err = label("minizinc")
    assert code == 1 and "apt-get install minizinc" in err and not (tmp_path / "d").exists()
