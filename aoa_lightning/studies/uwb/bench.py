"""What the study's parts share: one data set, its features, and the steps that fit methods."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.uwb import CIRDataModule, columns
from aoa_lightning.errors import InputError
from aoa_lightning.features.cir import FROM_RANGE, physical_features
from aoa_lightning.io.uwb import CIRs
from aoa_lightning.learners.uwb.heads import Columns, Head, take
from aoa_lightning.learners.uwb.selection import Links, thinned
from aoa_lightning.modules.iins_vae import IInsVAE
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.uwb.options import Options

DEFAULT, NO_TRANSFER = "default", "IIns-VAE, no transfer"
PREDICT_BATCH = 1024


class Case(NamedTuple):
    """A trained network, and rows: those it learned from, others to adapt on, and a test set."""

    network: IInsVAE
    source: np.ndarray
    adapt: np.ndarray
    test: np.ndarray

    @property
    def train(self) -> np.ndarray:
        return np.union1d(self.source, self.adapt)


def described(record: CIRs, network: IInsVAE, run: Run) -> dict[str, np.ndarray]:
    """Every column that a `Head` may use: physical features, and the frozen network's outputs."""
    outputs = run.predict(network, Batches(columns(record), PREDICT_BATCH))
    best = outputs["probabilities"].argmax(1).numpy()
    return physical_features(record) | {
        "layer": outputs["layer"].numpy(),
        "bottleneck": outputs["bottleneck"].numpy(),
        "network_error_m": outputs["error_m"].numpy(),
        "network_label": np.array(network.hparams["classes"])[best],
    }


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

    @property
    def record(self) -> CIRs:
        return self.data.record

    @cached_property
    def scored(self) -> np.ndarray:
        return scored_rows(self.record)

    def network(self, name: str, source: CIRs) -> IInsVAE:
        """IIns-VAE trained on these CIRs, labelled or not."""
        classes = sorted(set(source.label.tolist()) - {""}) or self.data.classes
        return self.run.fit(
            name,
            lambda: IInsVAE(classes, **asdict(self.options.network)),
            Batches(columns(source, classes), self.data.batch_size, shuffle=True),
            epochs=self.options.epochs,
            independent=True,
        )

    def case(
        self, network: IInsVAE, source: np.ndarray, adapt: np.ndarray, test: np.ndarray
    ) -> Case:
        """The scored rows of three masks."""
        case = Case(network, *(np.flatnonzero(self.scored & m) for m in (source, adapt, test)))
        if not (len(case.adapt) and len(case.test)):
            raise InputError(
                f"{self.scored.sum()} labelled CIRs are too few to split; give each class and "
                "room several more"
            )
        return case

    def columns(self, case: Case) -> dict[str, np.ndarray]:
        return described(self.record, case.network, self.run)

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
