"""Bare networks, losses and differentiable estimators."""
