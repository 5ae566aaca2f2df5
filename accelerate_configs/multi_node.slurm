#!/bin/bash
# Launch a recipe on several nodes under Slurm. Never run on a cluster.
# Run: sbatch accelerate_configs/multi_node.slurm recipes/dpo.yaml [--key value]
# It asks for all of each node's memory, and a day. Options of sbatch replace those.
# A job that is requeued or submitted again resumes from its last checkpoint.
#SBATCH --job-name=varselect
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=24:00:00
#SBATCH --requeue
set -euo pipefail

head_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

# The rank is in single quotes because each node must expand its own.
srun bash -c 'exec accelerate launch --machine_rank "$SLURM_NODEID" "$@"' launch \
    --config_file accelerate_configs/multi_node.yaml \
    --num_machines "$SLURM_NNODES" \
    --num_processes "$((SLURM_NNODES * SLURM_GPUS_ON_NODE))" \
    --main_process_ip "$head_node" \
    --main_process_port "$((20000 + SLURM_JOB_ID % 10000))" \
    "$@"
