"""Train without each family in turn, and measure on that family's test states.

    python benchmarks/leave_one_out.py DATA --out DIR [--workers N]

The left-out family takes no part in SFT, DPO or the choice of checkpoint. A rerun resumes.
"""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd

import varselect
from varselect.data.dataset import Dataset
from varselect.runtime.catalogue import bundled
from varselect.runtime.workers import open_pool

EPOCHS = {"sft": 1, "dpo": 4}


def leave_out(family: str, data: str, out: Path) -> dict[str, float]:
    models = {stage: out / family / stage for stage in EPOCHS}
    for stage, folder in models.items():
        varselect.train(
            bundled(f"recipes/small/{stage}.yaml"),
            dataset=data,
            output_dir=folder,
            model_name_or_path=models["sft"] if stage == "dpo" else None,
            exclude_families=[family],
            num_train_epochs=EPOCHS[stage],
            disable_tqdm=True,
        )
    report = varselect.make_report(models, data, out / family / "report", families=[family])
    gaps = {name: row["reward_gap"] for name, row in report["selectors"].items()}
    return {"states": report["states"], **gaps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    families = sorted(Dataset.open(args.data).manifest["splits"]["test"]["states_by_family"])
    with open_pool(args.workers) as pool:
        rows = pool.executor.map(partial(leave_out, data=args.data, out=args.out), families)
        table = pd.DataFrame(rows, index=families)
    overall = table.mul(table.states, axis=0).sum() / table.states.sum()
    table.loc["all"] = {**overall, "states": table.states.sum()}
    print("Reward gap on the family that was left out")
    print(table.astype({"states": int}).round(3).to_string())


if __name__ == "__main__":
    main()
