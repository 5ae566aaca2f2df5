# The CDCL-trace model that ships: three layers that see one step at a time.
# Run:      accelerate launch recipes/cdcl_trace/small.yaml
# Needs:    nothing
# Hardware: a CPU with bf16; else pass --bf16 false
launcher: r"""
stage: cdcl_trace
output_dir: runs/cdcl_trace/small

backbone:
  model_type: gpt_neox
  num_hidden_layers: 3
  num_attention_heads: 4
  hidden_size: 128
  intermediate_size: 256
  max_position_embeddings: 256
  use_parallel_residual: false
  rope_parameters: {rope_type: default, rope_theta: 1000.0, partial_rotary_factor: 0.5}
# On a CPU in bf16 the fused kernel's backward pass is the slower one.
attn_implementation: eager
trace_context: step
samples_per_procedure: 8
position_gap: 24

max_steps: 11000
per_device_train_batch_size: 4
learning_rate: 3.0e-3
muon: true
weight_decay: 0.02
adam_beta2: 0.98
lr_scheduler_type: linear
warmup_steps: 100
use_cpu: true
bf16: true
logging_steps: 0.05
# """; from varselect.launch import launch; launch(__file__, __name__)
