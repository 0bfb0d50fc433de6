"""Opening a run folder: one writer at a time, and never with stale results."""

import fcntl
import json
import os
import re
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

import yaml

from aoa_lightning.errors import InputError
from aoa_lightning.io.atomic import PARTIAL_PREFIX, write_text
from aoa_lightning.io.digest import code_digest, digest, files_digest
from aoa_lightning.io.yamls import read_yaml
from aoa_lightning.runs.changes import budgets, differences
from aoa_lightning.runs.requeue import slurm_job, was_requeued

FORMAT_VERSION = 1
RECORD, CONFIG, SUMMARY, LOCK = "run.json", "config.yaml", "summary.json", ".lock"
MODEL = "model.ckpt"
_RESULTS = (SUMMARY, "metrics.csv", "report.html", "history.csv")
_OURS = (*_RESULTS, "resume", "models", "figures", "trials", CONFIG)
_RECORD_KEYS = (
    *("id", "restarted_by_job", "other_files", "resumed_despite"),
    *("config", "data_fingerprint", "code"),
)

OnChange = Literal["refuse", "restart", "resume"]


class BusyError(InputError):
    """Another process holds the lock."""


@contextmanager
def locked(path: Path, wait: bool = False) -> Iterator[None]:
    """Hold a lock that ends with the process, and that forked workers do not inherit."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except (BlockingIOError, PermissionError) as error:
            raise BusyError(
                f"another process is writing {path.parent}; wait for it, or choose another --out"
            ) from error
        except OSError as error:
            raise InputError(
                f"cannot lock {path.parent} ({error.strerror}); choose an --out on a file system "
                "that has locks"
            ) from error
        yield


def open_folder(
    folder: Path, config: Mapping[str, Any], fingerprint: str, on_change: OnChange
) -> dict[str, Any]:
    """Start or continue the run in a locked folder, and return its record."""
    old = read_json(folder / RECORD, *_RECORD_KEYS) if (folder / RECORD).exists() else None
    job = slurm_job()
    # A requeued job repeats its command line, and must not restart a second time.
    repeated = old and job and was_requeued() and old["restarted_by_job"] == job
    if old and on_change == "restart" and not repeated:
        _set_aside(folder, keep={LOCK, *old["other_files"]})
        old = None
    record = old or _new_record(folder, job if on_change == "restart" else None)
    current = {"config": config, "data_fingerprint": fingerprint, "code": _code(config)}
    started = old and {*os.listdir(folder)} - {LOCK, RECORD, CONFIG, "wandb", *old["other_files"]}
    changes = _changes(record, current) if started else []
    if changes and on_change != "resume":
        shown = "; ".join(changes[:4]) + (f"; {len(changes) - 4} more" if changes[4:] else "")
        raise InputError(
            f"{folder} holds another run: {shown}. Pass --restart to start again (the old run is "
            "kept beside it), --resume-anyway to reuse its finished stages, or another --out"
        )
    if old and (changes or budgets(old["config"]) != budgets(config)):
        for path in [*map(folder.joinpath, _RESULTS), *folder.glob("figures/[0-9][0-9]-*")]:
            path.unlink(missing_ok=True)
    record |= current | {"resumed_despite": [*record["resumed_despite"], *changes]}
    write_json(folder / RECORD, record)
    write_text(folder / CONFIG, yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True))
    return record


def remove_partial_files(folder: Path) -> None:
    """Delete what a killed writer left half-written."""
    for pattern in ("", "models/", "figures/", "resume/", "resume/*/"):
        for path in folder.glob(f"{pattern}{PARTIAL_PREFIX}*"):
            path.unlink()


def read_json(path: Path, *keys: str) -> dict[str, Any]:
    """Read a run's record or summary, which must have these keys."""
    try:
        content = json.loads(path.read_bytes())
        newer = content["format_version"] > FORMAT_VERSION
        if not newer:
            itemgetter("format_version", *keys)(content)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or was not written by aoa") from error
    if newer:
        raise InputError(f"{path} has a newer format; upgrade aoa-lightning to read it")
    return content


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Write a run's record or summary."""
    versioned = {"format_version": FORMAT_VERSION, **content}
    write_text(path, json.dumps(versioned, indent=2, ensure_ascii=False) + "\n")


def finished_summary(folder: Path) -> dict[str, Any]:
    """The summary of a finished run."""
    if (folder / SUMMARY).is_file():
        return read_json(folder / SUMMARY, "study", "source", "headline")
    if (folder / RECORD).is_file():
        raise InputError(f"the run in {folder} has not finished; repeat its command to continue it")
    raise InputError(f"{folder} is not a run folder: it has no {SUMMARY}")


def finished_config(folder: Path) -> dict[str, Any]:
    """The configuration of a finished run that has models of its own."""
    summary = finished_summary(folder)
    if "best" in summary:
        raise InputError(f"{folder} is a sweep; name a trial, such as the best in {folder}/trials")
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} has no {CONFIG}; name a run, and not a gathered report")
    config = read_yaml(folder / CONFIG)
    if not (isinstance(config.get("data"), dict) and {"study", "seed"} <= config.keys()):
        raise InputError(f"{folder / CONFIG} is damaged: it needs study, seed and data")
    return config


def _new_record(folder: Path, restarted_by_job: str | None) -> dict[str, Any]:
    present = sorted(path.name for path in folder.iterdir())
    if clashes := [name for name in present if name in _OURS]:
        raise InputError(
            f"{folder} is not a run folder, and a run would overwrite its {clashes[0]}; "
            "choose another --out"
        )
    return {
        "id": secrets.token_hex(6),
        "restarted_by_job": restarted_by_job,
        "other_files": present,
        "resumed_despite": [],
    }


def _code(config: Mapping[str, Any]) -> str:
    """Digest of this package, and of the files that define a user's own classes or study."""
    paths = re.findall(r'"(?:class_path|study)": "([\w.]+)"', json.dumps(config))
    modules = [sys.modules.get(p) or sys.modules.get(p.rpartition(".")[0]) for p in sorted(paths)]
    files = [Path(file) for module in modules if (file := getattr(module, "__file__", None))]
    return digest(code_digest(), files_digest(files))


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    phrases = {"data_fingerprint": "the data has changed", "code": "the code has changed"}
    changed = [phrase for key, phrase in phrases.items() if old[key] != new[key]]
    return differences(old["config"], new["config"]) + changed


def _set_aside(folder: Path, keep: set[str]) -> None:
    """Move a run to a numbered sibling. The record goes last, so a kill leaves a valid folder."""
    folder = folder.resolve()
    siblings = (folder.with_name(f"{folder.name}.old-{n}") for n in count(1))
    aside = next(path for path in siblings if not path.exists())
    aside.mkdir()
    for path in sorted(folder.iterdir(), key=lambda p: (p.name == RECORD, p.name != SUMMARY)):
        if path.name not in keep:
            path.rename(aside / path.name)
    print(f"The old run is now {aside}", file=sys.stderr)
