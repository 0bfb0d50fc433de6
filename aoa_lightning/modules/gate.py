"""The line-of-sight gate: IQ statistics → autoencoder → two-component mixture. No labels."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aoa_lightning.features.iq import NAMES, iq_statistics
from aoa_lightning.modules.base import Module
from aoa_lightning.networks.dense import MLP, Standardize
from aoa_lightning.networks.spectra import as_complex

LATENT = 4
OUTLIER_SCORE = 6.0


class Statistics(Module):
    """Snapshots ``[B, 2M, T]``, divided by ``amplitude``, to their statistics ``[B, M, 22]``."""

    def __init__(self, amplitude: float = 1.0) -> None:
        super().__init__()
        self.save_hyperparameters()

    def predict_step(self, batch: dict[str, Tensor], index: int = 0) -> Tensor:
        return iq_statistics(as_complex(batch["x"] / self.hparams["amplitude"]), torch)


class Gate(Module):
    """Trains as an autoencoder on `Statistics` under "x"; `fit_mixture` then finishes it.

    A direct path is strong and keeps the phase between antennas steady. So the *cue* is the
    standard score of power minus that of phase spread, and the component higher in it is LoS.

    Args:
        features: The statistics used, for each antenna.
        antennas: M.
        amplitude: What the snapshots were divided by.
        guided: Scale each input by its correlation with the cue, and start the mixture from the
            cue's split. Without this, the paper's way, the components may be kinds of waveform.
        lr: Adam's learning rate.
    """

    emphasis: Tensor
    means: Tensor
    whiteners: Tensor
    log_weights: Tensor

    def __init__(
        self,
        features: Sequence[str] = NAMES,
        antennas: int = 4,
        amplitude: float = 1.0,
        guided: bool = True,
        lr: float = 0.003,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.chosen = [NAMES.index(name) for name in features]
        width = antennas * len(features)
        hidden = max(16, width // 2)
        self.scaler = Standardize(width)
        self.encoder = MLP([width, hidden, LATENT], nn.GELU)
        self.decoder = MLP([LATENT, hidden, width], nn.GELU)
        self.register_buffer("emphasis", torch.ones(width))
        self.register_buffer("means", torch.zeros(2, LATENT))
        self.register_buffer("whiteners", torch.eye(LATENT).repeat(2, 1, 1))
        self.register_buffer("log_weights", torch.zeros(2))

    def prepare(self, columns: Mapping[str, Any]) -> None:
        statistics = columns["x"].to(self.device)
        self.scaler.fit(statistics[..., self.chosen].flatten(1))
        if self.hparams["guided"]:
            relevance = (self._inputs(statistics) * _cue(statistics)[:, None]).mean(0).square()
            self.emphasis.copy_(relevance / relevance.max().clamp_min(1e-12))

    def _inputs(self, statistics: Tensor) -> Tensor:
        scores = self.scaler(statistics[..., self.chosen].flatten(1))
        return scores.clamp(-OUTLIER_SCORE, OUTLIER_SCORE) * self.emphasis

    def embed(self, batch: dict[str, Tensor]) -> Tensor:
        return self.encoder(self._inputs(batch["x"]))

    def training_step(self, batch: dict[str, Tensor], index: int) -> Tensor:
        inputs = self._inputs(batch["x"])
        loss = (self.decoder(self.encoder(inputs)) - inputs).square().mean()
        self.log("train_loss", loss, batch_size=len(inputs))
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameter_groups(self.hparams["lr"]))

    @torch.no_grad()
    def fit_mixture(self, statistics: Tensor, seed: int = 0) -> None:
        """Fit two full-covariance Gaussians to the codes, and put the LoS one first."""
        from sklearn.mixture import GaussianMixture

        codes, cue = self.embed({"x": statistics}).double().numpy(), _cue(statistics).numpy()
        floor = 0.01 * codes.var(0).sum() + 1e-9
        mixture = GaussianMixture(2, reg_covar=floor, random_state=seed)
        if self.hparams["guided"] and cue.min() < 0 < cue.max():
            mixture.means_init = np.stack([codes[cue > 0].mean(0), codes[cue <= 0].mean(0)])
        with warnings.catch_warnings(action="ignore"):  # EM's last iterate serves, converged or not
            shares = mixture.fit(codes).predict_proba(codes)
        order = np.argsort(-(cue @ shares) / (shares.sum(0) + 1e-12))
        self.means.copy_(torch.tensor(mixture.means_[order]))
        self.whiteners.copy_(torch.tensor(mixture.precisions_cholesky_[order]))
        self.log_weights.copy_(torch.tensor(np.log(mixture.weights_[order])))

    def forward(self, statistics: Tensor) -> Tensor:
        """``[B, M, 22]`` to the probability of line of sight, ``[B]`` in float64."""
        offsets = self.embed({"x": statistics}) - self.means[:, None]
        scales = self.log_weights + self.whiteners.diagonal(0, 1, 2).log().sum(1)
        densities = scales[:, None] - (offsets @ self.whiteners).square().sum(2) / 2
        return (densities[0] - densities[1]).double().sigmoid()

    def predict_step(self, batch: dict[str, Tensor], index: int = 0) -> Tensor:
        return self(batch["x"])


def shap_importances(gate: Gate, statistics: Tensor, count: int, seed: int) -> dict[str, float]:
    """Mean absolute KernelSHAP value of each statistic, summed over antennas, largest first.

    ``count`` random rows are explained against eight others.
    """
    import shap

    shape, rows = statistics.shape[1:], statistics.flatten(1).numpy()
    rows = rows[np.random.default_rng(seed).permutation(len(rows))]

    @torch.no_grad()
    def probability(flat: np.ndarray) -> np.ndarray:
        return gate(torch.tensor(flat, dtype=torch.float32).view(-1, *shape)).numpy()

    # shap draws from NumPy's global generator.
    saved = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        explainer = shap.KernelExplainer(probability, rows[-8:])
        values = explainer.shap_values(
            rows[:count], nsamples=6 * shape.numel(), l1_reg=False, silent=True
        )
    finally:
        np.random.set_state(saved)  # noqa: NPY002
    sizes = np.abs(values).mean(0).reshape(shape).sum(0)
    return {NAMES[index]: float(sizes[index]) for index in np.argsort(-sizes, kind="stable")}


def _cue(statistics: Tensor) -> Tensor:
    pair = statistics.mean(1)[:, [NAMES.index("power_db"), NAMES.index("phase_difference_std")]]
    scores = (pair - pair.mean(0)) / pair.std(0).clamp_min(1e-12)
    return scores[:, 0] - scores[:, 1]
