"""The fingerprinting paper's network, from signal levels to a position."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import torch
from torch import Tensor
from torchmetrics import MeanMetric

from aoa_lightning import continual
from aoa_lightning.continual.parameter_rehearsal import rehearse
from aoa_lightning.continual.strategy import Batch
from aoa_lightning.errors import InputError
from aoa_lightning.modules.continual import ContinualModule
from aoa_lightning.networks.fingerprint import FingerprintNet
from aoa_lightning.networks.levenberg import MOST_PARAMETERS, LevenbergMarquardt

_ANCHORED = ("ewc", "mas")
_PENALTIES = (*_ANCHORED, "der", "distillation")


class FingerprintRegressor(ContinualModule):
    """A tanh network over each access point's standardised level and whether it is heard.

    Batches have "x" [B, A] in dB, with NaN for "not heard", and "y" [B, 2] in metres. With several
    members they are [B, S, A] and [B, S, 2], so each member has its own data and order.

    Args:
        access_points: The names of the inputs.
        hidden: Neurons in each hidden layer.
        optimizer: Adam, or ``lm`` for Levenberg–Marquardt, which wants all data in one batch.
            Strategies that add a penalty are no least-squares problem, and train with Adam.
        lr: Adam's first rate, or Levenberg–Marquardt's first damping.
        decay_steps: Adam's rate falls to a twentieth over this many steps; 0 keeps it constant.
        weight_decay: The loss gains this times half the squared parameters.
        dropout: The share of access points hidden from each training scan.
        members: Independent networks, trained side by side.
        strategies: Continual strategies and their options, such as {replay: {share: 0.2}}.
    """

    error_name = "error_m"
    level_db: Tensor
    spread_db: Tensor
    origin_m: Tensor
    scale_m: Tensor

    def __init__(
        self,
        access_points: Sequence[str] = ("ap001",),
        hidden: Sequence[int] = (10, 10, 10, 10, 10),
        optimizer: Literal["adam", "lm"] = "adam",
        lr: float = 0.01,
        decay_steps: int = 0,
        weight_decay: float = 1e-5,
        dropout: float = 0.0,
        members: int = 1,
        strategies: dict[str, dict[str, Any]] | None = None,
    ) -> None:
        super().__init__(_per_member(strategies or {}, members))
        self.save_hyperparameters()
        if min([members, *hidden]) < 1 or not (lr > 0 <= weight_decay and 0 <= dropout < 1):
            raise InputError(
                "the network needs positive layer sizes, members and lr, a weight_decay of 0 or "
                "more, and a dropout from 0 to below 1"
            )
        self.members = members
        self.net = FingerprintNet(members, 2 * len(access_points), hidden)
        self.register_buffer("level_db", torch.full([members, 1, len(access_points)], torch.nan))
        self.register_buffer("spread_db", torch.ones(members, 1, 1))
        self.register_buffer("origin_m", torch.zeros(members, 2, dtype=torch.float64))
        self.register_buffer("scale_m", torch.ones(members, 1, dtype=torch.float64))
        self.val_error_m, self.test_error_m = MeanMetric(), MeanMetric()
        self.automatic_optimization = optimizer == "adam" or any(
            name in _PENALTIES for name in strategies or {}
        )
        size = sum(parameter[0].numel() for parameter in self.parameters())
        if optimizer == "lm" and size > MOST_PARAMETERS:
            raise InputError(
                f"Levenberg-Marquardt trains up to {MOST_PARAMETERS} parameters, and this network "
                f"has {size}; set its optimizer to adam"
            )

    def prepare(self, columns: Mapping[str, Any]) -> None:
        position_m = self._by_member(torch.as_tensor(columns["y"])).double()
        self.origin_m.copy_(position_m.mean(1))
        self.scale_m.copy_(position_m.var(1).mean(1, keepdim=True).sqrt().clamp_min(1e-3))
        self.meet(columns)
        deviation = self._by_member(torch.as_tensor(columns["x"])) - self.level_db.cpu()
        spread_db = deviation.square().nanmean((1, 2), keepdim=True).sqrt()
        self.spread_db.copy_(spread_db.nan_to_num().clamp_min(0.1))

    def meet(self, columns: Mapping[str, Any]) -> None:
        """Note the mean level of access points heard for the first time; until then it is NaN."""
        mean_db = self._by_member(torch.as_tensor(columns["x"])).nanmean(1, keepdim=True)
        self.level_db.copy_(self.level_db.where(~self.level_db.isnan(), mean_db.to(self.level_db)))

    def forward(self, x: Tensor) -> Tensor:
        """[B, 2 S] coordinates, centred and scaled."""
        return self.net(self._inputs(x)).transpose(0, 1).flatten(1)

    def predict_step(self, batch: Batch, index: int = 0) -> Tensor:
        """Positions in metres, [B, 2] or [B, S, 2]."""
        outputs = self(batch["x"]).unflatten(1, (self.members, 2))
        return (outputs * self.scale_m + self.origin_m).squeeze(1)

    def errors(self, batch: Batch) -> Tensor:
        offset_m = self.predict_step(batch).view(-1, self.members, 2) - self._truth_m(batch)
        return offset_m.norm(dim=2).mean(1)

    def losses(self, outputs: Tensor, batch: Batch) -> Tensor:
        return (outputs - self._targets(batch).flatten(1)).square().mean(1)

    def augment(self, batch: Batch) -> Batch:
        if not (dropout := self.hparams["dropout"]):
            return batch
        return batch | {
            "x": batch["x"].masked_fill(torch.rand_like(batch["x"]) < dropout, math.nan)
        }

    def training_step(self, batch: Batch, index: int) -> Any:
        if self.automatic_optimization:
            return self.objective(batch)
        self._levenberg_marquardt(batch)
        return None

    def validation_step(self, batch: Batch, index: int) -> None:
        self.val_error_m.update(self.errors(batch).float())
        self.log_dict({"val_error_m": self.val_error_m, "val_loss": self.val_error_m})

    def test_step(self, batch: Batch, index: int) -> None:
        self.test_error_m.update(self.errors(batch).float())
        self.log("test_error_m", self.test_error_m)

    def configure_optimizers(self) -> Any:
        lr, steps = self.hparams["lr"], self.hparams["decay_steps"]
        groups = self.parameter_groups(lr)
        if not self.automatic_optimization:
            rates = {value: group["lr"] / lr for group in groups for value in group["params"]}
            each = [{"params": [value], "lr": rates[value]} for value in self.net.parameters()]
            return LevenbergMarquardt(each, damping=lr, decay=self.hparams["weight_decay"] / 2)
        decay = self.hparams["weight_decay"] / self.members  # the loss is the members' mean
        adam = torch.optim.Adam(groups, weight_decay=decay, fused=self.device.type == "cpu")
        schedule = torch.optim.lr_scheduler.LambdaLR(
            adam, lambda step: max(1 - step / steps, 0.05) if steps else 1.0
        )
        return {"optimizer": adam, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def changed(self, **hyperparameters: Any) -> Self:
        """A copy with other hyperparameters, and nothing frozen or slowed.

        ``members=1`` keeps the first member. ``access_points`` may grow at the end: the new inputs
        start with zero weights. Both need a network whose strategies remember nothing.
        """
        model = type(self)(**(dict(self.hparams) | hyperparameters))
        state, fresh = copy.deepcopy(self.state_dict()), model.state_dict()
        fresh["net.0.weight"].zero_()
        for name, value in fresh.items():
            if name in state and value.shape != state[name].shape:
                old = state[name][: model.members]
                value[tuple(map(slice, old.shape))] = old
                state[name] = value
        model.load_state_dict(state)
        return model

    def rehearsed(self, donor: Self, share: float, layers: int, slowdown: float) -> Self:
        """Step 2 of Algorithm 3, ready for step 3: the layers above ``layers`` are slowed."""
        model = copy.deepcopy(self)
        model.level_db.copy_(donor.level_db)
        rehearse(list(model.net)[:layers], list(donor.net)[:layers], share)
        upper = {f"net.{index}": slowdown for index in range(layers, len(model.net))}
        model.restrain(model.frozen, upper | model.rate_factors)
        return model

    def _by_member(self, column: Tensor) -> Tensor:
        """[B, S, K], or [B, K] for all members alike, as [S, B, K]."""
        return column.transpose(0, 1) if column.ndim == 3 else column.expand(self.members, -1, -1)

    def _inputs(self, x: Tensor) -> Tensor:
        level = (self._by_member(x) - self.level_db) / self.spread_db
        return torch.stack([level.nan_to_num(), (level == level).to(level)], dim=3).flatten(2)

    def _truth_m(self, batch: Batch) -> Tensor:
        return self._by_member(batch["y"]).transpose(0, 1)

    def _targets(self, batch: Batch) -> Tensor:
        return ((self._truth_m(batch) - self.origin_m) / self.scale_m).float()

    def _levenberg_marquardt(self, batch: Batch) -> None:
        size, world = len(batch["x"]), self.trainer.world_size
        batch = batch | {"weight": batch["x"].new_full([size], 1 / size)}
        for strategy in self._each():
            batch = strategy.extend(batch)
        inputs, targets = self._inputs(self.augment(batch)["x"]), self._targets(batch)
        root = (batch["weight"] / (2 * world)).sqrt().repeat_interleave(2)
        optimizer: Any = self.optimizers()
        with torch.autocast(self.device.type, enabled=False):
            optimizer.step(
                residuals=lambda s: root * (self.net(inputs, s)[0] - targets[:, s]).flatten(),
                jacobian=lambda s: root[:, None] * self.net.jacobian(inputs, s),
                total=lambda value: self.trainer.strategy.reduce(value, reduce_op="sum"),
            )


def _per_member(strategies: continual.Specs, members: int) -> continual.Specs:
    """The loss is a mean over members and an anchor's penalty is a sum, so scale its weight."""
    built: Any = continual.build(strategies)
    return {
        name: {**(spec or {}), "weight": built[name].weight / members}
        if name in _ANCHORED
        else spec
        for name, spec in strategies.items()
    }
