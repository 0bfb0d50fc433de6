"""The saved model, which `predictors.localize` applies."""

from typing import Any

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.features.extract import Extractor
from aoa_lightning.learners.novelty import Novelty
from aoa_lightning.learners.positions import PositionRegressor
from aoa_lightning.learners.store import save_estimator
from aoa_lightning.predictors.localize import MODEL, novelty_kind
from aoa_lightning.runs.console import say
from aoa_lightning.studies.localize import positions
from aoa_lightning.studies.localize.pipelines import Outcome
from aoa_lightning.studies.localize.search import Search


def save_model(
    search: Search, data: ArrayDataModule, chosen: Outcome, regressor: PositionRegressor | None
) -> None:
    """Fit the chosen pipeline once more and write it, with what tells unknown windows."""
    table = data.table() if search.options.refit else search.table
    subcarriers = table.x("music").shape[1] // data.layout.subarrays
    kind = novelty_kind(chosen.kind)
    origin = Extractor(data.layout, device="cpu").of_white_noise(kind, subcarriers)
    parts: dict[str, Any] = {
        "hierarchy": search.fit(chosen.hierarchy, chosen.kind, table),
        "power": chosen.power,
        "novelty": Novelty(origin).fit(table.x(kind), table.track, search.folds_of(table)),
        "regressor": regressor and positions.fit_regressor(regressor, table),
    }
    widths = {name: table.x(name).shape[1] for name in (chosen.kind, kind)}
    meta = {"features": chosen.kind, "widths": widths, "layout": data.remember()}
    try:
        with search.run.write(MODEL) as path:
            save_estimator(path, parts, meta)
    except InputError as error:
        (search.run.folder / MODEL).unlink(missing_ok=True)
        say(f"note: no model is saved for `aoa predict`: {error}")
