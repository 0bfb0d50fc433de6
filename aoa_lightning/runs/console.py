"""Progress on standard error, and silence from libraries."""

import logging
import sys
import warnings

from tqdm import tqdm

from aoa_lightning.runs import ranks

_LIGHTNING_ADVICE = (
    r".*does not have many workers.*",
    r".*number of training batches.*",
    r".*resuming from a checkpoint that ended before.*",
    r".*module\(s\) in eval mode.*",
    r".*defined a `validation_step` but have no.*",
    r".*GPU available but not used.*",
    r".*`srun` command is available.*",
    r".*LeafSpec.*",
)


def say(message: str) -> None:
    """Tell the user something, once for all ranks."""
    if ranks.rank() == 0:
        tqdm.write(message, file=sys.stderr)


def progress(name: str, total: int | None, initial: int = 0, unit: str = "step") -> tqdm:
    """A bar that appears once work has taken a second, and updates a log file twice a minute."""
    terminal = sys.stderr.isatty()
    pause_s = 0.2 if terminal else 30.0
    return tqdm(
        desc=name,
        total=total,
        initial=initial,
        unit=unit,
        leave=False,
        delay=max(1.0, pause_s),
        mininterval=pause_s,
        maxinterval=pause_s,
        disable=ranks.rank() > 0,
        bar_format=None if terminal else "{desc}: {n_fmt}/{total_fmt} [{elapsed}<{remaining}]\n",
    )


def quiet_libraries() -> None:
    """Drop Lightning's banners, and its advice that does not apply to `Batches` and `Resume`."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for pattern in _LIGHTNING_ADVICE:
        warnings.filterwarnings("ignore", pattern)
