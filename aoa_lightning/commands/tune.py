"""``aoa tune STUDY --space=... [options]``."""

import argparse
import math
from typing import Any

from aoa_lightning.commands import user_path
from aoa_lightning.errors import InputError
from aoa_lightning.io.yamls import parse_yaml, read_yaml
from aoa_lightning.runs.changes import flatten
from aoa_lightning.runs.shipped import read_config

DEFAULT_BUDGET = 20


def main(argv: list[str]) -> None:
    args, rest = _parser().parse_known_args(argv)
    config, spec = read_config(args.study), _read_space(args.space)
    if args.budget is not None and args.budget < 1:
        raise InputError(f"--budget must be at least 1; got {args.budget}")

    from aoa_lightning.runs.outputs import print_results
    from aoa_lightning.runs.space import Space
    from aoa_lightning.runs.sweep import Sweep
    from aoa_lightning.studies import make_job

    base = make_job(config, rest)
    key, direction = base.study.objective or (None, None)
    if args.objective not in (None, key):
        key, direction = args.objective, None
    direction = args.direction or direction
    if not (key and direction):
        raise InputError("pass both --objective (a headline key) and --direction")
    spec = _with_real_ranges(spec, flatten(base.config))
    size = Space(spec).size
    listed = all(isinstance(entry, list) for entry in spec.values())
    sweep = Sweep(
        make_job=lambda words: make_job(config, [*rest, *words]),
        folder=args.out or base.out.with_name(f"{base.out.name}-sweep"),
        spec=spec,
        budget=args.budget or (math.ceil(size) if listed else DEFAULT_BUDGET),
        objective=key,
        direction=direction,
        prune_on=args.prune_on,
        prune_mode=args.prune_mode,
    )
    print_results(sweep.folder, base.data.source, sweep.work())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="aoa tune",
        description="Search a study's options. Start the same command several times for more "
        "workers. Any other option is the study's own.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("study", metavar="STUDY|FILE.yaml")
    add(
        "--space",
        required=True,
        help="a YAML file or text, such as '{lr: {low: 1e-4, high: 0.1, log: true}, k: [3, 9]}'",
    )
    add("--budget", type=int, help=f"trials in all (default: a whole grid, else {DEFAULT_BUDGET})")
    add("--objective", help="the headline key to optimise (default: the study's validation figure)")
    add("--direction", choices=["minimize", "maximize"])
    add("--prune_on", metavar="CURVE", help="end trials that fall behind on this history.csv curve")
    add("--prune_mode", choices=["min", "max"], default="min", help="which way that curve is good")
    add("--out", type=user_path, help="the folder that the workers share")
    return parser


def _with_real_ranges(spec: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """``{low: 0, high: 1}`` means every number between, if the option is a real number."""
    return {
        name: {key: float(end) if type(end) is int else end for key, end in entry.items()}
        if isinstance(entry, dict) and isinstance(options.get(name), float)
        else entry
        for name, entry in spec.items()
    }


def _read_space(text: str) -> dict[str, Any]:
    inline = text.lstrip().startswith("{")
    return parse_yaml(text, "--space") if inline else read_yaml(user_path(text))
