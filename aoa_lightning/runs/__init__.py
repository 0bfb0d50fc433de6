"""Run folders: configuration, stages, resuming, reports, W&B, Optuna and SLURM."""
