"""The files that name their arrays' shapes and types themselves: NumPy's, MATLAB's and HDF5."""

from pathlib import Path

from aoa_lightning.errors import InputError
from aoa_lightning.io import matlab, numpy_files
from aoa_lightning.io.stored import Stored, reading, require_file

SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5", ".hdf", ".he5")


def list_stored(path: Path) -> dict[str, Stored]:
    """The file's arrays by key, none of them read yet. A ``.npy`` file has the one key ``""``."""
    require_file(path)
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path} has an unknown suffix; expected one of {', '.join(SUFFIXES)}")
    with reading(path):
        if suffix == ".npy":
            found = numpy_files.npy_arrays(path)
        elif suffix == ".npz":
            found = numpy_files.npz_arrays(path)
        elif suffix == ".mat" and not matlab.is_hdf5(path):
            found = matlab.variables(path)
        else:
            from aoa_lightning.io.hdf5 import datasets

            found = datasets(path, matlab=suffix == ".mat")
        return {stored.key: stored for stored in found}
