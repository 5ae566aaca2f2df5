"""One trainer for every objective of a selector. It validates by the score of the picks."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm
from transformers import EvalPrediction, TrainerCallback

from varselect.checkpoints.integrity import seal_checkpoint
from varselect.data.dataset import mean_drawn_score
from varselect.data.scores import pair_accuracy
from varselect.runtime.activations import Activations
from varselect.runtime.checksums import is_intact, seal
from varselect.runtime.files import replacing
from varselect.selector.adapters import ADAPTER_FOLDER, merged, save_classifier_config
from varselect.selector.checkpoint import is_checkpoint, save_checkpoint
from varselect.selector.encoding import ENCODINGS
from varselect.selector.modeling_varselect import slot_log_probs
from varselect.training.base_trainer import BaseTrainer
from varselect.training.selector.examples import Examples, collate
from varselect.training.selector.keys import SelectorKeys, SelectorPlan
from varselect.training.selector.objective import IGNORED, Objective
from varselect.training.selector.preview import preview
from varselect.training.selector.sampler import StepSampler
from varselect.training.selector.setup import make_trainable, prepare, starting_checkpoint

OWN_REWARD = "own_reward"


class SelectorTrainer(BaseTrainer, stages=("sft", "dpo", "grpo")):
    keys_class = SelectorKeys
    loss_is_scaled_for_ga = True

    def __init__(self, plan: SelectorPlan, prepared: Any = None) -> None:
        """A benchmark may give its own model and examples, as `prepare` would."""
        model, train, validation = prepared or prepare(plan)
        self.metrics = plan.keys.metrics
        if plan.keys.has_own_reward:
            self.metrics += (OWN_REWARD,)
            # By the cube score, a run that has learned another reward well might keep its start.
            if plan.training.metric_for_best_model == "reward":
                plan.training.metric_for_best_model = OWN_REWARD
        super().__init__(
            model,
            plan,
            data_collator=collate,
            train_dataset=train,
            eval_dataset=validation,
            processing_class=train.encoding.tokenizer,
            compute_metrics=self._validation_metrics,
            callbacks=[_Preparation(self)],
        )
        self.examples, self.validation = train, validation
        self.objective: Objective = train.objective
        self.families = sorted(set(train.states.metadata["family"][train.indices]))
        strategy, repeats = self.args.train_sampling_strategy, plan.keys.num_iterations
        self.sampler = StepSampler(
            train.lengths, plan.examples_per_step, strategy, repeats, plan.data_seed
        )

    @property
    def has_trained_start(self) -> bool:
        return self.plan.start is not None and is_checkpoint(self.plan.start)

    @classmethod
    def known_metrics(cls, keys: SelectorKeys) -> tuple[str, ...]:
        more = ["loss"] * (keys.stage != "grpo") + [OWN_REWARD] * keys.has_own_reward
        return (*keys.metrics, *more)

    @classmethod
    def preview(cls, plan: SelectorPlan) -> tuple[Any, int]:
        return preview(plan)

    @staticmethod
    def activations(keys: SelectorKeys, config: Any) -> Activations:
        return ENCODINGS[config.encoding].activations(config)

    def save_result(self) -> None:
        folder, has_adapter = self.plan.folder, self.plan.model.use_peft
        self.save_model(str(folder / ADAPTER_FOLDER if has_adapter else folder))
        if has_adapter and self.args.should_save:
            seal_checkpoint(folder / ADAPTER_FOLDER)
            # The trained copy may be sharded over ranks, so the merge starts from a whole one.
            base, encoding = starting_checkpoint(self.plan)
            save_checkpoint(merged(base, folder / ADAPTER_FOLDER), encoding, folder)

    def save_start(self) -> None:
        model, encoding = starting_checkpoint(self.plan)
        save_checkpoint(model, encoding, self.plan.folder)
        if self.plan.model.use_peft:  # A new adapter changes nothing.
            adapted = make_trainable(model, self.plan.model)
            adapted.save_pretrained(folder := self.plan.folder / ADAPTER_FOLDER)
            save_classifier_config(adapted, folder)

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        super()._save(output_dir, state_dict)
        if self.args.should_save:
            save_classifier_config(self.model, Path(output_dir or self.plan.folder))

    def train(self, *args: Any, **kwargs: Any) -> Any:
        with self.examples.states.keeping_workers():  # GRPO scores new picks in every step.
            return super().train(*args, **kwargs)

    def compute_loss(
        self,
        model: Any,
        inputs: dict[str, Any],
        return_outputs: bool = False,
        num_items_in_batch: Any = None,
    ) -> Any:
        log_probs = self._log_probs(model, inputs)
        total = self.objective.total_loss(log_probs, inputs, self.state.global_step)
        self.check_loss(total)
        if num_items_in_batch is None:
            items = (inputs["labels"] != IGNORED).sum().clamp(min=1)
        else:
            # The count spans all accumulation steps and devices, whose gradients get averaged.
            devices = self.args.world_size if self.args.average_tokens_across_devices else 1
            items = num_items_in_batch.clamp(min=1).sum() / devices
        return (total / items, log_probs) if return_outputs else total / items

    @torch.no_grad()
    def prediction_step(
        self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any
    ) -> tuple[Tensor | None, Tensor, Tensor]:
        """Return the loss, each state's pick beside its net pairs won, and the states' indices."""
        inputs = self._prepare_inputs(inputs)
        if self.objective.has_validation_loss:
            loss, log_probs = self.compute_loss(model, inputs, return_outputs=True)
        else:
            loss, log_probs = None, self._log_probs(model, inputs)
        best = log_probs.masked_fill(~inputs["is_pickable"], -torch.inf).argmax(1, keepdim=True)
        picks = inputs["slots"].gather(1, best)[:, 0]
        won = torch.zeros_like(picks)
        if (slots := inputs.get("pair_slots")) is not None:
            sides = log_probs.gather(1, slots.clamp(min=0).flatten(1)).view_as(slots)
            chosen, rejected = sides.masked_fill(slots == IGNORED, -1e9).unbind(dim=2)
            won = (chosen - rejected).sign().sum(dim=1).to(picks.dtype)
        return loss, torch.stack([picks, won], dim=1), inputs["index"][:, 0]

    def attach_reference(self) -> None:
        """Run the starting weights over the examples once; a resumed run reads the result back."""
        splits = {"train": self.examples}
        if self.validation is not None and self.objective.has_validation_loss:
            splits["validation"] = self.validation
        for name, examples in splits.items():
            path = Path(self.args.output_dir or "", f"reference-{name}.npy")
            # The ranks must agree, since they share the pass.
            is_stored = self.state.global_step > 0 and is_intact(path)
            self.accelerator.wait_for_everyone()
            if is_stored:
                examples.reference = np.load(path, mmap_mode="r")
                continue
            examples.reference = self._all_log_probs(examples)
            if self.args.should_save:
                with replacing(path) as scratch, scratch.open("wb") as file:
                    np.save(file, examples.reference)
                seal(path)

    @torch.no_grad()
    def _all_log_probs(self, examples: Examples) -> NDArray[np.float32]:
        """[example, slot], the same on every rank."""
        model, width, rows = self.model_wrapped, examples.max_slots, []
        if self.state.global_step > 0:
            start = make_trainable(starting_checkpoint(self.plan)[0], self.plan.model)
            model = self.accelerator.prepare_model(start.to(self.args.device), evaluation_mode=True)
        model.eval()
        batches = self.get_test_dataloader(examples)
        for inputs in tqdm(batches, "Reference", delay=2, disable=not self.args.should_log):
            log_probs = self._log_probs(model, self._prepare_inputs(inputs))
            padded = torch.nn.functional.pad(log_probs, (0, width - log_probs.shape[1]))
            rows.append(self.accelerator.gather_for_metrics(padded).cpu())
        return torch.cat(rows).numpy()

    def _log_probs(self, model: Any, inputs: dict[str, Any]) -> Tensor:
        logits = model(inputs["tokens"], inputs["attention_mask"])
        if not logits.isfinite().all():
            row = int(logits.isfinite().all(dim=1).int().argmin())
            states = (self.examples if model.training else self.validation or self.examples).states
            source = states.metadata["source"].get(int(inputs["index"][row]), "the dataset")
            self.stop(f"the loss is not finite, as the logits overflowed on a state of {source}")
        return slot_log_probs(logits, inputs["slots"])

    def _get_train_sampler(self, *args: Any, **kwargs: Any) -> Any:
        is_plain = self.sampler.repeats == 1 and self.sampler.strategy != "group_by_length"
        return super()._get_train_sampler(*args, **kwargs) if is_plain else self.sampler

    def _get_eval_sampler(self, eval_dataset: Any) -> Any:
        # The reference is stored by position, so its pass must keep the examples' order.
        return torch.utils.data.SequentialSampler(eval_dataset)

    def _validation_metrics(self, prediction: EvalPrediction) -> dict[str, float]:
        assert self.validation is not None
        states, indices = self.validation.states, np.asarray(prediction.label_ids).tolist()
        metadata, (picks, won) = states.metadata.loc[indices], np.transpose(prediction.predictions)
        found = {"top1": (metadata["expert_variable"] == picks).mean()}
        if "reward" in self.metrics:
            found["reward"] = float(np.mean(states.score_picks(indices, picks.tolist())))
            found["reward_gap"] = found["reward"] - mean_drawn_score(metadata).mean()
        if "pair_accuracy" in self.metrics:
            count = sum(len(pairs) for pairs in map(states.pairs, indices) if pairs is not None)
            found["pair_accuracy"] = pair_accuracy(int(won.sum()), count)
        if OWN_REWARD in self.metrics:
            reward, rows = self.plan.keys.reward_function, zip(indices, picks.tolist(), strict=True)
            found[OWN_REWARD] = float(np.mean([states.rewards(at, [v], reward) for at, v in rows]))
        return found


class _Preparation(TrainerCallback):
    def __init__(self, trainer: SelectorTrainer) -> None:
        self.trainer = trainer

    def on_train_begin(self, *args: Any, **kwargs: Any) -> None:
        # Only now is the model on its devices.
        if self.trainer.objective.needs_reference:
            self.trainer.attach_reference()

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.trainer.sampler.epoch = epoch = int(state.epoch or 0)
        # Seeded by epoch and state, a resumed run meets the copies that it would have met.
        if self.trainer.objective.augments:
            self.trainer.examples.shuffle_seed = (args.seed, epoch)
