"""Ultra-wideband channel impulse responses (CIRs): three formats, one record."""

from pathlib import Path

from aoa_lightning.errors import InputError
from aoa_lightning.io.uwb import decaranging, deep, ewine
from aoa_lightning.io.uwb.record import CIRs

__all__ = ["CIRs", "read_cirs"]


def read_cirs(path: Path) -> CIRs:
    """One file, in the format that its suffix names."""
    name = path.name.lower()
    if name.endswith(".log"):
        return decaranging.read_log(path)
    if name.endswith(decaranging.ARCHIVES):
        return decaranging.read_campaign(path)
    if name.endswith(".csv"):
        return ewine.read_file(path)
    if name.endswith(".pkl"):
        return deep.read_file(path)
    raise InputError(
        f"{path} is not a file of CIRs; give a DecaRanging .log or .tar.xz, an eWINE .csv or a "
        "Deep UWB .pkl"
    )
