"""``aoa run STUDY|FILE.yaml [options]``."""

from collections.abc import Mapping, Sequence
from typing import Any

from aoa_lightning.errors import InputError
from aoa_lightning.runs.shipped import read_config, shipped_names

USAGE = """usage: aoa run STUDY|FILE.yaml [--data=CLASS --data.root=DIR] [--seed=N] [--out=DIR] ...

Runs a study and writes its folder. The same command continues a stopped run.
`aoa run STUDY --help` lists the study's options.
"""


def main(argv: list[str]) -> None:
    if argv and not argv[0].startswith("-"):
        run_and_print(read_config(argv[0]), argv[1:])
    elif set(argv) & {"-h", "--help"}:
        print(f"{USAGE}\nStudies: {', '.join(shipped_names())}")
    else:
        raise InputError(f"name a YAML file or a study first: {', '.join(shipped_names())}")


def run_and_print(config: Mapping[str, Any], argv: Sequence[str]) -> None:
    """Run a configuration with overrides, and end with its short table."""
    from aoa_lightning.runs import ranks
    from aoa_lightning.runs.execute import execute
    from aoa_lightning.runs.outputs import print_results
    from aoa_lightning.studies import make_job

    job = make_job(config, argv)
    results = execute(job)
    if ranks.rank() == 0:
        print_results(job.out, job.data.source, results)
