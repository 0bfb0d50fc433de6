"""Progress on standard error, and silence from libraries."""

import logging
import sys
import warnings

from tqdm import tqdm

from aoa_lightning.io.progress import progress_bar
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
    if ranks.rank() == 0:  # only a terminal needs its bars cleared and drawn again
        (tqdm.write if sys.stderr.isatty() else print)(message, file=sys.stderr)


def progress(name: str, total: int | None, initial: int = 0, unit: str = "step") -> tqdm:
    """One bar for all ranks."""
    return progress_bar(name, total, initial, unit, hidden=ranks.rank() > 0)


def quiet_libraries() -> None:
    """Drop Lightning's banners, and its advice that does not apply to `Batches` and `Resume`."""
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for pattern in _LIGHTNING_ADVICE:
        warnings.filterwarnings("ignore", pattern)
