"""Hierarchical localization: the region, then the track, from an array's recordings."""

from functools import partial

import numpy as np

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.predictors.localize import predict
from aoa_lightning.runs.console import say
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.study import Results, Study
from aoa_lightning.studies.localize import model, paper, pipelines, positions, report
from aoa_lightning.studies.localize.options import Features, Options
from aoa_lightning.studies.localize.search import Search


def run(run: Run, data: ArrayDataModule, options: Options) -> Results:
    say("· features")
    data.follow_seed(run.seed)
    kinds = [*options.features, *(options.tables.estimators if options.tables.enabled else ())]
    data.request(kinds)
    table = data.table()
    _check(table, kinds)
    by_window = paper.first_stage_tables(data, options.tables)
    exams = {"blocked": paper.exam_of(data, table, "blocked", run.seed)}
    if (second := data.second_pass()) is not None:
        exams["second_pass"] = pipelines.Exam(exams["blocked"].train, second)
    exams["random"] = paper.exam_of(data, table, "random", run.seed)

    search = Search(run, options, "blocked", exams["blocked"].train)
    outcomes = pipelines.compare(search, exams)
    chosen = pipelines.best(outcomes)
    results = report.results(data, exams, outcomes, chosen)
    regressor = None
    if table.position_m is not None:
        regression = run.stage("positions", partial(positions.regress, search, exams))
        positions.add_regression(results, regression, exams["blocked"].test)
        regressor = regression.regressor
    model.save_model(search, data, outcomes[chosen], regressor)
    if options.tables.enabled:
        sections, metrics = paper.paper_tables(search, data, by_window)
        results.sections += sections
        results.metrics += metrics
    return results


def _check(table: FeatureTable, kinds: list[Features]) -> None:
    """Fail before any tuning."""
    if len(table.tracks) < 2:
        has = f"only track {table.tracks[0]}" if table.tracks[0] else table.notes[-1]
        raise InputError(f"localize needs two or more labelled tracks: {has}")
    for kind in kinds:
        table.x(kind)
    valid = ~np.isnan(table.x("spectrum")).all(1)
    if len(empty := np.setdiff1d(table.track, table.track[valid])):
        raise InputError(
            f"Track {empty[0]} has no valid window: all are silent or hold NaN; leave it out, or "
            "see `aoa inspect FILE`"
        )


STUDY = Study(
    name="localize",
    options=Options,
    data=ArrayDataModule,
    run=run,
    predict=predict,
    objective=("val_accuracy", "maximize"),
)
