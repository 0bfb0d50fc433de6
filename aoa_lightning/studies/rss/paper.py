"""The paper's Tables 3 to 6: one old and one new data set each, in its two rooms."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from aoa_lightning.datamodules.rss import SimulatedRSS
from aoa_lightning.evaluate.intervals import interval
from aoa_lightning.runs.results import Results, Section
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.rss import claims, learners, plots
from aoa_lightning.studies.rss.networks import Networks
from aoa_lightning.studies.rss.options import (
    DEFAULT,
    FINETUNE,
    KNN,
    SCRATCH,
    Options,
    parameters_name,
)
from aoa_lightning.studies.rss.scores import SUMMARIES, Scores


class PaperTable(NamedTuple):
    """A table's data sets, the share that it proposes, and its printed (old, new) errors."""

    number: int
    change: str
    periods: tuple[str, str]
    share: float
    alone: tuple[float, float]
    finetune: tuple[float, float]
    proposed: tuple[float, float]


_LOSS, _NOISE = "missing readings fall from 50% to 20%", "the noise changes"
_SMALL, _LARGE = "small room, ", "large room, "
TABLES = (
    PaperTable(3, _SMALL + _LOSS, ("3", "1"), 0.2, (0.481, 1.815), (1.287, 0.733), (0.681, 0.616)),
    PaperTable(4, _LARGE + _LOSS, ("7", "5"), 0.8, (4.151, 3.903), (12.539, 3.143), (6.297, 2.551)),
    PaperTable(5, _SMALL + _NOISE, ("2", "1"), 0.2, (0.454, 0.552), (1.111, 0.576), (0.785, 0.408)),
    PaperTable(
        6, _LARGE + _NOISE, ("6", "5"), 0.8, (3.201, 8.534), (11.661, 2.932), (6.503, 2.519)
    ),
)
_ALONE = "NN1 (old) and NN2 (new)"


def score_tables(run: Run, data: SimulatedRSS, options: Options) -> list[dict[str, Scores]]:
    """Each method's scores, for each of the `TABLES`."""
    sequences = [data.changed(chosen=list(table.periods)).surveys for table in TABLES]
    networks = Networks(run, "tables", sequences, options)
    methods = {name: networks.strategy(name) for name in (SCRATCH, FINETUNE)}
    for share in sorted({*options.chosen(2)[1], *(table.share for table in TABLES)}):
        rehearsal = replace(options.rehearsal, share=share)
        methods[parameters_name(share)] = networks.parameters(rehearsal)[0]
    tables = []
    for index, (table, periods) in enumerate(zip(TABLES, sequences, strict=True)):
        scores = {method: own[index] for method, own in methods.items()}
        scores[KNN] = learners.nearest(periods, options)
        scores[DEFAULT] = learners.radio_maps(run, f"table {table.number}", periods, options)[0]
        tables.append(scores)
    return tables


def add_tables(results: Results, tables: list[dict[str, Scores]], seed: int) -> None:
    """Add what `score_tables` found to the results, with a verdict on each claim."""
    judged, sections = [], []
    for table, scores in zip(TABLES, tables, strict=True):
        for method, own in scores.items():
            results.metrics += own.metrics(method, f"table {table.number}", table.periods, seed)
        rows = claims.judge(scores, parameters_name(table.share))
        judged += [{"table": table.number, **row} for row in rows]
        sections.append(_section(table, scores))
    verdicts = pd.DataFrame(judged).sort_values("claim", kind="stable")
    counts = (verdicts["verdict"] == claims.HOLDS).groupby(verdicts["claim"]).sum()
    text = " ".join(f'"{claim}" holds in {count} of 4 tables.' for claim, count in counts.items())
    results.sections += [Section("The paper's claims in its own rooms", text, verdicts), *sections]


def _section(table: PaperTable, scores: dict[str, Scores]) -> Section:
    errors = {_ALONE: scores[SCRATCH].fresh}
    errors |= {name: own.final for name, own in scores.items() if name != SCRATCH}
    printed = {_ALONE: table.alone, FINETUNE: table.finetune}
    printed[parameters_name(table.share)] = table.proposed
    rows = []
    for method, pair in errors.items():
        row = {"method": method}
        for side, label in enumerate(("old", "new")):
            for name, reduce in SUMMARIES.items():
                row[f"{label} {name}"] = f"{interval(reduce(pair[side])):.2f}"
            row[f"{label}, as printed"] = f"{printed[method][side]}" if method in printed else ""
        rows.append(row)
    old, new = table.periods
    return Section(
        f"Table {table.number}: {table.change}",
        f'Data set {old}, then data set {new}. The printed figures are the paper\'s "MSE (m)" on '
        "its own simulator, which it does not specify, so compare their order and not their size.",
        pd.DataFrame(rows),
        plots.old_and_new(errors),
    )
