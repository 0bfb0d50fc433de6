"""One module per ``aoa`` command. Each exposes ``main(argv)``."""

from pathlib import Path

COMMANDS = {
    "run": "run a study, or continue it from where it stopped",
    "features": "extract angles and covariance features from recordings",
    "predict": "apply a run's model to new files",
    "inspect": "describe a recording and print a starting YAML for it",
    "finetune": "adapt a run's or checkpoint's model to another domain",
    "tune": "search a study's options with Optuna",
    "submit": "send any of these commands to SLURM",
    "gather": "join several runs into one report with intervals",
    "fit": "train one module on one DataModule (LightningCLI)",
    "validate": "validate a checkpoint (LightningCLI)",
    "test": "test a checkpoint (LightningCLI)",
    "doctor": "check versions, devices, kernels, SLURM and W&B",
}
RESUMABLE = ("run", "finetune", "tune", "fit")  # they save when told to stop


def user_path(text: str) -> Path:
    """A path from the command line. The shell leaves the ``~`` in ``--out=~/x`` as it is."""
    return Path(text).expanduser()
