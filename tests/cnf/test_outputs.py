import bz2
import gzip
import lzma
import os
import subprocess
from compression import zstd
from functools import partial
from pathlib import Path

import pytest
from conftest import ROOT, VARSELECT
from oracles import is_refutation

import varselect

UNSAT = varselect.generate("pigeonhole", 4)
STORED = ROOT / "tests/stored/v1"
WRITERS = {
    "solve": lambda cnf: ["solve", cnf, "--proof"],
    "cube": lambda cnf: ["cube", cnf, "-o"],
    "export": lambda cnf: ["export", STORED / "dimacs", "-o"],
}
WORK = {
    "b.cnf": b"p cnf 2 1\n1 2 0\n",
    "b.out": gzip.compress(b"c packed\np cnf 2 9\n1 2 0\n"),
    "headless.txt": b"1 2 0\n-1 0\n",
    "cut.dimacs": b"1 2 0\n-1",
    "journal": (STORED / "solve.journal").read_bytes(),
    "model.safetensors": b"weights",
}


@pytest.fixture
def cnf(tmp_path):
    (tmp_path / "in.cnf").write_text(varselect.to_dimacs(UNSAT))
    return tmp_path / "in.cnf"


@pytest.mark.parametrize("name", WORK)
@pytest.mark.parametrize("writer", WRITERS)
def test_output_never_replaces_a_formula_or_stored_work(cli, cnf, tmp_path, writer, name):
    (tmp_path / name).write_bytes(WORK[name])
    (tmp_path / "link").symlink_to(name)
    for place in (name, "link"):
        code, out, error = cli(*WRITERS[writer](cnf), tmp_path / place)
        assert (code, out, error.count("\n")) == (1, "", 1) and "never replaced" in error
    assert (tmp_path / name).read_bytes() == WORK[name]


@pytest.mark.parametrize("writer", WRITERS)
def test_output_replaces_an_earlier_one_and_keeps_it_private(cli, cnf, tmp_path, writer):
    first = cli(*WRITERS[writer](cnf), out := tmp_path / "out")[0]
    out.chmod(0o600)
    assert cli(*WRITERS[writer](cnf), out)[0] == first != 1
    assert out.stat().st_mode & 0o777 == 0o600


def test_proof_never_replaces_cubes(cli, cnf, tmp_path):
    cli("cube", cnf, "-o", tmp_path / "out")
    assert "with its cubes" in cli("solve", cnf, "--proof", tmp_path / "out")[2]


def test_proof_is_not_the_journal(cli, cnf, tmp_path):
    assert (
        "journal too"
        in cli("solve", cnf, "--proof", tmp_path / "p", "--journal", tmp_path / "p")[2]
    )


@pytest.mark.parametrize(
    ("suffix", "unpack"),
    [
        ("gz", gzip.decompress),
        ("bz2", bz2.decompress),
        ("zst", zstd.decompress),
        ("xz", partial(lzma.decompress, format=lzma.FORMAT_XZ)),
        ("lzma", partial(lzma.decompress, format=lzma.FORMAT_ALONE)),
    ],
)
def test_output_is_compressed_as_named(cli, cnf, tmp_path, suffix, unpack):
    assert cli("solve", cnf, "--proof", proof := tmp_path / f"p.drat.{suffix}")[0] == 20
    assert is_refutation(unpack(proof.read_bytes()).decode(), UNSAT.clauses())
    assert cli("cube", cnf, "-o", cubes := tmp_path / f"c.icnf.{suffix}")[0] == 0
    assert unpack(cubes.read_bytes()).decode() == cli("cube", cnf)[1]
    cnf.write_text("1 0\n")
    assert cli("solve", cnf, "--proof", proof)[0] == 10
    assert {*tmp_path.iterdir()} == {cnf, proof, cubes} and unpack(proof.read_bytes())


@pytest.mark.parametrize(("text", "code"), [("1 0\n", 10), ("no formula", 1)])
def test_reader_of_a_pipe_sees_its_end_though_there_is_no_proof(cnf, tmp_path, text, code):
    cnf.write_text(text)
    os.mkfifo(pipe := tmp_path / "pipe")
    with subprocess.Popen(["timeout", "60", "cat", pipe], stdout=subprocess.PIPE) as reader:
        assert subprocess.run([VARSELECT, "solve", cnf, "--proof", pipe]).returncode == code
        assert (reader.communicate()[0], reader.returncode) == (b"", 0)


@pytest.mark.parametrize("name", ["/dev/fd/1", "/dev/stdout", "-", "out"])
def test_proof_on_standard_output_comes_before_the_verdict(cnf, tmp_path, name):
    with (tmp_path / "out").open("w") as out:
        subprocess.run([VARSELECT, "solve", cnf, "--proof", name], stdout=out, cwd=tmp_path)
    proof, verdict = (tmp_path / "out").read_text().split("s ")
    assert verdict == "UNSATISFIABLE\n" and is_refutation(proof, UNSAT.clauses())


def test_what_is_called_whole_is_on_the_disk_first(data, cnf, tmp_path, monkeypatch):
    def record(descriptor):
        synced.add(os.fstat(descriptor).st_ino)

    def replace(source, target):
        assert {p.stat().st_ino for p in (Path(source), *Path(source).glob("*"))} <= synced
        if Path(target).name == "training.json":
            beside = [*Path(target).parent.glob("[mc]o*.*"), *Path(target).parent.glob("*/*.pt")]
            assert len(beside) > 2 and {path.stat().st_ino for path in beside} <= synced
        renamed.append(Path(target).name)
        rename(source, target)

    synced, renamed, rename = set(), [], os.replace
    keys = {"dataset": data, "max_steps": 1, "use_peft": True}
    recipe = ROOT / "recipes/small/sft.yaml"
    monkeypatch.setattr(os, "fsync", record)
    monkeypatch.setattr(Path, "replace", replace)
    varselect.write_icnf(UNSAT, [[]], tmp_path / "cubes")
    assert tmp_path.stat().st_ino in synced
    varselect.train(recipe, output_dir=tmp_path / "a", **keys)
    keys |= {"model_name_or_path": tmp_path / "a", "eval_strategy": "no"}
    varselect.train(recipe, output_dir=tmp_path / "b", **keys)
    varselect.merge(tmp_path / "b/adapter", tmp_path / "a", tmp_path / "merged")
    assert {"cubes", "training.json", "merged"} <= {*renamed}
