"""How much the figures on measured links depend on the deal of the folds.

    python benchmarks/uwb_folds.py ROOT

ROOT is a folder of DecaRanging logs. No network is trained, so the default chooses among its
candidates without codes.
"""

import sys

import numpy as np
import pandas as pd

from aoa_lightning.datamodules import DecaRangingCIR
from aoa_lightning.evaluate.splits import group_folds
from aoa_lightning.features.cir import physical_features
from aoa_lightning.io.uwb.record import LOS
from aoa_lightning.learners.uwb import catalogue
from aoa_lightning.learners.uwb.default import fit_classifier, fit_corrector
from aoa_lightning.learners.uwb.heads import take
from aoa_lightning.learners.uwb.selection import PER_LINK, Links, thinned

DEALS = 10


def baselines(heads, columns, target, links):
    """Each head fitted with its penalty chosen in inner folds, and with scikit-learn's default."""
    every = catalogue.tuned(heads, columns, target, links, 0)
    every |= {f"{name}, untuned": head for name, head in heads.items() if every[name] is not head}
    return {name: head.fitted(columns, target) for name, head in every.items()}


def figures(record, table, split_seed):
    every = catalogue.classifiers(catalogue.MRCOptions(), 0)
    classifiers = {name: every[name] for name in (catalogue.BASELINE, catalogue.LOGISTIC)}
    labels, error_m = record.label, record.error_m
    totals = pd.Series(dtype=float)
    for train, test in group_folds(record.link, 6, record.label, split_seed):
        train = train[thinned(record.link[train], len(train), 0, PER_LINK)]
        known, asked = take(table, train), take(table, test)
        links = Links(record.link[train], np.zeros(len(train), bool))
        heads = baselines(classifiers, known, labels[train], links)
        heads["default"] = fit_classifier(known, labels[train], links, 0).head
        sums = {}
        for name, head in heads.items():
            found = head.predict(asked)
            sums[f"accuracy: {name}"] = np.sum(found == labels[test])
            sums[f"los_accuracy: {name}"] = np.sum((found == LOS) == (labels[test] == LOS))
        heads = baselines(catalogue.correctors(), known, error_m[train], links)
        heads["default"] = fit_corrector(known, error_m[train], links, 0).head
        for name, head in heads.items():
            sums[f"range_mae_m: {name}"] = np.abs(head.predict(asked) - error_m[test]).sum()
        totals = totals.add(pd.Series(sums), fill_value=0)
    return totals / len(record)


def main(root):
    record = DecaRangingCIR(root).record
    record = record[np.isfinite(record.error_m) & (record.label != "")]
    table = physical_features(record)
    deals = pd.DataFrame([figures(record, table, seed) for seed in range(DEALS)])
    print(deals.agg(["mean", "min", "max"]).T.assign(first=deals.iloc[0]).round(3))


if __name__ == "__main__":
    main(sys.argv[1])
