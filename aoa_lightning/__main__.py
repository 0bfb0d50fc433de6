"""``python -m aoa_lightning`` is the ``aoa`` command."""

import sys

from aoa_lightning.cli import main

sys.exit(main())
