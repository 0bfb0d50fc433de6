"""A simulated campaign in the files that users have."""

import functools

import numpy as np
import pandas as pd

from aoa_lightning.simulate.jammer import Campaign, simulate


@functools.cache
def _campaign():
    return simulate(Campaign(walls=(3, 1), samples=40, spacing_m=2.0, seed=3))


def recording():
    """Fresh copies of the snapshots and their table."""
    iq, labels = _campaign()
    columns = {"domain": labels.domain, "group": labels.group}
    columns |= dict(zip("xyz", labels.position_m.T, strict=True))
    columns |= {"azimuth": labels.azimuth_deg, "elevation": labels.elevation_deg}
    return iq.copy(), pd.DataFrame(columns)


def write(folder, iq, table, name="hall"):
    folder.mkdir(exist_ok=True)
    np.save(folder / f"{name}.npy", iq)
    table.to_csv(folder / f"{name}.csv", index=False)
    return folder
