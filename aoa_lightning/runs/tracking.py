"""Weights & Biases as a mirror of the run folder. Its failures never end a run."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from aoa_lightning.errors import InputError
from aoa_lightning.runs import ranks
from aoa_lightning.runs.console import say
from aoa_lightning.runs.report import figure_path
from aoa_lightning.runs.results import Results
from aoa_lightning.runs.tables import shown_table

STEP = "trainer/global_step"


@dataclass
class WandbOptions:
    """Logging to Weights & Biases.

    Args:
        project: Turns logging on.
        entity: The team or user.
        name: The run's name; by default its folder's.
        group: By default one group for all parts of a requeued run.
        tags: The run's tags.
        offline: Write locally, for `wandb sync` later.
        models: Upload the models as an artifact.
    """

    project: str | None = None
    entity: str | None = None
    name: str | None = None
    group: str | None = None
    tags: list[str] = field(default_factory=list)
    offline: bool = False
    models: bool = True

    def __post_init__(self) -> None:
        if self.project and (len(self.project) > 128 or set(self.project) & set("/\\#?%:")):
            raise InputError(
                f"wandb.project={self.project!r} must be at most 128 characters, none of "
                "/ \\ # ? % : (a team goes in --wandb.entity)"
            )


class Tracker:
    """A W&B run, or nothing if none was asked for."""

    def __init__(self, run: Any, folder: Path, models: bool) -> None:
        self._run, self._folder, self._models = run, folder, models

    def log(self, values: Mapping[str, float], step: int) -> None:
        """Add points to curves."""
        if self._run:
            with self._optional():
                self._run.log({**values, STEP: step})

    def results(self, results: Results) -> None:
        """Mirror a finished run's metrics, tables, figures and models."""
        if not self._run:
            return
        import pandas as pd
        import wandb

        with self._optional():
            metrics = pd.read_csv(self._folder / "metrics.csv", dtype={"scope": str, "method": str})
            media: dict[str, Any] = {"tables/metrics": wandb.Table(dataframe=metrics)}
            if (history := self._folder / "history.csv").exists():  # with rows that a kill lost
                curves = pd.read_csv(history, nrows=wandb.Table.MAX_ARTIFACT_ROWS)
                media["tables/history"] = wandb.Table(dataframe=curves)
            for number, section in enumerate(results.sections, 1):
                image = figure_path(self._folder, number, section, ".png")
                if section.table is not None:
                    media[f"tables/{image.stem}"] = wandb.Table(
                        dataframe=shown_table(section.table)
                    )
                if section.figure is not None:
                    media[f"figures/{image.stem}"] = wandb.Image(str(image), caption=section.title)
            self._run.log({**results.headline, **media})
            if self._models and (models := self._folder / "models").is_dir():
                artifact = wandb.Artifact(f"models-{self._run.id}", type="model")
                for path in filter(Path.is_file, sorted(models.rglob("*"))):
                    artifact.add_file(str(path), str(path.relative_to(models)))
                self._run.log_artifact(artifact)

    @contextmanager
    def _optional(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            _mention(error)
            self._run = None


@contextmanager
def track(
    options: WandbOptions, folder: Path, run_id: str, config: Mapping[str, Any]
) -> Iterator[Tracker]:
    """Rank 0's W&B run. It is finished however the block ends, so a requeue loses no rows."""
    run, exit_code = None, 1
    if options.project and not ranks.rank():
        try:
            run = _start(options, folder, run_id, config)
        except Exception as error:
            _mention(error)
    try:
        yield Tracker(run, folder, options.models)
        exit_code = 0
    finally:
        if run is not None:
            offline, files = run.offline, Path(run.dir).parent
            try:
                run.finish(exit_code)
            except Exception as error:  # SLURM signals W&B's own process too
                _mention(error)
            if offline:
                say(f"W&B logged offline. To upload: wandb sync {shlex.quote(str(files))}")


def has_key() -> bool:
    """Whether W&B could log in without asking."""
    from wandb.sdk.lib.wbauth import read_netrc_auth

    variables = ("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE")
    host = os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")
    return any(map(os.environ.get, variables)) or read_netrc_auth(host=host) is not None


def _mention(error: Exception) -> None:
    cause = " ".join(str(error).split()) or type(error).__name__
    say(f"W&B failed ({cause}). The run does not need it: its folder is the record.")


def _start(options: WandbOptions, folder: Path, run_id: str, config: Mapping[str, Any]) -> Any:
    import wandb

    timeout_s = float(os.environ.get("WANDB_INIT_TIMEOUT", 30))

    def init(mode: Literal["online", "offline", "disabled"], **identity: Any) -> Any:
        run = wandb.init(
            project=options.project,
            entity=options.entity,
            name=options.name or folder.resolve().name,
            group=options.group or run_id,
            tags=options.tags,
            config=dict(config),
            dir=folder,
            mode=mode,
            reinit="create_new",
            settings=wandb.Settings(silent=True, console="off", init_timeout=timeout_s),
            **identity,
        )
        run.define_metric("*", step_metric=STEP)
        return run

    mode = "offline" if options.offline else os.environ.get("WANDB_MODE", "online")
    if mode == "disabled":
        return None
    if mode == "online":
        try:
            if has_key():
                return init("online", id=run_id, resume="allow")
            say("W&B has no API key (see `wandb login`), so it logs offline.")
        except wandb.Error as error:
            say(f"W&B cannot be reached, so it logs offline: {str(error).splitlines()[0]}")
            wandb.teardown()
    # W&B cannot resume offline: each part is a run of its own, in one group.
    return init("offline")
