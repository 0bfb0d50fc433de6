"""Small RSS files in their true layouts."""

import numpy as np
import pandas as pd

from aoa_lightning.io.scans import Scans


def survey(seed=0, places=30, names=("a", "b", "c", "d"), floors=("1", "2")):
    """Two scans at each place of a 10 m square, with whole-dBm levels and a few unheard."""
    rng = np.random.default_rng(seed)
    position_m = rng.uniform(0, 10, (places, 2)).round(3).repeat(2, axis=0)
    storey = (np.arange(places) % len(floors)).repeat(2)
    corners = np.resize([[0, 0], [0, 10], [10, 0], [10, 10]], (len(names), 2))
    rss_db = (
        -40 - 2.5 * np.linalg.norm(position_m[:, None] - corners, axis=2) - 15 * storey[:, None]
    )
    rss_db = np.round(rss_db + rng.normal(0, 1, rss_db.shape))
    rss_db[rng.random(rss_db.shape) < 0.05] = np.nan
    return Scans(rss_db.astype(np.float32), tuple(names), position_m, np.array(floors)[storey])


def frame(scans, **extra):
    levels = pd.DataFrame(
        np.nan_to_num(scans.rss_db, nan=100).astype(int), columns=scans.access_points
    )
    return levels.assign(
        x=scans.position_m[:, 0], y=scans.position_m[:, 1], floor=scans.floor, **extra
    )


def write_uji(root, months=(1, 2), sets=("trn01", "tst01")):
    for month in months:
        folder = root / "db" / f"{month:02d}"
        folder.mkdir(parents=True)
        for index, name in enumerate(sets):
            table = frame(survey(10 * month + index))
            table.iloc[:, :4].to_csv(folder / f"{name}rss.csv", header=False, index=False)
            table.iloc[:, 4:].to_csv(folder / f"{name}crd.csv", header=False, index=False)
    return root
