"""A run's track model: saving it, and teaching it more."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.learners.store import load_estimator, save_estimator
from aoa_lightning.predictors.tracks import MODEL, features_for
from aoa_lightning.runs.finetune import before_and_after
from aoa_lightning.runs.results import Results
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.source import Source
from aoa_lightning.studies._online.data import main_part


def describe(
    data: ArrayDataModule, table: FeatureTable, earlier: dict[str, Any] | None = None
) -> dict[str, Any]:
    """What reading new files as in training takes, and each track's region.

    ``earlier`` describes the model that this one grew from, whose tracks keep their regions.
    """
    regions = dict(zip(table.track.tolist(), table.region.tolist(), strict=True))
    return {
        "features": data.features,
        "width": table.x(data.features).shape[1],
        "layout": data.remember(),
        "regions": (earlier["regions"] if earlier else {}) | regions,
    }


def save_model(run: Run, estimator: Any, meta: dict[str, Any]) -> None:
    """Write ``models/model.npz``. The estimator's labels are track names."""
    with run.write(f"models/{MODEL}") as path:
        save_estimator(path, estimator, meta)


@dataclass
class ContinueOptions:
    """The stream learner goes on learning, from all of the data but its test blocks."""


def continue_learning(
    run: Run, source: Source, data: ArrayDataModule, options: ContinueOptions
) -> Results:
    """``aoa finetune`` for a run whose model is a `StreamingLDA`."""
    before, meta = load_estimator(source.models / MODEL)
    if not hasattr(before, "partial_fit"):
        raise InputError(f"the model of {source.path} cannot go on learning; use --deploy=online")
    after = deepcopy(before)
    table = main_part(data, "development")
    after.partial_fit(features_for(meta, table), table.track)
    grown = describe(data, table, meta)
    save_model(run, after, meta | {"regions": grown["regions"], "layout": grown["layout"]})
    errors = {}
    for domain, domain_data in (("target", data), ("source", source.data())):
        if domain_data is not None:
            test = main_part(domain_data, "test")
            for moment, model in (("before", before), ("after", after)):
                wrong = model.predict(features_for(meta, test)) != test.track
                errors[moment, domain] = float(wrong.mean())
    return before_and_after(errors, "error_rate")
