"""The UJI long-term layout."""

from collections.abc import Sequence
from pathlib import Path

from aoa_lightning.datamodules.rss.base import RSSDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.io import uji
from aoa_lightning.io.cells import fold
from aoa_lightning.io.fingerprints import Unit
from aoa_lightning.io.scans import Period, Scans, join
from aoa_lightning.runs.console import say


class UJILongTerm(RSSDataModule):
    """Monthly Wi-Fi surveys in the layout of the UJI library data set (Mendoza-Silva et al.).

    Args:
        root: The folder that holds ``db/MM/trn01rss.csv``, or the archive, or the archive's folder.
        periods: The months to learn, in turn. By default all.
        train: Each month's training sets.
        test: Each month's test sets. If a month has none, positions are held out of every month.
        batch_size: Of the loaders.
    """

    def __init__(
        self,
        root: str = "data/uji_longterm",
        periods: Sequence[int] | None = None,
        train: Sequence[str] = ("trn01",),
        test: Sequence[str] = ("tst01", "tst02", "tst03", "tst04", "tst05"),
        batch_size: int = 128,
    ) -> None:
        super().__init__(periods, batch_size=batch_size)
        self.root = Path(root)
        self.train_sets, self.test_sets = list(map(fold, train)), list(map(fold, test))
        if both := set(self.train_sets) & set(self.test_sets):
            raise InputError(f"{min(both)} is in both --data.train and --data.test; keep it in one")

    def read(self) -> list[Period]:
        months = None if self.chosen is None else [int(month) for month in self.chosen]
        sets = uji.read_uji(self.root, months, [*self.train_sets, *self.test_sets])
        train, test = (
            {str(month): [own[n] for n in names if n in own] for month, own in sets.items()}
            for names in (self.train_sets, self.test_sets)
        )
        for month, own in sets.items():
            if not train[str(month)]:
                raise InputError(
                    f"month {month} in {self.root} has none of {self.train_sets}; set --data.train"
                )
            if absent := [name for name in (*self.train_sets, *self.test_sets) if name not in own]:
                say(f"Month {month} has no {', '.join(absent)}.")
        _check_columns(self.root, sets)
        if not all(test.values()):
            say("Not every month has test sets, so positions are held out of the training sets.")
            return self.carve({month: join(parts) for month, parts in train.items()})
        return [Period(month, join(train[month]), join(test[month])) for month in train]

    def read_scans(self, path: Path, known: Sequence[str], unit: Unit) -> Scans:
        return uji.read_levels(path)


def _check_columns(root: Path, sets: dict[int, dict[str, Scans]]) -> None:
    """Only its column identifies an access point, so a missing column shifts all that follow."""
    counts = set()
    for month, own in sets.items():
        widths = {name: len(scans.access_points) for name, scans in own.items()}
        if len(set(widths.values())) > 1:
            raise InputError(
                f"the rss files of month {month} in {root} differ in their number of columns "
                f"({widths}); give each the same access points"
            )
        counts |= set(widths.values())
    if len(counts) > 1:
        say(f"Months have {min(counts)} to {max(counts)} columns, which are matched from the left.")
