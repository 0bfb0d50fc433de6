import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aoa_lightning.networks import direction

ELEMENTS = torch.tensor([[0, 0, 0], [0.09, 0, 0], [0, 0.09, 0], [0.09, 0.09, 0]]) / 0.1903
STEP = 2 * math.pi * 0.09 / 0.1903  # 2.9716 rad between neighbours, along their baseline
YES = torch.tensor([True])


def target(azimuth, elevation=0.0, position=(0.0, 0.0, 0.0)):
    return direction.encode(*(torch.tensor([v]).float() for v in (position, azimuth, elevation)))


def test_localization_loss_by_hand():
    loss = direction.localization_losses(target(90, 0, (3.0, 0, 0)), target(0, 0))
    assert loss.item() == pytest.approx(9 / 3 + (1 + 1) / 2)


def test_physics_loss_by_hand():
    # From +x the phases are (s, 0, s); from +y at 60° of elevation they are (0, s/2, s/2).
    loss = direction.physics_loss(target(90, 60), target(0), YES, ELEMENTS)
    assert loss.item() == pytest.approx(STEP**2 * (1 + 0.25 + 0.25) / 3, rel=1e-5)
    assert loss.item() == pytest.approx(4.4151, abs=1e-3)


def test_phase_errors_wrap():
    loss = direction.physics_loss(target(180), target(0), YES, ELEMENTS)
    assert loss.item() == pytest.approx(2 * (2 * math.pi - 2 * STEP) ** 2 / 3, rel=1e-4)


def test_errors_wrap_at_180_degrees():
    errors = direction.errors(target(179, 10, (3.0, 4, 0)), target(-179, -5))
    assert errors[0].tolist() == pytest.approx([5, 2, 15], abs=1e-3)
    assert direction.physics_loss(target(180), target(-180), YES, ELEMENTS) < 1e-9


def test_only_gated_rows_count():
    outputs, targets = torch.cat([target(90, 60), target(40)]), torch.cat([target(0)] * 2)
    loss = direction.physics_loss(outputs, targets, torch.tensor([True, False]), ELEMENTS)
    assert loss == direction.physics_loss(outputs[:1], targets[:1], YES, ELEMENTS)


def test_a_batch_without_los_gives_zero_and_finite_gradients():
    outputs = torch.zeros(1, 7, requires_grad=True)
    loss = direction.physics_loss(outputs, target(30), ~YES, ELEMENTS)
    loss.backward()
    assert loss == 0
    assert torch.equal(outputs.grad, torch.zeros(1, 7))


@given(st.floats(-720, 720), st.floats(-89, 89), st.floats(0.1, 10))
def test_the_length_of_a_pair_does_not_matter(azimuth, elevation, length):
    true = target(azimuth, elevation)
    assert direction.physics_loss(length * true, true, YES, ELEMENTS) < 1e-8
    assert direction.errors(length * true, true)[0, 1:].max() < 1e-3
