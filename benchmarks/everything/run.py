"""Time every feature through each of its interfaces, at its usual size and at ten times that.

    python benchmarks/everything/run.py --out DIR [--only NAME...]

Each run is a fresh process, so start-up counts. A time is the median of three runs, unless the
first takes over 15 s. Memory is the peak of what its processes hold together in that first run,
without the files that they map; reading it needs Linux. `push` goes to the tests' Hub, on loopback.
Results are stored as they come, so the same command resumes. DIR/report.md has the table.
"""

import argparse
import json
from pathlib import Path

from features import FEATURES, calls
from inputs import SCALES, write_formulas, write_models
from measuring import measure

from varselect.runtime import markdown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", nargs="*", help="these features; later ones need earlier ones")
    args = parser.parse_args()
    folder = args.out.absolute()
    if not (stored := folder / "results.json").exists():
        write_formulas(folder)
        write_models(folder)
    results, rows = json.loads(stored.read_text()) if stored.exists() else {}, []
    for feature in (f for f in FEATURES if not args.only or f.name in args.only):
        row = {"command": "", "Python": "", "recipe": ""}
        for interface, call in calls(feature).items():
            keys = [f"{feature.name}, {interface}, {scale}" for scale in SCALES]
            for scale, key in zip(SCALES, keys, strict=True):
                if key not in results:
                    # Later features take the command's output as their input.
                    suffix = "" if interface == "command" else f"-{interface}"
                    out = f"{feature.name.replace(' ', '-')}-{scale}{suffix}"
                    line = call.format(n=feature.usual * scale, s=scale, out=out)
                    results[key] = measure(line, folder / out)
                    stored.write_text(json.dumps(results, indent=1))
            row[interface] = " / ".join(f"{results[key][0]:.1f}" for key in keys)
            row.setdefault("MB", " / ".join(f"{results[key][1]:,.0f}" for key in keys))
        rows.append([feature.name, f"{feature.usual:,} {feature.unit}", *row.values()])
        print(*rows[-1], sep="\t", flush=True)
    header = ["Feature", "Usual size", "Command, s", "Python, s", "Recipe, s", "Command, MB"]
    (folder / "report.md").write_text(markdown.table(header, rows))


if __name__ == "__main__":
    main()
