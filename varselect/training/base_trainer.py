"""What the trainers of all models share: safe checkpoints, and keeping the best of them."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from accelerate.utils import send_to_device
from torch import Tensor
from torch.utils.data import Dataset, SequentialSampler
from transformers import PreTrainedModel, Trainer, TrainerCallback

from varselect.errors import InputError, unknown_name
from varselect.model.adapters import save_classifier_config
from varselect.training.muon import MuonWithAdam
from varselect.training.preflight import Plan


class BaseTrainer(Trainer):
    metrics: ClassVar[tuple[str, ...]]  # Those of a validation that the run's summary keeps.
    other_metrics: Collection[str] = ()

    def __init__(self, model: Any, plan: Plan, **parts: Any) -> None:
        best_by = (plan.training.metric_for_best_model or self.metrics[0]).removeprefix("eval_")
        if best_by not in (*self.metrics, *self.other_metrics):
            raise InputError(
                f"metric_for_best_model: {unknown_name('metric', best_by, self.metrics)}"
            )
        if plan.task.muon:
            parts["optimizers"] = (MuonWithAdam(model, plan.training), None)
        if isinstance(model, PreTrainedModel):
            # Some weights are renamed on saving, and the trainer would not find them on resuming.
            keeping_names = partial(model.save_pretrained, save_original_format=False)
            model.save_pretrained = keeping_names  # type: ignore[method-assign]
        super().__init__(model, plan.training, **parts)
        self.add_callback(_Checkpoints(plan.task.num_iterations))

    @property
    def num_examples_offered(self) -> int:
        return len(self.train_dataset)  # type: ignore[arg-type]

    @property
    def families(self) -> list[str]:
        """Those that it trains on."""
        raise NotImplementedError

    def check_loss(self, loss: Tensor) -> None:
        if not loss.isfinite():
            self.stop("the loss is not finite")

    def _prepare_inputs(self, inputs: dict[str, Any]) -> dict[str, Any]:
        # Under DeepSpeed the default would also round the reference and the features to bf16.
        return send_to_device(inputs, self.args.device)

    def _run_epoch(self, *args: Any, **kwargs: Any) -> None:
        # Resumed from a last step that lies within an epoch, the trainer would take one more.
        if self.state.global_step < self.state.max_steps:
            super()._run_epoch(*args, **kwargs)

    def _save_rng_state(self, output_dir: str) -> None:
        super()._save_rng_state(output_dir)
        # The state that marks a checkpoint as whole comes next, and must wait for every rank.
        self.accelerator.wait_for_everyone()

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        if self.args.should_save:
            # Under ZeRO-3 the model holds no weights of its own, and `state_dict` has them.
            for name, weights in (state_dict or self.model.state_dict()).items():  # type: ignore[union-attr]
                if not weights.isfinite().all():
                    self.stop(f"the weights of {name} are not finite")
            if state_dict == {}:
                raise InputError("ZeRO-3 gathered no weights. Set zero3_save_16bit_model: true.")
        super()._save(output_dir, state_dict)
        if self.args.should_save:
            save_classifier_config(self.model, Path(output_dir or self.args.output_dir or ""))

    def stop(self, cause: str) -> NoReturn:
        hint = "Use bf16 in place of fp16" if self.args.fp16 else "Lower learning_rate"
        raise InputError(
            f"stopped after step {self.state.global_step}: {cause}. {hint}, in a new output_dir. "
            f"The checkpoints in {self.args.output_dir} are from before this."
        )


class DrawingTrainer(BaseTrainer):
    """For examples that are drawn as they are needed. `draw` depends on the example's index alone,
    so that none is met twice, and a resumed run meets the same ones.
    """

    def __init__(self, model: Any, plan: Plan, draw: Callable[[int], Any], **parts: Any) -> None:
        stream = _Stream(draw, plan.training.max_steps * plan.examples_per_step)
        super().__init__(model, plan, train_dataset=stream, **parts)

    def validate(self) -> dict[str, float]:
        raise NotImplementedError

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        metrics = {f"eval_{name}": value for name, value in self.validate().items()}
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(
            self.args, self.state, self.control, metrics
        )
        return metrics

    def _get_train_sampler(self, *args: Any, **kwargs: Any) -> Any:
        return SequentialSampler(range(self.num_examples_offered))


class _Stream(Dataset[Any]):
    def __init__(self, draw: Callable[[int], Any], length: int) -> None:
        self._draw, self._length = draw, length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Any:
        return self._draw(index)


class _Checkpoints(TrainerCallback):
    """Tie saving to validation, so that the best weights can be kept, and fit both to GRPO."""

    def __init__(self, repeats: int) -> None:
        self.repeats = repeats
        self.waiting = (False, False)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        validates = control.should_evaluate or self.waiting[0]
        saves = control.should_save or self.waiting[1]
        if args.load_best_model_at_end:
            validates = saves = validates or saves
        # A checkpoint does not hold the sampled groups, so it waits for their last iteration.
        must_wait = state.global_step % self.repeats and not control.should_training_stop
        due, nothing = (validates, saves), (False, False)
        self.waiting, due = (due, nothing) if must_wait else (nothing, due)
        control.should_evaluate, control.should_save = due

    on_epoch_end = on_step_end
