"""The user's own recordings."""

from pathlib import Path
from typing import Any

from aoa_lightning.datamodules.array.base import ArrayDataModule
from aoa_lightning.features.layout import Layout
from aoa_lightning.io.array_sets import LAYOUT_NAME, Entry, manifest_entries, manifest_path


class ArrayFiles(ArrayDataModule):
    """Recordings listed in a manifest, and a YAML file that says how to read them.

    The files may be .npy, .npz, .mat, HDF5, SigMF or raw IQ. ``layout`` is ``array.yaml`` by
    default; it and ``manifest`` are relative to ``root``.

    Args:
        root: The folder that holds the manifest and the YAML.
        manifest: A table with the columns file and track, and optionally region and group. By
            default manifest.csv, .tsv or .xlsx.
    """

    def __init__(self, root: str = ".", manifest: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.root, self.manifest = Path(root), manifest

    def default_layout(self) -> Layout:
        return Layout()

    def entries(self) -> list[Entry]:
        return manifest_entries(manifest_path(self.root, self.manifest))

    def _layout_path(self) -> Path:
        return self.root / (super()._layout_path() or LAYOUT_NAME)
