import bz2
import csv
import gzip
import json
import lzma
import re
import subprocess
import sys
from unittest import mock

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from oracles import clause_lists, models

from varselect import Formula, InputError, parse_dimacs, read_dimacs, to_dimacs
from varselect.cnf import dimacs
from varselect.cnf.numbers import parse_integers

INPUTS = ROOT / "tests/inputs"
CASES = list(csv.reader((INPUTS / "EXPECTED.tsv").read_text().splitlines()[1:], delimiter="\t"))
TEXT, CLAUSES = "c note\np cnf 3 2\n1 -2 0\n2 3 0\n", [[1, -2], [2, 3]]


@pytest.mark.parametrize(("name", "expected"), [case[:2] for case in CASES])
def test_sample_file_gives_its_stated_result(cli, name, expected):
    code, out, err = cli("info", INPUTS / name, "--json")
    if expected == "refuse":
        assert (code, out) == (1, "")
        assert re.fullmatch(rf".*{re.escape(name)}:\d+: .+\n", err)
        return
    counts, formula = json.loads(out), read_dimacs(INPUTS / name)
    status = "SAT" if models(formula.clauses(), formula.variables.tolist()) else "UNSAT"
    assert (code, f"{counts['variables']} {counts['clauses']} {status}") == (0, expected)


def test_ignore_header_reads_a_file_that_was_cut_short(cli):
    _, out, _ = cli("info", INPUTS / "cut-short.cnf", "--json", "--ignore-header")
    assert json.loads(out)["clauses"] == 2


@given(clause_lists, st.randoms(use_true_random=False), st.integers(1, 40))
def test_layout_and_block_size_do_not_change_the_clauses(clauses, rng, block):
    gaps = [" ", " ", "  ", "\t", "\n", "\r\n", "\r", "\n\n", "\nc p cnf 1 0 %\n", " c 7 0\n"]
    body = "".join(f"{x}{rng.choice(gaps)}" for clause in clauses for x in [*clause, 0])
    text = f"p cnf 6 {len(clauses)}\n{body}" + rng.choice(["", "%\n0\n", "0"])
    with mock.patch.object(dimacs, "BLOCK_CHARACTERS", block):
        assert parse_dimacs(text).clauses() == clauses


@given(st.text("0123456789 -+\ncp%nfx.\t\x00\u00a0\u0661", max_size=30), st.booleans())
def test_any_text_is_read_or_refused_in_one_line(text, ignore_header):
    try:
        formula = parse_dimacs(text, ignore_header=ignore_header)
    except InputError as error:
        assert re.fullmatch(r"<text>:\d+: .+", str(error))
    else:
        assert parse_dimacs(to_dimacs(formula)).clauses() == formula.clauses()


@given(
    st.lists(
        st.tuples(st.from_regex(r"[-+]?[0-9]{1,11}", fullmatch=True), st.sampled_from(" \t\n"))
    )
)
def test_integers_are_parsed_as_python_parses_them(words):
    text = "".join(word + gap for word, gap in words)
    assert parse_integers(text).tolist() == [int(word) for word, _ in words]
    for word, _ in words:
        assert parse_integers(word).tolist() == [int(word)]


@given(clause_lists)
def test_written_formula_reads_back(clauses):
    assert parse_dimacs(to_dimacs(Formula.from_clauses(clauses))).clauses() == clauses


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_content_decides_how_a_file_is_opened(tmp_path, pack, encoding):
    (path := tmp_path / "misnamed.cnf.gz").write_bytes(pack(TEXT.encode(encoding)))
    assert read_dimacs(path).clauses() == CLAUSES


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:14] + b"\xff" * 12 + b[26:]])
def test_damaged_archive_is_refused(tmp_path, pack, damage):
    (path := tmp_path / "f.cnf").write_bytes(damage(pack(TEXT.encode())))
    with pytest.raises(InputError, match="damaged compressed file"):
        read_dimacs(path)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 2 0\n1-2 0", r":3: '1-2' is not DIMACS"),
        ("1 - 2 0\n1 0", r":2: '-' is not DIMACS"),
        ("1 0\n2% 3 0", r":3: '2%' is not DIMACS"),
        ("1 0\n2 % 3 0", r':3: the "%" that ends the formula is inside a clause'),
        ("1 0\n<!DOCTYPE html>", r":3: '<!DOCTYPE' is not DIMACS"),
        ("1 0\n20c 0", r":3: '20c' is not DIMACS"),
        ("1 0\n\0\0 0", r":3: binary data"),
        ("1 0\n\n1.5 0", r":4: '1.5' is not DIMACS"),
        ("1 0\n2147483648 0", r":3: variable 2147483648 is above"),
        ("1 0\n-99999999999999999999999 0", r":3: variable 9+ is above"),
        ("1 0\n% a remark\n2 0", r':4: a clause follows the "%"'),
        ("1 0\n2 0\np cnf 1 1\n1 0", r":4: a second header"),
        ("1 0\n0\n2 0", r":1: the header says 2 clauses, but 3"),
    ],
)
@pytest.mark.parametrize("block", [3, 1000])
def test_refusal_names_the_line_and_the_cause(body, message, block):
    with (
        mock.patch.object(dimacs, "BLOCK_CHARACTERS", block),
        pytest.raises(InputError, match=message),
    ):
        parse_dimacs(f"p cnf 2 2\n{body}")


@pytest.mark.parametrize("text", ["1 2\n-1 2\n", "1 2 0\n0\n"])
def test_doubtful_ending_needs_a_header(text):
    with pytest.raises(InputError, match='Add a "p cnf" header'):
        parse_dimacs(text)


def test_comment_may_touch_the_closing_zero():
    assert parse_dimacs("1 0c 5\n2\n0comment 6").clauses() == [[1], [2]]


def test_largest_variable_is_read():
    assert parse_dimacs("-2147483647 1 0").variables.tolist() == [1, 2**31 - 1]


def test_info_reads_compressed_standard_input_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "varselect", "info", "-", "--json"]
    done = subprocess.run(command, input=gzip.compress(TEXT.encode()), capture_output=True)
    assert json.loads(done.stdout)["clauses"] == 2
    imported = set(re.findall(r"\| +(\w+)", done.stderr.decode()))
    assert "numpy" in imported
    assert not imported & {"torch", "numba", "pandas", "pyarrow", "transformers"}


def test_bad_file_keeps_its_place_among_the_json_lines(cli, tmp_path):
    code, out, err = cli("info", tmp_path, INPUTS / "tautology.cnf", "absent.cnf", "--json")
    assert ["error" in json.loads(line) for line in out.splitlines()] == [True, False, True]
    assert (code, len(err.splitlines())) == (1, 2)
