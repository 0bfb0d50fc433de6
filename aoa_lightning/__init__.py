"""Radio localization on PyTorch Lightning: angles, positions and continual learning."""

__version__ = "0.2.0"
