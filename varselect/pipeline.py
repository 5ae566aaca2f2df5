"""The main job from end to end: label, train by SFT and then DPO, and report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from varselect.data.labelling import label
from varselect.errors import InputError
from varselect.report.build import make_report
from varselect.runtime.catalogue import bundled
from varselect.runtime.files import PathLike
from varselect.training.run import train


def quickstart(
    out: PathLike, paths: Sequence[PathLike] = (), *, workers: int | None = None
) -> dict[str, Any]:
    """Write `out`/{data,sft,dpo,report} from `paths` or generated formulas; return the report."""
    data, sft, dpo = (Path(out, step) for step in ("data", "sft", "dpo"))
    manifest = label(paths or bundled("data_prep/quickstart.yaml"), data, workers=workers)
    if manifest["failures"]:
        raise InputError("some files were refused. Mend or remove them, and run this again.")
    train(bundled("recipes/small/sft.yaml"), dataset=data, output_dir=sft)
    train(bundled("recipes/small/dpo.yaml"), dataset=data, output_dir=dpo, model_name_or_path=sft)
    return make_report({"sft": sft, "dpo": dpo}, data, Path(out, "report"))
