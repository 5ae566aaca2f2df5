"""Check `varselect estimate`, at its defaults, against the full runs that run.py has stored.

python benchmarks/cubing/estimates.py FOLDER RESULTS_JSON
"""

import json
import sys
from pathlib import Path

from conquering import WORKERS

import varselect
from varselect.runtime.markdown import table

COLUMNS = ["File", "Full run", "Estimate", "Interval", "Cost", f"On {WORKERS} workers", "Estimate"]


def compare(file: Path, full: dict) -> list[str]:
    found = varselect.estimate(file, workers=WORKERS)
    low, high = found.interval
    core_seconds, mark = full["1"], ">" * (full["status"] == "UNKNOWN")
    return [
        file.stem,
        *(f"{mark}{core_seconds:.0f}", f"{found.core_seconds:.0f}"),
        f"{low:.0f} to {high or float('inf'):.0f}",
        f"{found.spent_core_seconds / core_seconds:.1%}",
        *(f"{mark}{full[str(WORKERS)]:.1f}", f"{found.wall_seconds:.1f}"),
    ]


if __name__ == "__main__":
    results = json.loads(Path(sys.argv[2]).read_text())
    rows = [compare(Path(sys.argv[1], name), row["shipped"]) for name, row in results.items()]
    print(table(COLUMNS, rows))
