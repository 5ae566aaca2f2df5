"""The habits of command-line tools."""

import os
import re
import signal
import subprocess
import time
from importlib.metadata import version

import pytest
from conftest import ROOT, VARSELECT

import varselect

ENDLESS = varselect.generate("random_ksat", 900, 1)
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def test_version():
    assert varselect.__version__ == version("varselect")
    printed = subprocess.check_output([VARSELECT, "--version"], text=True)
    assert printed == f"varselect {varselect.__version__}\n"


@pytest.mark.parametrize(
    ("command", "how"),
    [
        ("solve", signal.SIGTERM),
        ("solve", signal.SIGHUP),
        ("label", signal.SIGHUP),
        ("train", signal.SIGHUP),
    ],
)
def test_signal_to_the_group_leaves_no_scratch_lock_or_warning(data, tmp_path, command, how):
    (cnf := tmp_path / "in.cnf").write_text(varselect.to_dimacs(ENDLESS))
    recipe = [ROOT / "recipes/small/sft.yaml", "--max_steps", "99999", "--eval_steps", "2"]
    flags, sign = {
        "solve": ([cnf, "--proof", "proof"], ".*.journal"),
        "label": ([ROOT / "data_prep/large.yaml", "--out", "out"], "out/.parts/*.parquet"),
        "train": ([*recipe, "--dataset", data, "--output_dir", "out"], "out/checkpoint-*"),
    }[command]
    with subprocess.Popen(
        [VARSELECT, command, *flags], cwd=tmp_path, process_group=0, **PIPES
    ) as run:
        while not [*tmp_path.glob(sign)]:
            assert run.poll() is None
            time.sleep(0.02)
        time.sleep(0.3)
        os.kill(run.pid, how)
        os.killpg(run.pid, how)
        out, error = run.communicate(timeout=60)
    assert (run.returncode, out) == (-how, "") and "Interrupted" in error
    assert "Traceback" not in error and "Warning" not in error
    assert not [*tmp_path.rglob("*.partial"), *tmp_path.rglob("*.lock")]


def test_timeout_runs_while_the_formula_is_read():
    command = [VARSELECT, "solve", "-", "--timeout", "0.5"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, **PIPES) as run:
        assert run.wait(60) == 0  # Its input never ends.
        assert (run.stdout.read(), run.stderr.read()) == ("s UNKNOWN\n", "")


@pytest.mark.parametrize("command", ["solve", "cube", "info"])
def test_reader_that_has_left_gives_a_quiet_end(tmp_path, command):
    (tmp_path / "in.cnf").write_text("p cnf 99999 1\n1 0\n")
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([VARSELECT, command, tmp_path / "in.cnf"], **PIPES | {"stdout": writing})
    os.close(writing)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, "")


def test_control_characters_in_names_stay_text(cli, formulas, tmp_path):
    name = "a\x1b[31m\n\x9b\u202eb"
    (folder := tmp_path / name).mkdir()
    for path in formulas.glob("miter/[01].cnf"):
        (folder / f"{name}{path.name}").write_bytes(path.read_bytes())
    (bad := tmp_path / f"{name}.cnf").write_text(name)
    good, data, report = next(folder.iterdir()), folder / "data", folder / "report"
    printed = ""
    for command in (
        ["info", good, bad, folder / "absent"],
        ["predict", good, "--model", name],
        ["label", folder, bad, "--out", data, "--states-per-formula", 1],
        ["report", "--data", data, "--out", report],
        ["recipes", "check", ROOT / "recipes/small/sft.yaml", "--dataset", name],
    ):
        printed += "".join(cli(*command)[1:])
    printed += subprocess.run([VARSELECT, "info", good, f"--{name}"], **PIPES).stderr
    printed += (report / "report.md").read_text() + (report / "report.html").read_text()
    assert printed.count("a\\x1b[31m") > 6 and not re.search("\x1b.31|\x9b|\u202e", printed)
    assert cli("info", bad)[2].count("\n") == 1
