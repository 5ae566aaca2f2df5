import json
import subprocess
import sys

from conftest import ROOT

import varselect


def test_cubing_benchmark_gives_every_method_its_row(tmp_path):
    (tmp_path / "a.cnf").write_text(varselect.to_dimacs(varselect.generate("random_ksat", 150, 2)))
    command = [sys.executable, ROOT / "benchmarks/cubing/run.py", tmp_path / "a.cnf"]
    vary = ["--vary", "probe_conflicts=1"]
    subprocess.run([*command, "--out", tmp_path / "out", "--cap", "1000", *vary], check=True)
    row = json.loads((tmp_path / "out/results.json").read_text())["a.cnf"]
    assert {"plain", "fixed 7", "backbone", "shipped", "solve"} <= row.keys()
    assert {run["status"] for run in row.values()} == {"UNSAT"} and row["fixed 7"]["cubes"] == 128
    # The usual probe refutes this formula's cubes early, and then they are split no further.
    assert 1 < row["shipped"]["cubes"] < row[vary[1]]["cubes"] == 128
    assert "replay on 16 workers" in (tmp_path / "out/report.md").read_text()


def test_every_benchmark_script_imports():
    scripts = [s for s in ROOT.glob("benchmarks/**/*.py") if "__main__" in s.read_text()]
    code = """if True:
        import os, runpy, sys
        for script in sys.argv[1:]:
            sys.path.insert(0, os.path.dirname(script))
            runpy.run_path(script)
    """
    assert len(scripts) > 10
    subprocess.run([sys.executable, "-c", code, *scripts, *ROOT.glob("scripts/*.py")], check=True)


def test_labelling_benchmark_gives_its_share():
    command = [sys.executable, ROOT / "benchmarks/labelling_share.py", "--every", "4000"]
    assert "1 formulas" in subprocess.check_output(command, text=True)
