"""The radio map's update and prediction times, beside scikit-learn's k-NN and the network.

Usage: python benchmarks/rss_speed.py [UJI long-term folder]; without it the data is simulated.
"""

import sys
import time
import tracemalloc
from functools import partial

import numpy as np
import torch
from sklearn.neighbors import KNeighborsRegressor

from aoa_lightning.datamodules import SimulatedRSS, UJILongTerm
from aoa_lightning.io.scans import join
from aoa_lightning.learners.radio_map import RadioMap
from aoa_lightning.modules.fingerprint import FingerprintRegressor


def median_s(action, repeats):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def step_s(scans, members):
    """One Adam step of the paper's network on 192 scans for each member."""
    model = FingerprintRegressor(scans.access_points, members=members)
    batch = {"x": torch.tensor(scans.rss_db[:192]), "y": torch.tensor(scans.position_m[:192])}
    model.prepare_once(batch)
    adam = model.configure_optimizers()["optimizer"]
    return median_s(lambda: (adam.zero_grad(), model.objective(batch).backward(), adam.step()), 100)


def main():
    data = UJILongTerm(sys.argv[1], [1, 6, 12, 18, 25]) if sys.argv[1:] else SimulatedRSS()
    *old, newest = data.surveys
    model = RadioMap()
    for period in old:
        model = model.updated(period.train, calibrate=False)
    update_s = median_s(partial(model.updated, newest.train), 3)
    maps_s = median_s(partial(model.updated, newest.train, calibrate=False), 3)
    print(f"update with {len(newest.train)} scans: {update_s:.2f} s ({maps_s:.2f} s uncalibrated)")
    tracemalloc.start()
    model = model.updated(newest.train)
    print(f"peak memory of an update: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()

    stored = join([period.train for period in data.surveys])
    filled = partial(np.nan_to_num, nan=-105)
    knn = KNeighborsRegressor(9).fit(filled(stored.rss_db), stored.position_m)
    for scans, repeats in ((newest.test[:1], 300), (newest.test, 5)):
        levels = filled(scans.aligned(stored.access_points).rss_db)
        ours, theirs = (
            1e3 * median_s(action, repeats) / len(scans)
            for action in (partial(model.locate, scans), partial(knn.predict, levels))
        )
        print(
            f"{len(scans)} scans at a time: {ours:.3f} ms a scan; scikit-learn's 9-NN "
            f"{theirs:.3f} ms (ratio {theirs / ours:.1f})"
        )

    small = SimulatedRSS().surveys[0].train
    ratio = 20 * step_s(small, 1) / step_s(small, 20)
    print(f"20 networks side by side train {ratio:.1f}x as fast as one after another")


if __name__ == "__main__":
    main()
