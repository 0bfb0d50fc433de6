"""Every method with the same labels: in folds of whole links, and on the paper's random split."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from aoa_lightning.evaluate.splits import random_split
from aoa_lightning.learners.uwb import catalogue
from aoa_lightning.learners.uwb.default import fit_classifier, fit_corrector
from aoa_lightning.learners.uwb.heads import take
from aoa_lightning.learners.uwb.selection import PER_LINK
from aoa_lightning.studies.uwb.bench import DEFAULT, NO_TRANSFER, Bench, Case, Training, answers


class Outcome(NamedTuple):
    """Test rows by methods: predicted labels and range errors. And what the default chose."""

    labels: pd.DataFrame
    errors_m: pd.DataFrame
    choices: pd.DataFrame


def link_cases(bench: Bench) -> list[Case]:
    """Each fold is tested once. The network also leaves out the next, the one to adapt on."""
    fold, count = bench.data.fold, bench.data.folds
    cases = []
    for number in range(count):
        test, adapt = fold == number, fold == (number + 1) % count
        source = ~(test | adapt)
        network = Training(f"network of fold {number + 1}", bench.record, source)
        cases.append(bench.case(network, source, adapt, test))
    return cases


def paper_test_rows(bench: Bench) -> np.ndarray:
    """Mask of a random fifth of the scored rows."""
    scored, test = np.flatnonzero(bench.scored), np.zeros(len(bench.record), bool)
    test[scored[random_split(bench.record.label[scored], 0.2, bench.data.split_seed).test]] = True
    return test


def paper_case(bench: Bench) -> Case:
    """The paper's 80/20 split of rows."""
    test = paper_test_rows(bench)
    network = Training("network of the random split", bench.record, ~test)
    return bench.case(network, ~test, ~test, test)


def joined(outcomes: list[Outcome]) -> Outcome:
    """The rows of several cases."""
    return Outcome(*map(pd.concat, zip(*outcomes, strict=True)))


def compare(bench: Bench, case: Case, leaky: bool = False) -> Outcome:
    """Fit every method on the case's training rows, and apply it to the test rows."""
    record, seed, table = bench.record, bench.run.seed, bench.columns(case.network)
    capped = partial(bench.capped, per_link=np.inf if leaky else PER_LINK)
    train, asked = capped(case.train), take(table, case.test)
    known = take(table, train), record.label[train], bench.links(case, train, leaky), seed
    heads = catalogue.tuned(catalogue.classifiers(bench.options.mrc, seed), *known)
    labels = answers(heads, table, record.label, train, case.test)
    labels[NO_TRANSFER] = asked["network_label"]
    chosen = fit_classifier(*known)
    labels[DEFAULT] = chosen.head.predict(asked)
    choices = {
        "IIns-VAE on next fold": np.mean((table["network_label"] == record.label)[case.adapt]),
        "classifier": chosen.name,
        "inner accuracy": 1 - chosen.inner_error,
    }

    errors_m = pd.DataFrame()
    train = capped(case.train[np.isfinite(record.error_m[case.train])])
    if len(train) > 1:
        known = take(table, train), record.error_m[train], bench.links(case, train, leaky), seed
        heads = catalogue.tuned(catalogue.correctors(), *known)
        errors_m = answers(heads, table, record.error_m, train, case.test)
        errors_m.insert(0, "uncorrected", 0.0)
        errors_m["IIns-VAE"] = asked["network_error_m"]
        chosen = fit_corrector(*known)
        errors_m[DEFAULT] = chosen.head.predict(asked)
        errors_m = errors_m[np.isfinite(record.error_m[case.test])]
        choices |= {"range corrector": chosen.name, "inner MAE (m)": chosen.inner_error}
    return Outcome(labels, errors_m, pd.DataFrame([choices]))
