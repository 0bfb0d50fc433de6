"""The results of the learner callbacks that a user attached to a run."""

from typing import Any

import pandas as pd

from aoa_lightning.callbacks.base import LearnerCallback
from aoa_lightning.modules.passthrough import Passthrough
from aoa_lightning.runs.results import Metric, Results, Section
from aoa_lightning.runs.run import Run

_MARK = "/learner/"


def add_learner_results(run: Run, data: Any, results: Results) -> None:
    """Add the last value of each ``learner/<name>/<metric>`` curve to the results.

    In a study that trains no network, the callbacks get one pass over the DataModule's batches.
    """
    run.callbacks = [other for other in run.callbacks if isinstance(other, LearnerCallback)]
    if run.callbacks and not any(_MARK in curve for curve, _, _ in run.history):
        run.fit("features", Passthrough, data.train_dataloader(), data.val_dataloader(), epochs=1)
    last = {curve: value for curve, _, value in run.history if _MARK in curve}
    metrics = []
    for curve, value in last.items():
        stage, _, key = curve.rpartition(_MARK)
        learner, _, metric = key.rpartition("/")
        metrics.append(Metric(learner, "callback", stage, metric, value))
    if metrics:
        table = pd.DataFrame(metrics)[["scope", "method", "metric", "value"]]
        results.metrics += metrics
        results.sections.append(Section("Attached learners", table=table))
