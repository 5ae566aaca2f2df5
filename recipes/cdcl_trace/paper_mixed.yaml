# A CDCL-trace model of the paper's size, on whole calls of all three procedures.
# Run:      accelerate launch recipes/cdcl_trace/paper_mixed.yaml
# Needs:    nothing
# Hardware: written for one GPU; never trained in full. See small.yaml for a CPU.
launcher: r"""
stage: cdcl_trace
output_dir: runs/cdcl_trace/paper_mixed

backbone:
  model_type: gpt_neox
  num_hidden_layers: 12
  num_attention_heads: 8
  hidden_size: 256
  intermediate_size: 1024
  max_position_embeddings: 4096
trace_context: call
position_gap: 8

# About 1.2 million traces. The optimiser's settings are ours.
max_steps: 37500
per_device_train_batch_size: 11
learning_rate: 5.0e-4
weight_decay: 0.02
lr_scheduler_type: cosine
warmup_steps: 0.02
bf16: true
eval_steps: 0.02
logging_steps: 0.002
# """; from varselect.launch import launch; launch(__file__, __name__)
