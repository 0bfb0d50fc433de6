#!/bin/bash
# One run per seed, each in its own folder under the first argument.
#   job=$(sbatch --parsable slurm/array.sbatch runs/seeds jammer-paper)
#   sbatch --dependency=afterany:$job --wrap='aoa gather runs/seeds/seed* --out=runs/seeds'
#SBATCH --job-name=aoa-array
#SBATCH --array=0-2
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=2
#SBATCH --time=04:00:00
# Two minutes before the limit, SLURM tells the run to save. The run then requeues its own job.
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -e

folder=$1
shift
exec srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    aoa run "$@" --seed="$SLURM_ARRAY_TASK_ID" --out="$folder/seed$SLURM_ARRAY_TASK_ID"
