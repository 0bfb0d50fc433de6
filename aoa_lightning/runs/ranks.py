"""Agreement between DDP ranks. Every rank runs the whole study, and only rank 0 writes."""

import sys
from collections.abc import Callable
from datetime import timedelta
from functools import cache
from typing import Any, cast

from aoa_lightning.errors import InputError


def rank() -> int:
    """This process's global rank."""
    return dist.get_rank() if (dist := _distributed()) else 0


def count() -> int:
    """The number of ranks."""
    return dist.get_world_size() if (dist := _distributed()) else 1


def any_rank(*flags: bool) -> list[bool]:
    """For each flag, whether any rank has it set."""
    if count() == 1:
        return list(flags)
    import torch

    votes = torch.tensor(flags, dtype=torch.int32)
    _distributed().all_reduce(votes, group=_cpu_group())
    return votes.bool().tolist()


def from_first[T](compute: Callable[[], T]) -> T:
    """Call ``compute`` on rank 0, and give every rank its result or its error."""
    if count() == 1:
        return compute()
    outcome: list[Any] = [None, None]
    if rank() == 0:
        try:
            outcome[0] = compute()
        except (InputError, OSError) as error:
            outcome[1] = error
    _distributed().broadcast_object_list(outcome, src=0, group=_cpu_group())
    if outcome[1] is not None:
        raise outcome[1]
    return cast(T, outcome[0])


def _distributed() -> Any:
    """``torch.distributed`` if this process is one of several ranks. It does not import torch."""
    dist = sys.modules.get("torch.distributed")
    # A stop signal may ask while the module is still being imported.
    return dist if dist and getattr(dist, "is_initialized", bool)() else None


@cache
def _cpu_group() -> Any:
    """Flags travel outside NCCL, so that they neither stall a GPU nor meet its short timeout."""
    return _distributed().new_group(backend="gloo", timeout=timedelta(days=1))
