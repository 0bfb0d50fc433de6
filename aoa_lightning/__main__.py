"""``python -m aoa_lightning`` is the ``aoa`` command."""

from aoa_lightning.cli import program

program()
