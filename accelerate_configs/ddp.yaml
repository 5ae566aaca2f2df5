# Eight GPUs, each with the whole model, which suits LoRA.
# Never run on a GPU. Pass --num_processes for another number of them.
# Run: accelerate launch --config_file accelerate_configs/ddp.yaml recipes/dpo.yaml --use_peft true
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
mixed_precision: bf16
num_processes: 8
num_machines: 1
rdzv_backend: static
same_network: true
main_process_ip: 127.0.0.1
