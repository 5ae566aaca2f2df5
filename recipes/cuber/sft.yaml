# SFT of the selector that ships, on features that are quick enough for the cuber.
# Run:      accelerate launch recipes/cuber/sft.yaml --dataset DATA --output_dir DIR
# Needs:    a dataset from `varselect label`
# Hardware: any CPU
launcher: r"""
stage: sft
dataset: runs/cuber/first_data
output_dir: runs/cuber/sft

encoding: features
feature_set: quick_wide
shortlist_size: 40
backbone:
  model_type: qwen3
  hidden_size: 32
  intermediate_size: 64
  num_hidden_layers: 1
  num_attention_heads: 2
  num_key_value_heads: 2
  head_dim: 16
  vocab_size: 1

num_train_epochs: 2
per_device_train_batch_size: 32
per_device_eval_batch_size: 64
learning_rate: 2.0e-3
lr_scheduler_type: cosine
warmup_steps: 0.05
eval_steps: 0.34
logging_steps: 0.34
# """; from varselect.launch import launch; launch(__file__, __name__)
