"""Hostile and oversized input is refused in one line, and under a cap on memory and time."""

import gzip
import lzma
import resource
import subprocess

import pytest
from conftest import VARSELECT
from fuzz.targets import TARGETS
from hypothesis import given
from hypothesis import strategies as st

import varselect
from varselect import InputError
from varselect.cnf import dimacs
from varselect.runtime.settings import read_yaml

edits = st.lists(
    st.tuples(st.integers(0, 60), st.integers(0, 2), st.binary(max_size=3)), max_size=4
)


@pytest.mark.parametrize("name", TARGETS)
@given(data=st.data())
def test_damaged_file_is_read_rightly_or_refused(name, tmp_path_factory, data):
    check, seeds = TARGETS[name]
    content = bytearray(data.draw(st.sampled_from(seeds)))
    for at, length, replacement in data.draw(edits):
        content[at : at + length] = replacement
    check(bytes(content), tmp_path_factory.getbasetemp())


def capped(*args):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    done = subprocess.run([VARSELECT, *args], capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    return done.stderr


@pytest.mark.parametrize(
    ("filling", "pack"),
    [
        (b"0\n", gzip),
        (b"1 ", gzip),
        (b" ", lzma),
        (b"1 -2 3 0\n", lzma),
        (b"c", gzip),
        (b"7", lzma),
    ],
)
def test_compression_bomb_is_refused(filling, pack, tmp_path):
    (tmp_path / "bomb").write_bytes(pack.compress(filling * ((1 << 22) // len(filling))) * 2500)
    error = capped("info", tmp_path / "bomb")
    assert "compression bomb" in error or "line is longer" in error


def test_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.cnf").open("wb") as file:
        file.truncate(dimacs.MAX_BYTES + 1)
    assert "limit of 65,536 MB" in capped("info", tmp_path / "huge.cnf")
    assert "line is longer" in capped("info", "/dev/zero")


def test_formula_at_the_limit_is_read_and_one_past_it_is_not(monkeypatch):
    with pytest.raises(InputError, match=":1: the formula is past the limit"):
        varselect.parse_dimacs("p cnf 1 2000000001\n")
    monkeypatch.setattr(dimacs, "MAX_LITERALS", 3)
    assert varselect.parse_dimacs("1 2 0 3 0").num_clauses == 2
    with pytest.raises(InputError, match="past the limit"):
        varselect.parse_dimacs("1 2 0 3 4 0")


LAUGHS = "k0: &k0 [a, a]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    "text",
    [LAUGHS, "a: &a [*a]", "a: " + "[" * 5000, "a: 2020-13-01", "a: !!bool maybe", "a: !!set [1]"],
    ids=lambda text: text[:14],
)
def test_hostile_yaml_is_refused(text, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match="not valid YAML"):
        read_yaml(tmp_path / "a.yaml")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("dimacs", b"888888888  cnf" + b"8" * 13 + b" -2 0\n2\t3 0\n"),
        ("table", b'file,variable\n"\n1 e\na.cnf'),
        ("yaml", b'"a\\nb": 1\n"a\\nb": 2'),
    ],
)
def test_fuzzers_finding_stays_mended(name, content, tmp_path):
    TARGETS[name][0](content, tmp_path)
