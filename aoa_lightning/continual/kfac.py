"""EWC with a Kronecker-factored Fisher matrix (Ritter et al., 2018), for linear layers."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from aoa_lightning.continual.strategy import Batch, Columns, Learner, Strategy, at_least, take


class KroneckerEWC(Strategy):
    """``weight · Σ_layers tr(G ΔW A ΔWᵀ) / domains``, with the bias as a last column of W.

    A is the second moment of a layer's inputs and G that of the loss's gradient at its outputs,
    each summed over the domains. Unlike diagonal EWC, this leaves free the directions in which
    old inputs never lay. ``state`` has ``anchor/``, ``inputs/`` and ``gradients/<layer>``.

    Args:
        weight: Strength of the penalty.
        samples: Random samples of each domain that give A and G.
    """

    needs_samples = True

    def __init__(self, weight: float = 10.0, samples: int = 2048) -> None:
        super().__init__()
        at_least(0, weight=weight)
        at_least(1, samples=samples)
        self.weight, self.samples = weight, int(samples)

    def penalty(self, model: Learner, batch: Batch, outputs: Tensor) -> Tensor | float:
        total: Tensor | float = 0.0
        for name, layer in _linear_layers(model):
            if f"anchor/{name}" in self.state:
                change = _matrix(layer) - self.state[f"anchor/{name}"]
                with torch.autocast(outputs.device.type, enabled=False):
                    pull = self.state[f"gradients/{name}"] @ change @ self.state[f"inputs/{name}"]
                total = total + (pull * change).sum() / self.state["domains"]
        return self.weight * total

    def consolidate(self, model: Learner, columns: Columns, generator: torch.Generator) -> None:
        rows = torch.randperm(len(columns["x"]), generator=generator)[: self.samples]
        self._add("domains", torch.ones((), device=model.device))
        for some in rows.split(64):
            for name, layer, inputs, gradients in _signals(
                model, take(columns, some, model.device)
            ):
                inputs = functional.pad(inputs, (0, int(layer.bias is not None)), value=1.0)
                self._add(f"inputs/{name}", inputs.T @ inputs * len(some) / len(inputs) / len(rows))
                self._add(f"gradients/{name}", gradients.T @ gradients / len(rows))
                self.state[f"anchor/{name}"] = _matrix(layer).detach().clone()

    def _add(self, key: str, value: Tensor) -> None:
        self.state[key] = self.state.get(key, 0.0) + value


def _linear_layers(model: Learner) -> list[tuple[str, nn.Linear]]:
    return [(name, layer) for name, layer in model.named_modules() if isinstance(layer, nn.Linear)]


def _matrix(layer: nn.Linear) -> Tensor:
    return layer.weight if layer.bias is None else torch.column_stack([layer.weight, layer.bias])


def _signals(model: Learner, batch: Batch) -> Iterator[tuple[str, nn.Linear, Tensor, Tensor]]:
    """Each linear layer that the model calls, its inputs ``[n, I]`` and gradients ``[n, O]``."""
    calls: dict[nn.Module, list[tuple[Tensor, Tensor]]] = {}

    def probe(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        zero = torch.zeros_like(output, requires_grad=True)
        calls.setdefault(layer, []).append((inputs[0].detach(), zero))
        return output + zero

    hooks = [layer.register_forward_hook(probe) for _, layer in _linear_layers(model)]
    try:
        with torch.enable_grad():
            loss = model.losses(model(batch["x"]), batch).sum()
    finally:
        for hook in hooks:
            hook.remove()
    if probes := [zero for pairs in calls.values() for _, zero in pairs]:
        found = dict(
            zip(probes, torch.autograd.grad(loss, probes, materialize_grads=True), strict=True)
        )
    for name, layer in _linear_layers(model):
        if pairs := calls.get(layer):
            inputs = torch.cat([x.flatten(0, -2) for x, _ in pairs])
            yield name, layer, inputs, torch.cat([found[z].flatten(0, -2) for _, z in pairs])
