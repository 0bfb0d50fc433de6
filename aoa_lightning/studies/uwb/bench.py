"""What the study's parts share: one data set, its features, and the steps that fit methods."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.uwb import CIRDataModule, columns
from aoa_lightning.errors import InputError
from aoa_lightning.features.cir import FROM_RANGE, physical_features
from aoa_lightning.io.uwb import CIRs
from aoa_lightning.learners.uwb.heads import Columns, Head, take
from aoa_lightning.learners.uwb.selection import Links, thinned
from aoa_lightning.modules.iins_vae import IInsVAE
from aoa_lightning.predictors.uwb import network_columns
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.parallel import side_by_side
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.uwb.options import Options

DEFAULT, NO_TRANSFER = "default", "IIns-VAE, no transfer"
Steps = Sequence[Callable[[], Any]]


class Training(NamedTuple):
    """A network's name, and what it trains on: some rows of a record, labelled or not."""

    name: str
    record: CIRs
    rows: np.ndarray


class Case(NamedTuple):
    """A network, and rows: those it learns from, others to adapt on, and a test set."""

    network: Training
    source: np.ndarray
    adapt: np.ndarray
    test: np.ndarray

    @property
    def train(self) -> np.ndarray:
        return np.union1d(self.source, self.adapt)


def scored_rows(record: CIRs) -> np.ndarray:
    """Mask of the labelled CIRs that have a range, or whose link has no range at all."""
    ranged = np.isfinite(record.range_m)
    return (record.label != "") & (ranged | ~np.isin(record.link, np.unique(record.link[ranged])))


@dataclass
class Bench:
    """Rows are indices into ``record``."""

    run: Run
    data: CIRDataModule
    options: Options
    networks: dict[str, IInsVAE] = field(default_factory=dict)

    @property
    def record(self) -> CIRs:
        return self.data.record

    @cached_property
    def scored(self) -> np.ndarray:
        return scored_rows(self.record)

    @cached_property
    def features(self) -> dict[str, np.ndarray]:
        return physical_features(self.record)

    def train(self, trainings: Iterable[Training]) -> None:
        """Fill ``networks``. A training may be listed several times."""
        distinct = {training.name: training for training in trainings}
        order = sorted(distinct, key=lambda name: -distinct[name].rows.sum())
        fits = [partial(self._trained, distinct[name]) for name in order]
        self.networks |= zip(order, side_by_side(self.run, "networks", fits), strict=True)

    def stages(self, groups: Mapping[str, Steps]) -> dict[str, list[Any]]:
        """The results of independent steps, in their groups."""
        tasks = [
            partial(self.run.stage, f"{name} {number}", step)
            for name, steps in groups.items()
            for number, step in enumerate(steps, start=1)
        ]
        results = iter(side_by_side(self.run, "classifiers", tasks))
        return {name: [next(results) for _ in steps] for name, steps in groups.items()}

    def case(
        self, network: Training, source: np.ndarray, adapt: np.ndarray, test: np.ndarray
    ) -> Case:
        """The scored rows of three masks."""
        case = Case(network, *(np.flatnonzero(self.scored & m) for m in (source, adapt, test)))
        if not (len(case.adapt) and len(case.test)):
            raise InputError(
                f"{self.scored.sum()} labelled CIRs are too few to split; give each class and "
                "room several more"
            )
        return case

    def columns(self, network: Training) -> dict[str, np.ndarray]:
        """Every column that a `Head` may use, for all rows."""
        return self.features | network_columns(self.record, self.networks[network.name], self.run)

    def capped(
        self, rows: np.ndarray, most: int | None = None, per_link: float = np.inf
    ) -> np.ndarray:
        """At most so many of these rows (by default ``max_labels``), evenly over their links."""
        most = most or self.options.max_labels
        return rows[thinned(self.record.link[rows], most, self.run.seed, per_link)]

    def links(self, case: Case, rows: np.ndarray, leaky: bool = False) -> Links:
        """For the default's inner folds. The paper's protocol treats each row as its own link."""
        names = rows if leaky else self.record.link[rows]
        return Links(names, ~np.isin(rows, case.source))

    def _trained(self, training: Training) -> IInsVAE:
        record = training.record[training.rows]
        classes = sorted(set(record.label.tolist()) - {""}) or self.data.classes
        return self.run.fit(
            training.name,
            lambda: IInsVAE(classes, **asdict(self.options.network)),
            Batches(columns(record, classes), self.data.batch_size, shuffle=True),
            epochs=self.options.epochs,
            independent=True,
        )


def answers(
    heads: Mapping[str, Head], table: Columns, target: np.ndarray, fit: np.ndarray, test: np.ndarray
) -> pd.DataFrame:
    """Each head, fitted on some rows and applied to others, which index the result."""
    known, asked = take(table, fit), take(table, test)
    rangeless = bool(np.isnan(asked[FROM_RANGE[0]]).any())
    found = {
        name: head.fitted(known, target[fit], rangeless).predict(asked)
        for name, head in heads.items()
    }
    return pd.DataFrame(found, index=test)
