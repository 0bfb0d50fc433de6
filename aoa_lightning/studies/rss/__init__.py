"""Continual RSS fingerprinting: every method learns one survey after another."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from aoa_lightning.datamodules.rss import RSSDataModule, SimulatedRSS
from aoa_lightning.io.scans import Period
from aoa_lightning.predictors.rss import predict
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.study import Recipe, Results, Study
from aoa_lightning.studies.rss import learners, paper, report, use
from aoa_lightning.studies.rss.networks import Networks
from aoa_lightning.studies.rss.options import (
    CENTRE,
    DEFAULT,
    FINETUNE,
    KNN,
    PARAMETERS,
    Options,
    parameters_name,
)
from aoa_lightning.studies.rss.scores import Scores


def run(run: Run, data: RSSDataModule, options: Options) -> Results:
    periods = data.surveys
    networks = Networks(run, "main", [periods], options)
    default, model = learners.radio_maps(run, "main", periods, options, data.block_m)
    scores = {DEFAULT: default, CENTRE: learners.centre(periods)}
    scores[KNN] = run.stage("main/knn", partial(learners.nearest, periods, options))
    methods, shares = options.chosen(len(periods))
    for method in methods:
        if method == PARAMETERS:
            for share in shares:
                [own], network = networks.parameters(replace(options.rehearsal, share=share))
                scores[parameters_name(share)] = own
                if share == options.rehearsal.share:
                    run.save_module("model", network.changed(members=1))
        elif method not in scores:
            [scores[method]] = networks.strategy(method)

    results = report.results(run.seed, data, scores, options)
    if data.carved and options.other_split:
        other = data.changed(split="rows" if data.split == "positions" else "positions")
        others = _core_methods(run, other.split, other.surveys, options)
        report.add_splits(results, run.seed, {data.split: scores, other.split: others}, periods)
    if isinstance(data, SimulatedRSS) and options.paper_tables:
        paper.add_tables(run, results, data, options)
    if use.learns_test_scans(data):
        start = options.new_map(model.seed)
        model = run.stage("all scans", partial(use.learned, start, data, whole=True))
    use.save_map(run, model, data)
    return results


def _core_methods(
    run: Run, name: str, periods: Sequence[Period], options: Options
) -> dict[str, Scores]:
    return {
        DEFAULT: learners.radio_maps(run, name, periods, options)[0],
        KNN: run.stage(f"{name}/knn", partial(learners.nearest, periods, options)),
        FINETUNE: Networks(run, name, [periods], options).strategy(FINETUNE)[0],
    }


STUDY = Study(
    name="rss",
    options=Options,
    data=RSSDataModule,
    run=run,
    predict=predict,
    objective=("val_error_m", "minimize"),
    finetune=Recipe(use.UpdateOptions, use.update),
)
