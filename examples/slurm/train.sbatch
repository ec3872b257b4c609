#!/bin/bash
#SBATCH --nodes=1 --gpus-per-node=4 --cpus-per-task=16 --time=04:00:00 --requeue
# Trains on four GPUs, each with a quarter of every batch. Submitting it again resumes.
set -euo pipefail

torchrun --nproc-per-node 4 --master-addr 127.0.0.1 --master-port $((20000 + SLURM_JOB_ID % 20000)) \
    -m densnet train labels.zarr -o model --batch 64 --device cuda
