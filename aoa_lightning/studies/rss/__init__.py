"""Continual RSS fingerprinting: every method learns one survey after another."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from aoa_lightning.datamodules.rss import RSSDataModule, SimulatedRSS
from aoa_lightning.io.scans import Period
from aoa_lightning.modules.base import Module
from aoa_lightning.predictors.rss import predict
from aoa_lightning.runs.parallel import side_by_side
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
    periods, other_split = data.surveys, "rows" if data.split == "positions" else "positions"
    networks = Networks(run, "main", [periods], options)
    parts: dict[str, Callable[[], Any]] = {"networks": partial(_network_scores, networks, options)}
    if isinstance(data, SimulatedRSS) and options.paper_tables:
        parts["the paper's tables"] = partial(paper.score_tables, run, data, options)
    parts["radio map"] = partial(learners.radio_maps, run, "main", periods, options, data.block_m)
    if data.carved and options.other_split:
        others = data.changed(split=other_split).surveys
        parts["other split"] = partial(_core_methods, run, other_split, others, options)
    parts["knn"] = partial(learners.nearest, periods, options)
    if use.learns_test_scans(data):
        start = options.new_map(run.seed_for("radio map", 0))
        parts["all scans"] = partial(use.learned, start, data, whole=True)
    stages = [partial(run.stage, name, part) for name, part in parts.items()]
    done = dict(zip(parts, side_by_side(run, "methods", stages), strict=True))

    (default, model), (trained, network) = done["radio map"], done["networks"]
    scores = {DEFAULT: default, CENTRE: learners.centre(periods), KNN: done["knn"]} | trained
    results = report.results(run.seed, data, scores, options)
    if "other split" in done:
        splits = {data.split: scores, other_split: done["other split"]}
        report.add_splits(results, run.seed, splits, periods)
    if tables := done.get("the paper's tables"):
        paper.add_tables(results, tables, run.seed)
    run.save_module("model", network)
    use.save_map(run, done.get("all scans", model), data)
    return results


def _network_scores(networks: Networks, options: Options) -> tuple[dict[str, Scores], Module]:
    """Each chosen method's scores, and the network of Algorithm 3 at the options' own share."""
    (methods, shares), scores, trained = options.chosen(networks.periods), {}, {}
    for method in methods:
        if method == PARAMETERS:
            for share in shares:
                rehearsal = replace(options.rehearsal, share=share)
                [scores[parameters_name(share)]], trained[share] = networks.parameters(rehearsal)
        elif method not in (DEFAULT, CENTRE, KNN, *scores):
            [scores[method]] = networks.strategy(method)
    return scores, trained[options.rehearsal.share].changed(members=1)


def _core_methods(
    run: Run, name: str, periods: Sequence[Period], options: Options
) -> dict[str, Scores]:
    return {
        DEFAULT: learners.radio_maps(run, name, periods, options)[0],
        KNN: learners.nearest(periods, options),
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
