"""A small continual model, and two domains that conflict."""

import torch
from torch import nn
from torch.nn import functional

from aoa_lightning.modules.continual import ContinualModule


class Toy(ContinualModule):
    def __init__(self, strategies=None, classifies=False):
        super().__init__(strategies)
        self.save_hyperparameters()
        self.classifies = classifies
        self.net = nn.Sequential(nn.Linear(4, 24), nn.Tanh(), nn.Linear(24, 2))

    def forward(self, x):
        return self.net(x)

    def losses(self, outputs, batch):
        if self.classifies:
            return functional.cross_entropy(outputs, batch["y"], reduction="none")
        return (outputs - batch["y"]).square().mean(1)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameter_groups(0.02))


def domain(index, classifies=False, rows=128):
    """Domain 1 lies beside domain 0, and has the opposite rule."""
    x = torch.randn(rows, 4, generator=torch.Generator().manual_seed(index))
    x[:, 3] = 0.2 * x[:, 3] + 2 * index - 1
    y = x[:, :2] * (-1) ** index
    return {"x": x, "y": (y[:, 0] > 0).long() if classifies else y}


def learn(model, columns, steps=120):
    rows, optimizer = model.training_set(columns), model.configure_optimizers()
    for _ in range(steps):
        chosen = torch.randint(len(rows["x"]), [32])
        optimizer.zero_grad()
        model.objective({name: column[chosen] for name, column in rows.items()}).backward()
        optimizer.step()
    return model.consolidated(columns)
