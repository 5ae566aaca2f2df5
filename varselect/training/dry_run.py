"""All that can be tried before the first step. `recipes check` and `train` both go through here."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from itertools import product
from typing import Any

import torch
from transformers import Trainer, get_scheduler
from transformers.integrations import get_reporting_integration_callbacks
from transformers.integrations.deepspeed import unset_hf_deepspeed_config

from varselect.checkpoints.integrity import check_files
from varselect.errors import InputError, unknown_name
from varselect.runtime.files import PathLike, read_json
from varselect.runtime.runs import RUN_FILE, SUMMARY_FILE, check_folder
from varselect.training.base_trainer import TRAINERS
from varselect.training.estimate import Estimate, estimate
from varselect.training.plan import Plan
from varselect.training.preflight import preflight


def check_recipe(recipe: PathLike, flags: Sequence[str] = (), **overrides: Any) -> Estimate:
    """Refuse what `train` would refuse, or else estimate the steps and memory."""
    with redirect_stdout(sys.stderr):
        return dry_run(preflight(recipe, flags, **overrides))


def dry_run(plan: Plan[Any]) -> Estimate:
    """It writes nothing but caches, and downloads no selector's weights."""
    args, trainer = plan.training, TRAINERS[plan.keys.stage]
    known = trainer.known_metrics(plan.keys)
    if (metric := (args.metric_for_best_model or known[0]).removeprefix("eval_")) not in known:
        raise InputError(unknown_name("metric_for_best_model", metric, known))
    unset_hf_deepspeed_config()  # ZeRO-3 would shard a model as it is built.
    model, examples = trainer.preview(plan)
    expected = estimate(plan, model, examples)

    weights = [torch.zeros(1, requires_grad=True)]
    with _blaming("optim"):
        optimiser, options = Trainer.get_optimizer_cls_and_kwargs(args, model)
        if optimiser.__module__.startswith("torch."):
            optimiser(weights, **options)
    with _blaming("lr_scheduler_type and lr_scheduler_kwargs"):
        plain, steps = torch.optim.SGD(weights, args.learning_rate), expected.steps
        warmup = args.get_warmup_steps(steps)
        shape: Any = args.lr_scheduler_kwargs
        schedule = get_scheduler(args.lr_scheduler_type, plain, warmup, steps, shape)
        for factor, step in product(getattr(schedule, "lr_lambdas", ()), (warmup, steps - 1)):
            factor(step)
    with _blaming("report_to"):
        for reporter in get_reporting_integration_callbacks(args.report_to):
            reporter()

    if plan.is_remote:  # Its weights are compared once they are here.
        record = plan.folder / RUN_FILE
        digest = read_json(record).get("model_name_or_path") if record.is_file() else None
    else:
        digest = plan.start_digest
    check_folder(plan.folder, plan.identity(digest))
    if (plan.folder / SUMMARY_FILE).exists():
        check_files(plan.folder)
    return expected


@contextmanager
def _blaming(keys: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each optimiser, schedule and reporter has errors of its own.
        raise InputError(f"{keys}: {' '.join(str(error).split())[:300]}") from error
