"""Saving a run's radio map, and teaching it a new survey without the old ones."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.rss import RSSDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.io.fingerprints import Unit
from aoa_lightning.io.scans import Period, Scans, heard_access_points, join
from aoa_lightning.learners.radio_map import RadioMap
from aoa_lightning.learners.store import load_estimator, save_estimator
from aoa_lightning.modules.checkpoint import build_module, restore
from aoa_lightning.modules.fingerprint import FingerprintRegressor
from aoa_lightning.predictors.rss import MAP_FILE
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.console import say
from aoa_lightning.runs.finetune import (
    FinetuneOptions,
    adapted,
    before_and_after,
    finetune,
    mean_error,
)
from aoa_lightning.runs.results import Metric, Results
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.source import Source
from aoa_lightning.studies.rss.learners import map_figures
from aoa_lightning.studies.rss.networks import rehearse
from aoa_lightning.studies.rss.options import DEFAULT, RehearsalOptions
from aoa_lightning.studies.rss.scores import errors_m


@dataclass
class UpdateOptions(FinetuneOptions):
    """Learning a new survey. The radio map has no options here; these steer the paper's network.

    Args:
        epochs: Passes over the new survey, in each of Algorithm 3's two fits.
        rehearsal: Algorithm 3. A share of 0 with a slowdown of 1 is plain fine-tuning.
    """

    epochs: int = 30
    rehearsal: RehearsalOptions = field(default_factory=RehearsalOptions)


def learns_test_scans(data: RSSDataModule) -> bool:
    """Whether the saved map also learns the scans that were held out of a user's surveys."""
    return data.carved and data.source == "measured"


def learned(model: RadioMap, data: RSSDataModule, whole: bool = False) -> RadioMap:
    """The model after each of the data's periods, calibrated. ``whole`` adds their test scans."""
    for period in data.surveys:
        survey = join([period.train, period.test]) if whole else period.train
        model = model.updated(survey, calibrate=period is data.surveys[-1], block_m=data.block_m)
    return model


def save_map(run: Run, model: RadioMap, data: RSSDataModule) -> None:
    meta = {"unit": data.unit, "floor_names": data.floor_names}
    with run.write(f"models/{MAP_FILE}") as path:
        save_estimator(path, model, meta | {"saw_test_scans": learns_test_scans(data)})


def update(run: Run, source: Source, data: RSSDataModule, options: UpdateOptions) -> Results:
    """Teach the source's radio map and network the data's periods, and score them on both sets."""
    if options.new_head:
        raise InputError("--new_head is for classifiers; this network gives positions")
    if not (source.models / MAP_FILE).is_file():
        say(f"{source.models} has no {MAP_FILE}, so only the network is fine-tuned.")
        return finetune(run, source, data, options)
    before, meta = load_estimator(source.models / MAP_FILE)
    _check_match(before, meta["unit"], data)
    data = _unlearned(before, data)
    old_network, network = _update_network(run, source, data, options)
    run.save_module("model", network)

    def timed() -> tuple[RadioMap, float]:
        began = time.perf_counter()
        return learned(before, data), time.perf_counter() - began

    after, update_s = run.stage("radio map", timed)
    whole = learns_test_scans(data)
    saved = run.stage("all scans", lambda: learned(before, data, whole)) if whole else after
    data.floor_names = data.floor_names | meta["floor_names"]
    save_map(run, saved, data)

    domains = {"target": data.surveys}
    if not meta["saw_test_scans"] and (old := source.data()) is not None:
        domains["source"] = old.surveys
    moments = {"before": (before, old_network), "after": (after, network)}
    maps, networks = {}, {}
    for domain, periods in domains.items():
        for moment, (model, module) in moments.items():
            maps[moment, domain] = _map_error_m(model, periods)
            test = _columns(join([period.test for period in periods]), module)
            networks[moment, domain] = mean_error(run, module, Batches(test, 1024))
    figures = map_figures(after, join([p.test for p in data.surveys])) | {"update_s": update_s}
    return _results(maps, networks, figures, meta["saw_test_scans"])


def _check_match(model: RadioMap, unit: Unit, data: RSSDataModule) -> None:
    heard = heard_access_points(period.train for period in data.surveys)
    if data.unit != unit:
        raise InputError(f"the model learned {unit} levels and these are {data.unit}; convert them")
    new = set(heard) - set(model.blend.atlas.access_points)
    remark = " Check their names, unless this is another site." * (len(new) == len(heard))
    say(f"{len(new)} of the survey's {len(heard)} access points are new to the model.{remark}")


def _unlearned(model: RadioMap, data: RSSDataModule) -> RSSDataModule:
    """Leave out the periods that the model knows, as when a table has grown by one."""
    whole = {p.name for p in data.surveys if join([p.train, p.test]).identity() in model.memory}
    known = whole | {p.name for p in data.surveys if p.train.identity() in model.memory}
    if known and (new := [period for period in data.surveys if period.name not in known]):
        say(f"The model has already learned period {', '.join(sorted(known))}.")
        data = data.changed()
        data.surveys = new
    elif whole:
        raise InputError(
            "the model has already learned these scans; name new ones with --data.root or "
            "--data.periods"
        )
    return data


def _update_network(
    run: Run, source: Source, data: RSSDataModule, options: UpdateOptions
) -> tuple[FingerprintRegressor, FingerprintRegressor]:
    checkpoint = source.checkpoint()
    before = cast(FingerprintRegressor, build_module(checkpoint))
    restore(before, checkpoint)
    known = before.hparams["access_points"]
    new = sorted(set(data.model_args()["access_points"]) - set(known))
    network = cast(FingerprintRegressor, adapted(source, options))
    network = network.changed(access_points=[*known, *new])
    for period in data.surveys:
        network.restrain(options.freeze, options.slow)
        survey, budget = _columns(period.train, network), (options.epochs, data.batch_size)
        network = rehearse(
            run, f"network/{period.name}", network, survey, options.rehearsal, budget
        )
    return before, network


def _columns(scans: Scans, network: FingerprintRegressor) -> dict[str, np.ndarray]:
    return {"x": scans.aligned(network.hparams["access_points"]).rss_db, "y": scans.position_m}


def _map_error_m(model: RadioMap, periods: Sequence[Period]) -> float:
    return float(np.hstack([errors_m(p, model.locate(p.test).position_m) for p in periods]).mean())


def _results(
    maps: dict[tuple[str, str], float],
    networks: dict[tuple[str, str], float],
    figures: dict[str, float],
    saw_test_scans: bool,
) -> Results:
    results, other = before_and_after(maps, "error_m"), before_and_after(networks, "error_m")
    if saw_test_scans:
        results.verdict = results.verdict.partition(" The source's")[0]
        results.verdict += " The source is not scored, since the model has learned all its scans."
    results.verdict += f" The radius covers {figures['coverage']:.0%} of the new test scans."
    results.headline |= {"error_m": maps["after", "target"], **figures}
    results.metrics += [m._replace(method=f"network {m.method}") for m in other.metrics]
    results.metrics += [Metric("after", "test", "target", *figure) for figure in figures.items()]
    tables = pd.concat({DEFAULT: results.table, "network": other.table}, names=["model"])
    results.table = tables.reset_index(level=0).reset_index(drop=True)
    return results
