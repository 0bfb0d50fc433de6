"""The run or checkpoint that fine-tuning starts from. It is only ever read."""

from functools import cached_property
from pathlib import Path
from typing import Any

from aoa_lightning.errors import InputError
from aoa_lightning.io.digest import files_digest
from aoa_lightning.runs.console import say
from aoa_lightning.runs.folder import MODEL, RECORD, finished_config


class Source:
    """A finished run's folder, a folder of ``aoa fit``, or one checkpoint.

    Attributes:
        path: What the user named.
        models: The folder that holds its models.
        checkpoint_path: The checkpoint to start from, if the study has one.
    """

    def __init__(self, path: Path, data_kind: type = object) -> None:
        self.path, self._data_kind = path.expanduser().resolve(), data_kind
        if not self.path.exists():
            raise InputError(f"{path} does not exist; name a run folder or a checkpoint")
        if self.path.is_file():
            self.models, self.checkpoint_path = self.path.parent, self.path
        elif (self.path / MODEL).is_file():
            self.models, self.checkpoint_path = self.path, self.path / MODEL
        else:
            finished_config(self.path)
            self.models = self.path / "models"
            self.checkpoint_path = self.models / MODEL

    @property
    def is_run(self) -> bool:
        """Whether the user named the folder of a study's run."""
        return self.models.parent == self.path

    @cached_property
    def config(self) -> dict[str, Any]:
        """The configuration that trained it."""
        return finished_config(self.path) if self.is_run else self.checkpoint()["aoa"]["config"]

    @cached_property
    def fingerprint(self) -> str:
        """Digest of its models."""
        return files_digest(self.model_files() or [self.checkpoint_path])

    def model_files(self) -> list[Path]:
        """All files under a run's ``models``; none for a checkpoint outside a run."""
        if self.models.name != "models" or not (self.models.parent / RECORD).exists():
            return []
        files = sorted(path for path in self.models.rglob("*") if path.is_file())
        return sorted(files, key=lambda path: path != self.checkpoint_path)

    def checkpoint(self) -> dict[str, Any]:
        """A fresh copy of the checkpoint's content."""
        from aoa_lightning.modules.checkpoint import read_checkpoint  # imports torch

        if not self.checkpoint_path.exists():
            raise InputError(f"the run in {self.path} has no network to fine-tune (no {MODEL})")
        return read_checkpoint(self.checkpoint_path)

    def data(self) -> Any:
        """The DataModule that it was trained on, or None if that data is out of reach."""
        from aoa_lightning.runs.data_options import parse_data  # imports jsonargparse

        try:
            data = parse_data(self._data_kind, self.config["data"])
            data.fingerprint()
        except (KeyError, InputError, OSError) as error:
            say(f"The source's data is not at hand, so it is not scored ({error}).")
            return None
        return data

    def overlaps(self, folder: Path) -> bool:
        """Whether a run in ``folder`` would write into this source or over it."""
        folder = folder.resolve()
        own = self.models.parent if self.model_files() else self.path
        return folder.is_relative_to(own) or folder == self.models
