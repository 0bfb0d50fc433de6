#!/bin/bash
# One study on one GPU. Activate the environment that has `aoa`, then:
#   sbatch slurm/one-gpu.sbatch jammer-paper --out=runs/jammer-paper
#SBATCH --job-name=aoa-run
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
# Two minutes before the limit, SLURM tells the run to save. The run then requeues its own job.
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -e

# SLURM signals the processes that srun starts, and not this shell.
exec srun --cpus-per-task="$SLURM_CPUS_PER_TASK" aoa run "$@"
