"""Install from a git URL and from a wheel, and follow the README outside the checkout.

The environment links to the declared dependencies that are installed here, and to nothing else. So
an undeclared import or a file that is missing from the wheel fails, without gigabytes of downloads.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from conftest import ROOT
from packaging.requirements import Requirement

import varselect

PIP = [sys.executable, "-m", "pip", "--quiet"]


def link_dependencies(site):
    waiting = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    waiting, seen = [Requirement(line) for line in waiting], set()
    while waiting:
        wanted = waiting.pop()
        found = distribution(wanted.name)
        assert wanted.specifier.contains(found.version, prereleases=True)
        for extra in {"", *wanted.extras}:
            if (found.name, extra) not in seen:
                seen.add((found.name, extra))
                needs = map(Requirement, found.requires or ())
                waiting += [n for n in needs if not n.marker or n.marker.evaluate({"extra": extra})]
    for name, _ in seen:
        for top in {file.parts[0] for file in distribution(name).files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(Path(sysconfig.get_path("purelib"), top))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with a repository of the working tree, and an environment without varselect."""
    folder = tmp_path_factory.mktemp("elsewhere")
    ignored = shutil.ignore_patterns("built", "__pycache__")
    for name in ("varselect", "recipes", "data_prep", "accelerate_configs"):
        shutil.copytree(ROOT / name, folder / "clone" / name, ignore=ignored)
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder / "clone")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        subprocess.run(["git", *command], cwd=folder / "clone", check=True, capture_output=True)
    venv.create(folder / "env", symlinks=True)
    link_dependencies(next(folder.glob("env/lib/*/site-packages")))
    return folder


@pytest.fixture(scope="module")
def run(home):
    """pip installs a git URL by building its wheel, so one slow build serves for both."""
    url = f"git+{(home / 'clone').as_uri()}"
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", home, url], check=True)
    [wheel] = home.glob("*.whl")
    target = ["--python", home / "env/bin/python"]
    subprocess.run([*PIP, *target, "install", "--no-deps", wheel], check=True)
    shutil.rmtree(home / "clone")
    environment = os.environ | {"VARSELECT_CACHE": str(home / "cache"), "PYTHONPATH": ""}
    launcher = [home / "env/bin/python", "-m", "accelerate.commands.accelerate_cli"]

    def run(line):
        program, *words = shlex.split(line, comments=True)
        command = launcher if program == "accelerate" else [home / "env/bin" / program]
        how = {"cwd": home, "env": environment, "capture_output": True, "text": True}
        return subprocess.run([*command, *words], **how)

    return run


def test_readme_commands_work(run, home):
    (home / "formula.cnf").write_text("p cnf 4 4\n1 2 -3 0\n-1 3 4 0\n-2 -4 0\n2 3 0\n")
    (home / "my-formulas").mkdir()
    for seed in range(5):
        text = varselect.to_dimacs(varselect.generate("random_ksat", 90, seed))
        (home / f"my-formulas/{seed}.cnf").write_text(text)
    lines = re.findall(
        r"^ {4}((?:varselect|accelerate) .*)", (ROOT / "README.md").read_text(), re.M
    )
    assert len(lines) >= 7
    for line in lines:
        done = run(line)
        assert done.returncode == (10 if " solve " in line else 0), f"{line}\n{done.stderr}"
    assert "dpo" in json.loads((home / "runs/mine/report/report.json").read_text())["selectors"]
    assert json.loads((home / "runs/again/training.json").read_text())["steps"] > 0
    assert not list(home.glob("cache/*.kernel")), "the wheel lacks a compiled kernel"


def test_missing_extra_gives_the_command_that_installs_it(run, home):
    (home / "hard.cnf").write_text(varselect.to_dimacs(varselect.generate("tiling", 400)))
    done = run("varselect solve hard.cnf --no-whole --scheduler tcp://127.0.0.1:1")
    assert done.returncode == 1 and done.stderr.endswith('pip install "varselect[dask]"\n')
    run("varselect recipes copy cdcl_trace/small trace.yaml")
    done = run("varselect recipes check trace.yaml --report_to tensorboard")
    assert done.returncode == 1 and 'pip install "varselect[tensorboard]"' in done.stderr
