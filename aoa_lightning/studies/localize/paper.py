"""The paper's Tables 3 to 5: each stage scored alone, on windows of the right region."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.array import ArrayDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.metrics import accuracy_interval, class_scores
from aoa_lightning.evaluate.splits import TooFewWindows, random_split, stretches
from aoa_lightning.features.table import FeatureTable
from aoa_lightning.learners.classifiers import Classifier
from aoa_lightning.learners.stacking import fit_copy
from aoa_lightning.runs import figures
from aoa_lightning.runs.parallel import side_by_side
from aoa_lightning.runs.study import Metric, Section
from aoa_lightning.studies.localize.options import PaperTables, SplitName
from aoa_lightning.studies.localize.pipelines import BASELINE, Exam, majority
from aoa_lightning.studies.localize.search import Search, stack_best

Row = dict[str, Any]
_SCORES = ["accuracy", "accuracy_ci95", "f1", "auc", "train_s", "predict_ms"]
_TIMES = "train_s is for the whole training set, and predict_ms for each window of a batch."


def exam_of(data: ArrayDataModule, table: FeatureTable, split: SplitName, seed: int) -> Exam:
    """80% and 20% of the windows, in blocks or at random."""
    if split == "random":
        return Exam(*(table[rows] for rows in random_split(table.track, seed=seed)))
    parts = data.split_of(table)
    return Exam(table[parts.development], table[parts.test])


def first_stage_tables(data: ArrayDataModule, wanted: PaperTables) -> dict[int, FeatureTable]:
    """Table 3's windows by their length. Raises if any are too few to split."""
    if not wanted.enabled or len(set(data.table().region)) < 2:
        return {}
    tables = {window: data.table(window) for window in wanted.windows}
    for window, table in tables.items():
        try:
            data.split_of(table)
        except TooFewWindows as error:
            raise InputError(f"--tables.windows has {window}, which is too long. {error}") from None
    return tables


def paper_tables(
    blocked: Search, data: ArrayDataModule, by_window: dict[int, FeatureTable]
) -> tuple[list[Section], list[Metric]]:
    """Each table under each split."""
    run, options, wanted = blocked.run, blocked.options, blocked.options.tables
    exams = {split: exam_of(data, data.table(), split, run.seed) for split in wanted.splits}
    searches = {split: Search(run, options, split, exam.train) for split, exam in exams.items()}
    searches["blocked"] = blocked

    def first(window: int, split: SplitName, kind: str, name: str) -> list[Row]:
        exam, total = exam_of(data, by_window[window], split, run.seed), len(by_window[window])
        step = f"Table 3: {split} {kind} {name} {window}"
        found = run.stage(step, partial(_first_stage, blocked, kind, name, exam, total))
        labels = {"split": split, "features": kind, "classifier": name, "window": window}
        return [labels | row for row in found]

    def second(split: SplitName, kind: str, region: str) -> list[Row]:
        step = f"Tables 4 and 5: {split} {kind} {region}"
        found = run.stage(step, partial(_second_stage, searches[split], kind, region, exams[split]))
        return [{"split": split, "features": kind, "region": region} | row for row in found]

    firsts = product(by_window, wanted.splits, wanted.estimators, [*wanted.classifiers, BASELINE])
    seconds = product(wanted.splits, wanted.estimators, sorted(set(blocked.regions.values())))
    tasks = [partial(first, *one) for one in firsts] + [partial(second, *one) for one in seconds]
    rows = [row for found in side_by_side(run, "tables", tasks) for row in found]
    return list(_sections(rows)), [metric for row in rows for metric in _metrics(row)]


def _first_stage(search: Search, kind: str, name: str, exam: Exam, total: int) -> list[Row]:
    """The whole training set, and for the first estimator the sweep over its size."""
    classifier = majority() if name == BASELINE else search.plain(name)
    rows = [{"table": "3"} | _measure(classifier, kind, "region", exam)]
    wanted = search.options.tables
    for percent in wanted.train_percents if kind == wanted.estimators[0] else ():
        share = percent / 100 * total / len(exam.train)
        if share < 1.01:  # the gaps of a blocked split leave less than 80%
            train = exam.train
            if share < 1:
                train = train[random_split(train.track, 1 - share, search.run.seed).train]
            scores = _measure(classifier, kind, "region", Exam(train, exam.test))
            rows.append({"table": "sweep", "percent": percent} | scores)
    return rows


def _second_stage(search: Search, kind: str, region: str, exam: Exam) -> list[Row]:
    wanted = search.options.tables
    own = Exam(*(part[part.region == region] for part in exam))
    measure = partial(
        _measure, kind=kind, label="track", exam=own, folds=search.problem(kind, region)[2]
    )
    untuned = {name: search.untuned(kind, name, region) for name in wanted.classifiers}
    plain: dict[str, Any] = {name: found.classifier for name, found in untuned.items()}
    for count in (count for count in wanted.stack if count <= len(untuned)):
        plain[f"stacking of {count}"] = stack_best(list(untuned.values()), count)
    plain[BASELINE] = majority()
    tuned: dict[str, Classifier] = {n: search.tuned(kind, n, region).classifier for n in untuned}
    return [
        *({"table": "4", "classifier": name} | measure(one) for name, one in plain.items()),
        *({"table": "5", "classifier": name} | measure(one) for name, one in tuned.items()),
    ]


def _measure(classifier: Any, kind: str, label: str, exam: Exam, folds: Any = ()) -> Row:
    started = perf_counter()
    fitted = fit_copy(classifier, exam.train.x(kind), getattr(exam.train, label), folds)
    trained = perf_counter()
    probability = fitted.predict_proba(exam.test.x(kind))
    predict_ms = 1e3 * (perf_counter() - trained) / len(exam.test)
    truth, predicted = getattr(exam.test, label), fitted.classes_[probability.argmax(1)]
    return class_scores(truth, predicted, probability, fitted.classes_) | {
        "accuracy_ci95": accuracy_interval(truth == predicted, stretches(exam.test)).half_width,
        "train_s": trained - started,
        "predict_ms": predict_ms,
    }


def _metrics(row: Row) -> list[Metric]:
    scope = {
        "3": "table 3, window {window}",
        "sweep": "table 3, window {window}, {percent}% training",
        "4": "table 4, {region}",
        "5": "table 5, {region}",
    }[row["table"]].format(**row)
    method = f"{row['features']} + {row['classifier']}"
    return [Metric(method, row["split"], scope, name, row[name]) for name in _SCORES]


def _sections(rows: list[Row]) -> Iterator[Section]:
    def frame(table: str) -> pd.DataFrame:
        return pd.DataFrame([row for row in rows if row["table"] == table])

    if len(first := frame("3")):
        shown = first[["split", "features", "classifier", "window", *_SCORES]]
        yield Section("Table 3: telling the regions apart", _TIMES, shown)
    else:
        yield Section("Table 3", "It needs two or more regions, and --tables.windows.")
    if len(sweep := frame("sweep")):
        yield Section("Region accuracy against training-set size", figure=_sweep_figure(sweep))
    keys = ["split", "region", "features", "classifier"]
    plain = frame("4")
    ranked = plain.sort_values([*keys[:3], "accuracy"], ascending=[True, True, True, False])
    yield Section("Table 4: untuned and stacked track classifiers", _TIMES, ranked[keys + _SCORES])
    both = plain.merge(frame("5"), on=keys, suffixes=(" untuned", " tuned"))
    columns = [f"{name} {state}" for state in ("untuned", "tuned") for name in _SCORES[:2]]
    yield Section("Table 5: track accuracy before and after tuning", table=both[keys + columns])


def _sweep_figure(sweep: pd.DataFrame) -> Any:
    splits, windows = sweep["split"].unique(), sweep["window"].unique()
    figure, axes = figures.subplots(len(splits), len(windows), squeeze=False, sharey=True)
    for (split, window), axis in zip(product(splits, windows), np.ravel(axes), strict=True):
        shown = sweep[(sweep["split"] == split) & (sweep["window"] == window)]
        for name, curve in shown.groupby("classifier", sort=False):
            axis.plot(curve["percent"], curve["accuracy"], ".-", label=name)
        axis.set(title=f"{split} split, window {window}", xlabel="training set (% of all windows)")
    axes[0, 0].set_ylabel("accuracy")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure
