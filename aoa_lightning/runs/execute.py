"""Running a job in its folder, from wherever it stopped."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from aoa_lightning.errors import InputError
from aoa_lightning.io.digest import cache_dir, digest
from aoa_lightning.io.spreadsheet import write_csv
from aoa_lightning.runs import figures, ranks
from aoa_lightning.runs.config import Job
from aoa_lightning.runs.console import quiet_libraries, say
from aoa_lightning.runs.finetune import recipe_of
from aoa_lightning.runs.folder import LOCK, locked, open_folder, remove_partial_files
from aoa_lightning.runs.hardware import Hardware
from aoa_lightning.runs.learner_results import add_learner_results
from aoa_lightning.runs.outputs import write_results
from aoa_lightning.runs.requeue import watch_progress
from aoa_lightning.runs.results import Results
from aoa_lightning.runs.run import Run, Watcher
from aoa_lightning.runs.source import Source
from aoa_lightning.runs.tracking import track


@figures.styled()
def execute(job: Job, watchers: Sequence[Watcher] = ()) -> Results:
    """Run the job, and write its folder."""
    quiet_libraries()
    hardware = Hardware(job.trainer)
    source = Source(Path(job.config["source"]), job.study.data) if "source" in job.config else None
    if source and source.overlaps(job.out):
        raise InputError(f"--out={job.out} would change the source {source.path}; choose another")
    hardware.launch()
    watch_progress(job.out / "resume", cache_dir())
    with ExitStack() as stack:
        record = ranks.from_first(lambda: _open(job, source, stack))
        tracker = stack.enter_context(track(job.wandb, job.out, record["id"], job.config))
        seed, watchers = job.config["seed"], [tracker.log, *watchers]
        run = Run(job.out, seed, job.config, hardware, job.callbacks, watchers)
        say(f"{job.study.name} on {type(job.data).__name__}, in {job.out}")
        if source:
            results = recipe_of(job.study).run(run, source, job.data, job.options)
        else:
            results = job.study.run(run, job.data, job.options)
        add_learner_results(run, job.data, results)
        ranks.from_first(lambda: _write(job, run, source, record, results))
        tracker.results(results)
    return results


def _open(job: Job, source: Source | None, stack: ExitStack) -> dict[str, Any]:
    fingerprint = job.data.fingerprint()
    if source:
        fingerprint = digest(fingerprint, source.fingerprint)
    stack.enter_context(locked(job.out / LOCK))
    record = open_folder(job.out, job.config, fingerprint, job.on_change)
    remove_partial_files(job.out)
    return record


def _write(
    job: Job, run: Run, source: Source | None, record: dict[str, Any], results: Results
) -> None:
    data = type(job.data).__name__
    summary = {
        "study": job.study.name,
        "source": job.data.source,
        "data": data,
        "data_fingerprint": record["data_fingerprint"],
        "seed": run.seed,
        "code": record["code"],
        "resumed_despite": record["resumed_despite"],
    }
    if source:
        summary["weights_from"] = {"path": str(source.path), "fingerprint": source.fingerprint}
    if run.history:
        curves = pd.DataFrame(run.history, columns=["curve", "step", "value"])
        write_csv(job.out / "history.csv", curves)
    title = f"{job.study.name}{', fine-tuned' if source else ''} on {data}"
    write_results(job.out, title, results, summary)
