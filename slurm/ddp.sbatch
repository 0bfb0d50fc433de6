#!/bin/bash
# One study on several GPUs and nodes, with DDP. The run folder must be on a shared file system.
#   sbatch slurm/ddp.sbatch jammer-paper --out=runs/jammer-paper
#SBATCH --job-name=aoa-ddp
#SBATCH --nodes=2
# One task per GPU: keep these two numbers equal.
#SBATCH --ntasks-per-node=2
#SBATCH --gres=gpu:2
#SBATCH --cpus-per-task=2
#SBATCH --time=04:00:00
# Two minutes before the limit, SLURM tells the run to save. The run then requeues its own job.
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -e

# The run takes its numbers of nodes and devices from srun. If one rank fails, all end.
exec srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" aoa run "$@"
