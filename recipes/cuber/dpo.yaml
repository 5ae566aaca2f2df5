# DPO for the cuber, which evens out its cubes afterwards: work counts for more than balance.
# Run:      accelerate launch recipes/cuber/dpo.yaml --dataset DATA --model_name_or_path SFT --output_dir DIR
# Needs:    the output of recipes/cuber/sft.yaml, and a dataset from `varselect label`
# Hardware: any CPU
launcher: r"""
stage: dpo
dataset: runs/cuber/first_data
model_name_or_path: runs/cuber/sft
output_dir: runs/cuber/dpo

reward: tree_work
beta: 0.1
margin: 0.2

num_train_epochs: 10
per_device_train_batch_size: 64
learning_rate: 1.0e-2
lr_scheduler_type: cosine
warmup_steps: 0.05
weight_decay: 0.05
logging_steps: 0.25
# Validation goes by the cube score, which is not what this run is after.
eval_strategy: "no"
load_best_model_at_end: false
# """; from varselect.launch import launch; launch(__file__, __name__)
