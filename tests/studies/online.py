"""Helpers of the augment, stream, fewshot and lifecycle tests."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import savemat

from aoa_lightning.datamodules import SimulatedCampus
from aoa_lightning.runs.folder import finished_summary

SIZE = {"snapshots": 600, "subcarriers": 2, "window": 20}


def small(study):
    words = (Path(__file__).parents[1] / f"small/{study}.args").read_text().split()
    return ("run", study, *words)


def headline(folder):
    return finished_summary(folder)["headline"]


def recording(folder, track, visit=1):
    """A later pass over a track, as a file like Nokia's."""
    data = SimulatedCampus(**SIZE, tracks=[int(track)])
    ((_, drive),) = data.recordings(visit)
    path = folder / f"t{track} pass {visit}.mat"
    savemat(path, {"Hd_all": drive.read(0, drive.shape[2])})
    return path


def predicted(aoa, run, path):
    assert aoa("predict", run, path, f"--out={path}.csv") == 0
    return pd.read_csv(f"{path}.csv", dtype={"track": str})


class OtherTestData(SimulatedCampus):
    """The campus, with noise in place of its test windows."""

    @cached_property
    def _table(self):
        table = self._compute(self.recordings())
        test, rng = self.split_of(table).test, np.random.default_rng(0)
        features = {kind: x.copy() for kind, x in table.features.items()}
        for x in features.values():
            x[test] = 50 * rng.normal(size=x[test].shape)
        return replace(table, features=features)


def with_other_test_data(study):
    run, name, *words = small(study)
    return (run, name, "--data=tests.studies.online.OtherTestData", *words)
