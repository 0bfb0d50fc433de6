"""What the networks must beat: a constant, and MUSIC."""

import numpy as np
import torch

from aoa_lightning import doa
from aoa_lightning.datamodules.jammer import JammerDataModule
from aoa_lightning.errors import InputError
from aoa_lightning.modules.jammer import DirectionFinder, batch_rows
from aoa_lightning.networks import direction
from aoa_lightning.runs.console import say
from aoa_lightning.studies.jammer.learning import Outcome, held_out


def constant(data: JammerDataModule) -> Outcome:
    """Each domain's mean training target. Unlike the networks, it is told the domain."""
    outputs = torch.full_like(data.targets, torch.nan)
    for domain, rows in data.members.items():
        outputs[rows] = data.targets[data.rows("train", domain)].mean(0)
    return Outcome(outputs)


def music(data: JammerDataModule) -> Outcome | None:
    """2-D MUSIC for one source, calibrated on the first domain. It gives no position."""
    train, rows = data.columns(data.rows("train", data.domains[0])), held_out(data)
    calibrator = DirectionFinder(**data.model_args(), inputs="spectra")
    calibrator.prepare_once(train)
    side = (-90.0, 0.0) if train["y"][:, 5].mean() < 0 else (0.0, 90.0)
    flat = np.ptp(np.array(data.elements_m)[:, 2]) == 0
    try:
        array = doa.Array(data.elements_m, data.carrier_hz, elevation_deg=side if flat else None)
    except InputError as error:
        say(f"MUSIC is left out: {error}")
        return None
    gains = torch.view_as_complex(calibrator.gains * calibrator.amplitude).numpy()
    blocks = np.array_split(rows, 1 + len(rows) // (8 * batch_rows(len(gains), data.samples)))
    covariances = [doa.covariance(data.recording[0][some] / gains[:, None]) for some in blocks]
    estimate = doa.music(np.concatenate(covariances), array)
    elevation = (
        estimate.angles_deg * np.nan if estimate.elevation_deg is None else estimate.elevation_deg
    )
    # An invalid estimate counts as 0°, so that failures are not left out of the mean.
    angles = (torch.tensor(angle[:, 0]).nan_to_num() for angle in (estimate.angles_deg, elevation))
    outputs = torch.full_like(data.targets, torch.nan)
    outputs[rows] = direction.encode(outputs[rows, :3], *angles).float()
    return Outcome(outputs)
