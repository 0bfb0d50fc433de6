"""What every DataModule tells a run about itself."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from aoa_lightning import startup

if TYPE_CHECKING or startup.needs_lightning:
    from lightning.pytorch import LightningDataModule
else:
    LightningDataModule = object


class RadioDataModule(LightningDataModule):
    """Base of all data sets.

    The constructor only checks and stores options: ``aoa predict`` builds a run's DataModule on
    machines that lack the training files. The loaders return `Batches`.

    Attributes:
        preprocessing: Options that a trained model's inputs depend on. ``aoa finetune`` and
            ``aoa predict`` carry them over when ``--data`` names another class.
    """

    source: ClassVar[Literal["measured", "simulated"]] = "measured"
    preprocessing: ClassVar[tuple[str, ...]] = ()

    def fingerprint(self) -> str:
        """Digest of the data's content, wherever it lies. Raises if files are missing.

        A simulator keeps this default, because its options and the code determine its data.
        """
        if self.source == "simulated":
            return "simulated"
        raise NotImplementedError(
            f"{type(self).__name__} must define fingerprint(); see io.digest.files_digest"
        )

    def model_args(self) -> dict[str, Any]:
        """Module arguments that the data decides, such as ``features`` and ``classes``."""
        return {}
