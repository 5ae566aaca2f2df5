# The shipped NeuroSAT's second stage: it trains on both formulas of a pair, and learns to vote.
# Run:      accelerate launch recipes/neurosat/votes.yaml
# Needs:    the output of recipes/neurosat/assignments.yaml, or --model_name_or_path shipped-neurosat
# Hardware: a CPU with bf16 and a C++ compiler; else pass --bf16 false or --compile_step false
launcher: r"""
stage: neurosat
model_name_or_path: runs/neurosat/assignments
output_dir: runs/neurosat/votes

min_variables: 10
max_variables: 40
iterations: 26
vote_weight: 1
assignment_weight: 1
supervised_iterations: 4
data_seed: 1

max_steps: 1200
lr_scheduler_kwargs: {num_decay_steps: 1000, decay_type: linear}
per_device_train_batch_size: 16
learning_rate: 7.0e-4
muon: true
weight_decay: 0.01
adam_beta2: 0.98
lr_scheduler_type: warmup_stable_decay
warmup_steps: 50
use_cpu: true
bf16: true
compile_step: true
eval_steps: 0.25
logging_steps: 0.05
# """; from varselect.launch import launch; launch(__file__, __name__)
