"""Time a plain solver, march_cu, a fixed split, our heuristic and our model, side by side.

    python benchmarks/cubing/run.py FOLDER --march PATH --out DIR [--only NAME...] [--model DIR...]

Build march_cu from github.com/marijnheule/CnC, and for --kissat github.com/arminbiere/kissat.
The plain solver is Kissat, or without it CaDiCaL.
--vary adds a column for each change to `CuberSettings`. Use a quiet machine with two free cores.
Each result is stored as it comes, so the same command resumes. DIR/report.md has the tables.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from conquering import CORES, WORKERS, conquer
from tables import write_report

from varselect import Formula, Status, read_dimacs, to_dimacs
from varselect.cubing.settings import CuberSettings
from varselect.data.sources import file_sources
from varselect.runtime.settings import build

HERE, VARSELECT = Path(__file__).parent, Path(sys.executable).with_name("varselect")
MARCH_SETTINGS = ["march_cu", "march_cu -d 8", "march_cu -d 10", "march_cu -d 12"]
FIXED_VARIABLES = [7, 9, 11]
SOLVE_SETTINGS = {"solve": [], "solve --no-whole": ["--no-whole"]}
KINDS = ["fresh", "incremental"]
STATUS_OF_EXIT = {10: Status.SAT, 20: Status.UNSAT}


def timed(command: list, cap_s: float) -> tuple[float, subprocess.CompletedProcess | None]:
    began = time.perf_counter()
    try:
        done = subprocess.run([*map(str, command)], capture_output=True, timeout=cap_s)
    except subprocess.TimeoutExpired:
        done = None
    return time.perf_counter() - began, done


def run_solver(command: list, cap_s: float) -> dict:
    seconds, done = timed(command, cap_s)
    return {"status": STATUS_OF_EXIT[done.returncode] if done else Status.UNKNOWN, "2": seconds}


def run_cuber(command: list, formula: Formula, icnf: Path, cap_s: float, kinds: list) -> dict:
    """Seconds by the number of workers, cubing included, with the better kind of solver."""
    icnf.unlink(missing_ok=True)
    cubing_s, done = timed(command, cap_s)
    result = {"status": Status.UNKNOWN, "cubing": cubing_s, "cubes": 0}
    result |= dict.fromkeys(("1", "2", "16", "128"), cubing_s)
    if done is None:
        return result
    for word, status in ((b"s UNSATISFIABLE", Status.UNSAT), (b"s SATISFIABLE", Status.SAT)):
        if word in done.stdout:  # march_cu has solved it by itself.
            return result | {"status": status}
    with icnf.open() as lines:
        cubes = [[*map(int, line.split()[1:-1])] for line in lines if line.startswith("a")]
    runs = {}
    for kind in sorted(kinds, reverse=len(cubes) > 2000):
        run = runs[kind] = conquer(formula, cubes, kind == "incremental", cap_s)
        if run.status is not Status.UNKNOWN:  # Past this the other kind cannot win the replay.
            cap_s = min(cap_s, 1 + run.replay(WORKERS) * WORKERS / CORES)
    finished = {kind: run for kind, run in runs.items() if run.status is not Status.UNKNOWN} or runs
    kind = min(finished, key=lambda kind: finished[kind].replay(WORKERS))
    result |= {"status": finished[kind].status, "cubes": len(cubes), "solvers": kind}
    result["2"] += min(run.wall_s for run in finished.values())
    for workers in (1, 16, 128):
        result[str(workers)] += min(run.replay(workers) for run in finished.values())
    return result


def cubers(args: argparse.Namespace, cnf: Path, icnf: Path) -> dict[str, list]:
    ours = [VARSELECT, "cube", cnf, "-o", icnf, "--workers", WORKERS]
    varied = [sys.executable, HERE / "varied.py", cnf, icnf, WORKERS]
    march = MARCH_SETTINGS if args.march else []
    fixed = [sys.executable, HERE / "fixed_split.py", cnf, icnf]
    return {
        **{name: [args.march, cnf, "-o", icnf, *name.split()[1:]] for name in march},
        **{f"fixed {count}": [*fixed, count] for count in FIXED_VARIABLES},
        **{name: [*ours, "--model", name] for name in args.model},
        **{change: [*varied, change] for change in args.vary},
        "shipped": ours,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--march", type=Path, help="the march_cu binary")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", nargs="*", default=["backbone"], help="other selectors")
    parser.add_argument("--kissat", type=Path, help="the Kissat binary")
    parser.add_argument("--vary", nargs="+", default=[], metavar="NAME=VALUE", help="a setting")
    parser.add_argument("--only", nargs="*", help="run these alone, beside the plain solver")
    parser.add_argument("--solvers", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--plain-cap", type=float, default=600, metavar="S")
    parser.add_argument("--cap", type=float, default=5, help="in core-seconds, over the plain time")
    args = parser.parse_args()

    for change in args.vary:
        build("--vary", CuberSettings, dict([change.split("=")]))
    args.out.mkdir(parents=True, exist_ok=True)
    stored = args.out / "results.json"
    results = json.loads(stored.read_text()) if stored.exists() else {}
    with tempfile.TemporaryDirectory() as folder:
        cnf, icnf, journal = (Path(folder, name) for name in ("in.cnf", "out.icnf", "journal"))
        for source in file_sources(args.paths):
            formula, row = read_dimacs(source.path), results.setdefault(source.path.name, {})
            cnf.write_text(to_dimacs(formula))  # march_cu reads no compressed file.
            cadical = [sys.executable, HERE / "plain.py", cnf]
            if "plain" not in row:
                plain = [args.kissat, "-q", "-n", cnf] if args.kissat else cadical
                row["plain"] = run_solver(plain, args.plain_cap)
            cap_s, commands = args.cap * row["plain"]["2"] / CORES, cubers(args, cnf, icnf)
            for name in (*commands, *SOLVE_SETTINGS, *["cadical"] * bool(args.kissat)):
                if name in row or (args.only is not None and name not in args.only):
                    continue
                if name in commands:
                    row[name] = run_cuber(commands[name], formula, icnf, cap_s, args.solvers)
                elif name == "cadical":
                    row[name] = run_solver(cadical, args.plain_cap)
                else:
                    solve = [VARSELECT, "solve", cnf, "--workers", CORES, "--journal", journal]
                    row[name] = run_solver([*solve, *SOLVE_SETTINGS[name]], cap_s)
                    for file in Path(folder).glob("journal*"):
                        file.unlink()
                print(source.path.name, name, json.dumps(row[name]), file=sys.stderr, flush=True)
                stored.write_text(json.dumps(results, indent=1))
            answers = {run["status"] for run in row.values()} - {Status.UNKNOWN}
            assert len(answers) <= 1, f"{source.name}: the answers disagree"
    stored.write_text(json.dumps(results, indent=1))
    write_report(results, args.out)


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = os.pathsep.join([str(HERE), os.environ.get("PYTHONPATH", "")])
    main()
