#!/bin/bash
# Four workers share one sweep through its folder. Together they run exactly --budget trials.
#   sbatch slurm/sweep.sbatch jammer --space=space.yaml --budget=40 --out=runs/sweep
#SBATCH --job-name=aoa-sweep
#SBATCH --array=0-3
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=2
#SBATCH --time=04:00:00
# Two minutes before the limit, SLURM tells the run to save. The run then requeues its own job.
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -e

# If a worker dies, another one continues its trial from the last checkpoint.
exec srun --cpus-per-task="$SLURM_CPUS_PER_TASK" aoa tune "$@"
