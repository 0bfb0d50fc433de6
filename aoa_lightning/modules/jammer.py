"""A network that finds a jammer's position and direction from one snapshot."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from scipy.constants import speed_of_light
from torch import Tensor, nn

from aoa_lightning.continual.strategy import Batch, take
from aoa_lightning.errors import InputError
from aoa_lightning.io.snapshots import GPS_L1_HZ, SQUARE_M
from aoa_lightning.modules.continual import ContinualModule
from aoa_lightning.networks import direction, spectra
from aoa_lightning.networks.backbones import foreign
from aoa_lightning.networks.dense import MLP
from aoa_lightning.networks.xception import XceptionTime

PREPARE_ROWS = 4096
WARM_UP = 0.1


def batch_rows(antennas: int, samples: int) -> int:
    """How many snapshots to evaluate at once, so that the work stays in a processor's cache."""
    return max(32, 2**17 // (antennas * samples))


class DirectionFinder(ContinualModule):
    """Snapshots ``[B, 2M, T]`` to position (m) and (sin, cos) of azimuth and elevation, ``[B, 7]``.

    The defaults are the paper's model, with a quicker optimiser.

    Args:
        elements_m: Antenna positions, in the order of the recording.
        carrier_hz: Centre frequency.
        samples: T.
        inputs: ``iq`` goes to the backbone, scaled by one factor per snapshot that halves its
            level in dB. ``spectra`` are products between calibrated antennas, and go to a
            three-layer perceptron.
        backbone: ``xception``, ``tsai.<architecture>`` or the import path of a class.
        backbone_args: Its options, such as ``width``.
        hidden: Width of the perceptron.
        loss: ``mse`` is the paper's. ``distance`` sums Euclidean norms, so outliers pull less.
        symmetry: Share of training rows that are turned or mirrored as the array allows.
        recolour: Filter training rows at random, as if the waveform differed.
        optimizer: ``adamw`` warms up and decays along a cosine. ``sgd`` is the paper's: momentum
            0.9, and a tenth of the rate after 60% and after 80% of the steps.
        lr: Learning rate on the first domain.
        later_lr_factor: Factor on that rate in later domains.
        compile_net: Train the network through ``torch.compile``.
        strategies: See `ContinualModule`.
    """

    head = "net.out"
    error_name = "azimuth_deg"
    elements_wavelengths: Tensor
    maps: Tensor
    orders: Tensor
    amplitude: Tensor
    length_m: Tensor
    gains: Tensor

    def __init__(
        self,
        elements_m: Sequence[Sequence[float]] = SQUARE_M,
        carrier_hz: float = GPS_L1_HZ,
        samples: int = 32,
        inputs: Literal["iq", "spectra"] = "iq",
        backbone: str = "xception",
        backbone_args: dict[str, Any] | None = None,
        hidden: int = 128,
        loss: Literal["mse", "distance"] = "mse",
        symmetry: float = 0.0,
        recolour: bool = False,
        optimizer: Literal["adamw", "sgd"] = "adamw",
        lr: float = 0.01,
        later_lr_factor: float = 0.5,
        compile_net: bool = False,
        strategies: dict[str, dict[str, Any]] | None = None,
    ) -> None:
        super().__init__(strategies)
        self.save_hyperparameters()
        elements = torch.tensor(elements_m, dtype=torch.float32) * (carrier_hz / speed_of_light)
        maps, orders = spectra.symmetries(elements)
        for name, value in {
            "elements_wavelengths": elements,
            "maps": maps,
            "orders": orders,
        }.items():
            self.register_buffer(name, value, persistent=False)
        self.register_buffer("amplitude", torch.tensor(1.0))
        self.register_buffer("length_m", torch.tensor(1.0))
        self.register_buffer("gains", torch.tensor([[1.0, 0.0]] * len(elements)))
        self.net = self._network(len(elements), backbone_args or {})

    def _network(self, antennas: int, options: dict[str, Any]) -> nn.Module:
        given, outputs = self.hparams, direction.TARGETS
        if given["inputs"] == "spectra":
            return MLP([spectra.spectra_width(antennas), *[given["hidden"]] * 3, outputs], nn.GELU)
        if given["backbone"] != "xception":
            return foreign(given["backbone"], 2 * antennas, outputs, given["samples"], options)
        if unknown := options.keys() - {"width", "pooled_steps"}:
            raise InputError(f"xception takes width and pooled_steps, not {min(unknown)}")
        return XceptionTime(2 * antennas, outputs, **options)

    def prepare(self, columns: Mapping[str, Any]) -> None:
        count = len(columns["x"])
        batch = take(columns, torch.arange(0, count, math.ceil(count / PREPARE_ROWS)), self.device)
        self.amplitude.fill_(spectra.amplitude(batch["x"]))
        self.length_m.copy_(batch["y"][:, :3].square().mean().sqrt().clamp_min(1e-3))
        iq = spectra.as_complex(batch["x"] / self.amplitude)
        gains = spectra.receiver_gains(iq, batch["y"], self.elements_wavelengths)
        self.gains.copy_(torch.view_as_real(gains))

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            x = x / self.amplitude
            if self.hparams["inputs"] == "spectra":
                x = spectra.cross_spectra(self._calibrated(x))
            else:
                x = x * x.square().mean((1, 2), keepdim=True).clamp_min(1e-20) ** -0.25
        compiled = self.training and self.hparams["compile_net"]
        outputs = (torch.compile(_call)(self.net, x) if compiled else self.net(x)).float()
        return torch.cat([outputs[:, :3] * self.length_m, outputs[:, 3:]], 1)

    def _calibrated(self, x: Tensor) -> Tensor:
        return spectra.as_complex(x) / torch.view_as_complex(self.gains)[:, None]

    def losses(self, outputs: Tensor, batch: Batch) -> Tensor:
        if self.hparams["loss"] == "mse":
            return direction.localization_losses(outputs, batch["y"])
        position, azimuth, elevation = (outputs - batch["y"]).split([3, 2, 2], 1)
        return (
            position.norm(dim=1) / self.length_m + 2 * azimuth.norm(dim=1) + elevation.norm(dim=1)
        )

    def augment(self, batch: Batch) -> Batch:
        share, count = self.hparams["symmetry"], len(batch["x"])
        if not share and not self.hparams["recolour"]:
            return batch
        chosen = torch.randint(len(self.maps), [count], device=self.device)
        chosen *= torch.rand(count, device=self.device) < share
        iq = self._calibrated(batch["x"] / self.amplitude)
        iq = iq.take_along_dim(self.orders[chosen, :, None], 1)
        iq = spectra.recolour(iq) if self.hparams["recolour"] else iq
        x = spectra.as_real(iq * torch.view_as_complex(self.gains)[:, None]) * self.amplitude
        targets = batch.keys() & {"y", "stored_outputs"}
        moved = {name: spectra.move_targets(batch[name], self.maps[chosen]) for name in targets}
        return batch | moved | {"x": x}

    def errors(self, batch: Batch) -> Tensor:
        return direction.errors(self(batch["x"]), batch["y"])[:, 1]

    def validation_step(self, batch: Batch, index: int) -> None:
        self._score("val", batch)

    def test_step(self, batch: Batch, index: int) -> None:
        self._score("test", batch)

    def _score(self, part: str, batch: Batch) -> None:
        outputs = self(batch["x"])
        means = self.losses(outputs, batch).mean(), *direction.errors(outputs, batch["y"]).mean(0)
        names = (f"{part}_{name}" for name in ("loss", *direction.ERRORS))
        self.log_dict(dict(zip(names, means, strict=True)), batch_size=len(outputs), sync_dist=True)

    def predict_step(self, batch: Batch, index: int = 0) -> Tensor:
        return self(batch["x"])

    def configure_optimizers(self) -> Any:
        factor = self.hparams["later_lr_factor"] if self.domains_seen else 1.0
        groups = self.parameter_groups(self.hparams["lr"] * factor)
        stepped = self.hparams["optimizer"] == "sgd"
        optimizer = (
            torch.optim.SGD(groups, momentum=0.9)
            if stepped
            else torch.optim.AdamW(groups, fused=self.device.type == "cpu")
        )

        def rate(step: int) -> float:
            total = self.trainer.estimated_stepping_batches if step else 1
            if not 0 < total < math.inf:
                return 1.0
            done = min(step / total, 1.0)
            if stepped:
                return 0.1 ** ((done >= 0.6) + (done >= 0.8))
            return min(1.0, 0.04 + done / WARM_UP) * (1 + math.cos(math.pi * done)) / 2

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rate)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


def _call(net: nn.Module, x: Tensor) -> Tensor:
    """Compiling this function, not the network, keeps the module copyable and its keys plain."""
    return net(x)
