"""One ``aoa`` command turned into the tasks of a job array, and the command that gathers them."""

import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from aoa_lightning.errors import InputError
from aoa_lightning.io.digest import digest

_SUFFIXES = {"run": "", "finetune": "", "features": ".npz", "predict": ".csv"}


class Plan(NamedTuple):
    """The tasks' commands, and the one to run after them, if any."""

    tasks: list[list[str]]
    gather: list[str] | None = None


def fan_out(
    command: Sequence[str],
    seeds: Sequence[int] = (),
    configs: Sequence[str] = (),
    recordings: Sequence[str] = (),
    workers: int = 1,
) -> Plan:
    """A task for each combination of seed, configuration and recording, or each sweep worker.

    The command's ``--out`` becomes the folder that holds every task's output and the joint report.
    """
    name, words = command[0], list(command[1:])
    if workers != 1:
        if name != "tune" or workers < 1 or "--restart" in words or seeds or configs or recordings:
            raise InputError("--workers takes a positive number and `tune`, without --restart")
        return Plan([[name, *words]] * workers)
    if not (seeds or configs or recordings):
        return Plan([[name, *words]])
    of_files = _check(name, words, seeds, configs)
    out = _pop_out(words) or Path("runs", f"array-{digest(command, configs, recordings)[:8]}")
    tasks = {}
    for (c, config), (r, recording), seed in product(
        _labelled(configs), _labelled(recordings), dict.fromkeys(seeds) or [None]
    ):
        label = "-".join(filter(None, [c, r, "" if seed is None else f"seed{seed}"]))
        target = str(out / f"{label}{_SUFFIXES[name]}")
        task = [name, *config, *words]
        if of_files:
            task.insert(2 if name == "predict" else 1, *recording)
        else:
            task += [f"--data.root={root}" for root in recording]
        tasks[target] = [*task, *([] if seed is None else [f"--seed={seed}"]), f"--out={target}"]
    return Plan(list(tasks.values()), ["gather", *tasks, f"--out={out}"])


def _check(name: str, words: Sequence[str], seeds: Sequence[int], configs: Sequence[str]) -> bool:
    """Whether the command's inputs are files, rather than a data set's root."""
    if name not in _SUFFIXES:
        raise InputError(f"arrays fan out over {', '.join(_SUFFIXES)}, not {name}")
    if _SUFFIXES[name] and (seeds or configs):
        raise InputError(f"{name} fans out over --recordings only")
    if configs and words and not words[0].startswith("-"):
        raise InputError(f"--configs names what to {name}; remove {words[0]!r} from the command")
    return bool(_SUFFIXES[name])


def _pop_out(words: list[str]) -> Path | None:
    for index, word in enumerate(words):
        if word.startswith("--out="):
            return Path(words.pop(index).removeprefix("--out=")).expanduser()
        if word == "--out" and index + 1 < len(words):
            del words[index]
            return Path(words.pop(index)).expanduser()
    return None


def _labelled(values: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Each value with a distinct label that is safe in a file name; one blank if there are none."""
    stems = {value: re.sub(r"[^\w.-]+", "_", Path(value).stem)[:60] for value in values}
    distinct = len(set(stems.values())) == len(stems) and all(stems.values())
    return [
        (stem if distinct else f"{stem}-{digest(value)[:6]}", [value])
        for value, stem in stems.items()
    ] or [("", [])]
