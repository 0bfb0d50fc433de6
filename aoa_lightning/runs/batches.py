"""Batches that are a function of seed, epoch, step and rank."""

import signal
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from aoa_lightning.errors import InputError
from aoa_lightning.runs import ranks
from aoa_lightning.runs.signals import STOP_SIGNALS

RESIDENT_BYTES = 2 << 30


class Batches(Dataset):
    """Dictionaries of tensors, cut from columns of equal length, with no per-sample loading.

    Args:
        columns: Arrays and tensors stay in memory, and up to 2 GiB of them on the training device.
            A ``np.memmap``, or any other object that an index array selects from, is read batch
            by batch.
        batch_size: Samples per step over all ranks. A last batch too small to give every rank
            two samples joins the one before it, so no sample is dropped or repeated.
        shuffle: Draw a new order each epoch.
        workers: Processes that read batches ahead.
    """

    def __init__(
        self, columns: Mapping[str, Any], batch_size: int, shuffle: bool = False, workers: int = 0
    ) -> None:
        lengths = {name: len(column) for name, column in columns.items()}
        if len(set(lengths.values())) != 1:
            raise InputError(f"batches need columns of one length; got {lengths}")
        if batch_size < 1:
            raise InputError(f"batch_size must be at least 1; got {batch_size}")
        self.columns: dict[str, Any] = {name: _column(value) for name, value in columns.items()}
        self._source: dict[str, Any]
        self.rows = next(iter(lengths.values()))
        self.batch_size, self.shuffle, self.workers = batch_size, shuffle, workers
        self.seek(seed=0, epoch=0)
        self.release()

    def seek(self, seed: int, epoch: int, step: int = 0) -> None:
        """Choose where the next pass starts."""
        self._seed, self._epoch, self._step = seed, epoch, step

    def distribute(self, device: torch.device) -> None:
        """Yield only this rank's share of each batch, from ``device`` if the columns fit."""
        self._sharded = True
        tensors = {k: v for k, v in self._source.items() if isinstance(v, Tensor)}
        if not self.workers and sum(v.nbytes for v in tensors.values()) <= RESIDENT_BYTES:
            self._source = self._source | {k: v.to(device) for k, v in tensors.items()}

    def release(self) -> None:
        """Undo `distribute`."""
        self._sharded = False
        self._source = self.columns

    def __len__(self) -> int:
        steps, tail = divmod(self.rows, self.batch_size)
        return steps + (tail >= 2 * ranks.count() or (tail > 0 and steps == 0))

    def __getitem__(self, index: np.ndarray) -> dict[str, Tensor]:
        rows = torch.from_numpy(index)
        return {
            name: column.index_select(0, rows.to(column.device))
            if isinstance(column, Tensor)
            else torch.as_tensor(column[index])
            for name, column in self._source.items()
        }

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        indices = self._indices()
        self.seek(self._seed, self._epoch + 1)
        if self.workers:
            yield from DataLoader(
                self,
                batch_size=None,
                sampler=indices,
                num_workers=self.workers,
                multiprocessing_context="fork",  # the default would copy mapped files to each
                worker_init_fn=_leave_stopping_to_parent,
                generator=torch.Generator(),
            )
        else:
            yield from map(self.__getitem__, indices)

    def _indices(self) -> list[np.ndarray]:
        order = np.arange(self.rows)
        if self.shuffle:
            np.random.default_rng([self._seed, self._epoch]).shuffle(order)
        edges = [*range(0, len(self) * self.batch_size, self.batch_size), self.rows]
        batches = [order[start:stop] for start, stop in pairwise(edges[self._step :])]
        rank, count = ranks.rank(), ranks.count()
        if not self._sharded or count == 1:
            return batches
        # Every rank takes the whole of a batch that is too small to share.
        return [b[rank::count].copy() if len(b) >= 2 * count else b for b in batches]


def _column(value: Any) -> Any:
    if isinstance(value, np.ndarray) and not isinstance(value, np.memmap):
        return torch.from_numpy(np.require(value, requirements=["C", "W"]))
    return value


def _leave_stopping_to_parent(worker: int) -> None:
    """SLURM signals every process of a job. The parent needs its workers until it has saved."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
