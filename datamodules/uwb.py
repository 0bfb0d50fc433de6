"""UWB channel impulse responses, in folds that keep links apart."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aoa_lightning.datamodules.base import RadioDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.splits import group_folds
from aoa_lightning.features.cir import network_window
from aoa_lightning.io.digest import files_digest
from aoa_lightning.io.uwb import CIRs, decaranging, deep, ewine, read_cirs
from aoa_lightning.runs.console import say
from aoa_lightning.simulate.uwb import Campaign, simulate

if TYPE_CHECKING:
    from aoa_lightning.runs.batches import Batches


class CIRDataModule(RadioDataModule):
    """Base of UWB data. A subclass defines `read`.

    The loaders test on the first fold and validate on the second. Unlabelled links only train.

    Args:
        rooms: Keep only these rooms.
        folds: Number of folds of whole links.
        split_seed: Deals the links to the folds.
        batch_size: CIRs per step.
    """

    def __init__(
        self,
        rooms: list[str] | None = None,
        folds: int = 6,
        split_seed: int = 0,
        batch_size: int = 128,
    ) -> None:
        super().__init__()
        if folds < 3 or batch_size < 1 or split_seed < 0:
            raise InputError(
                "data.folds must be at least 3, data.batch_size 1 and data.split_seed 0; "
                f"got {folds}, {batch_size} and {split_seed}"
            )
        self.rooms, self.folds = rooms or [], folds
        self.split_seed, self.batch_size = split_seed, batch_size

    def read(self) -> CIRs:
        """All CIRs."""
        raise NotImplementedError

    def read_file(self, path: Path) -> CIRs:
        """The CIRs of one file, for ``aoa predict``."""
        return read_cirs(path)

    @property
    def caveat(self) -> str:
        """What a reader of the results must know about this data's links."""
        return ""

    @cached_property
    def record(self) -> CIRs:
        """The usable CIRs of the chosen rooms."""
        record = self.read()
        if self.rooms:
            record = record[np.isin(record.room, [room_named(record, name) for name in self.rooms])]
        if not (usable := record.usable).all():
            say(
                f"{np.sum(~usable)} of {len(record)} CIRs are left out, as they are silent or not "
                f"finite (the first is in {record.file[np.argmin(usable)]})."
            )
        if unlabelled := np.sum(usable & (record.label == "")):
            say(f"{unlabelled} CIRs have no label: the network learns from them, unscored.")
        return record if usable.all() else record[usable]

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(self.record.label.tolist()) - {""})

    @cached_property
    def fold(self) -> np.ndarray:
        """Each CIR's fold, stratified by label; -1 on a link with no label at all."""
        record, labelled = self.record, self.record.label != ""
        links = record.link[labelled]
        if len(self.classes) < 2 or len(set(links)) < self.folds:
            raise InputError(
                f"the data has {len(self.classes)} classes on {len(set(links))} labelled links, "
                f"but needs 2 classes and {self.folds} links; label more, or lower --data.folds"
            )
        dealt = group_folds(links, self.folds, record.label[labelled], self.split_seed)
        fold = np.full(len(record), -1)
        for number, part in enumerate(dealt):
            fold[np.isin(record.link, np.unique(links[part.test]))] = number
        return fold

    def model_args(self) -> dict[str, Any]:
        return {"classes": self.classes}

    def batches(self, rows: np.ndarray, shuffle: bool = False) -> "Batches":
        """These rows, as `modules.iins_vae.IInsVAE` takes them."""
        from aoa_lightning.runs.batches import Batches

        return Batches(columns(self.record[rows], self.classes), self.batch_size, shuffle)

    def train_dataloader(self) -> "Batches":
        return self.batches(~np.isin(self.fold, (0, 1)), shuffle=True)

    def val_dataloader(self) -> "Batches":
        return self.batches((self.fold == 1) & (self.record.label != ""))

    def test_dataloader(self) -> "Batches":
        return self.batches((self.fold == 0) & (self.record.label != ""))


def columns(record: CIRs, classes: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """Windows "x", labels "y" numbered as in ``classes`` (else -1), and range errors "error_m"."""
    numbers = {name: number for number, name in enumerate(classes)}
    y = np.array([numbers.get(name, -1) for name in record.label.tolist()], np.int64)
    return {"x": network_window(record), "y": y, "error_m": record.error_m.astype(np.float32)}


def room_named(record: CIRs, name: str) -> str:
    """The record's spelling of a room that the user named."""
    known = {room.casefold(): room for room in np.unique(record.room).tolist() if room}
    if name.casefold() not in known:
        remedy = f"use one of {', '.join(known.values())}" if known else "it names no rooms"
        raise InputError(f"the data has no room {name!r}; {remedy}")
    return known[name.casefold()]


class SimulatedCIR(CIRDataModule):
    """Clustered multipath in three rooms and outdoors, in the clear or behind an obstacle.

    Args:
        rooms: Any of big, medium, small and outdoor.
        materials: Any of LOS, glass, wood, wall and metal.
        links: Links per room and material.
        repeats: CIRs per link.
        snr_db: Peak signal-to-noise ratio at 1 m in free space.
        seed: Places the links.
    """

    source = "simulated"

    def __init__(
        self,
        rooms: tuple[str, ...] = Campaign.rooms,
        materials: tuple[str, ...] = Campaign.materials,
        links: int = Campaign.links,
        repeats: int = Campaign.repeats,
        snr_db: float = Campaign.snr_db,
        seed: int = 0,
        **options: Any,
    ) -> None:
        super().__init__(rooms=None, **options)
        self.campaign = Campaign(tuple(rooms), tuple(materials), links, repeats, snr_db, seed)

    def read(self) -> CIRs:
        return simulate(self.campaign)


class DecaRangingCIR(CIRDataModule):
    """DecaRanging logs, one per link, with labels.csv, pairs.csv, anchors.csv and tags.csv.

    Args:
        root: The folder that holds them, its parent, a tar archive of them, or that one's folder.
    """

    def __init__(self, root: str | Path, **options: Any) -> None:
        super().__init__(**options)
        self.root = Path(root).expanduser()

    def fingerprint(self) -> str:
        return files_digest(decaranging.find_files(self.root))

    def read(self) -> CIRs:
        return decaranging.read_campaign(self.root)


class EwineCIR(CIRDataModule):
    """Either eWINE data set: localization, or LOS/NLOS classification.

    Args:
        root: A folder with tag_room*.csv or uwb_dataset_part*.csv anywhere below it, or one file.
        layout: Which to read, if the folder has both.
    """

    def __init__(
        self, root: str | Path, layout: ewine.Layout | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.root, self.layout = Path(root).expanduser(), layout

    @property
    def caveat(self) -> str:
        if not any(" block " in link for link in np.unique(self.record.link)):
            return ""
        return "Blocks stand in for links where rows name no positions: every split of them leaks."

    def fingerprint(self) -> str:
        return files_digest(ewine.find_files(self.root, self.layout))

    def read(self) -> CIRs:
        return ewine.read_files(ewine.find_files(self.root, self.layout))


class DeepUWB(CIRDataModule):
    """The Deep UWB table. No code in its pickle can run.

    Args:
        root: dataset.pkl, or a folder with it anywhere below.
    """

    def __init__(self, root: str | Path, **options: Any) -> None:
        super().__init__(**options)
        self.root = Path(root).expanduser()

    @property
    def caveat(self) -> str:
        return "The file names no positions, so blocks of rows stand in for links and may leak."

    def fingerprint(self) -> str:
        return files_digest([deep.find_file(self.root)])

    def read(self) -> CIRs:
        return deep.read_file(deep.find_file(self.root))
