"""``aoa fit|validate|test``: LightningCLI, with a folder that the same command resumes."""

import json
import math
import warnings
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from jsonargparse import ArgumentError
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import LightningDataModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from aoa_lightning.commands import fit_arguments
from aoa_lightning.errors import InputError
from aoa_lightning.io.spreadsheet import write_csv
from aoa_lightning.runs import ranks
from aoa_lightning.runs.console import quiet_libraries, say
from aoa_lightning.runs.data_options import parse_data
from aoa_lightning.runs.folder import LOCK, OnChange, locked, open_folder, remove_partial_files
from aoa_lightning.runs.hardware import Hardware, TrainerOptions
from aoa_lightning.runs.monitors import EpochBar, History
from aoa_lightning.runs.resume import LAST, MODEL, Resume

_TRAINER_DEFAULTS = {
    "max_epochs": 30,
    "num_sanity_val_steps": 0,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}
_ACCELERATORS = {"cpu": "cpu", "gpu": "cuda", "cuda": "cuda"}
_NOT_RECORDED = ("out", "restart", "resume_anyway", "config")
_NOISE = (
    "LightningCLI's args parameter",
    ".*configure_optimizers` will be overridden",
    "Be aware that when using `ckpt_path`",
    r"(?s).*(JsonargparseDeprecationWarning|``instantiate_classes`` was deprecated)",
)


def main(argv: list[str]) -> None:
    """``argv`` starts with the subcommand."""
    quiet_libraries()
    for pattern in _NOISE:
        warnings.filterwarnings("ignore", pattern)
    fit_arguments.import_short_names()
    fit_arguments.check_short_names(argv)
    parser = {"exit_on_error": False, "allow_abbrev": False}
    try:
        _CLI(
            args=fit_arguments.with_paths_as_text(fit_arguments.with_checkpoint_defaults(argv)),
            trainer_defaults=_TRAINER_DEFAULTS,
            seed_everything_default=0,
            save_config_callback=None,
            load_from_checkpoint_support=False,
            parser_kwargs={"prog": "aoa", **parser, **dict.fromkeys(_CLI.subcommands(), parser)},
        )
    except ArgumentError as error:
        raise InputError(f"{error} (see `aoa {argv[0]} --help`)") from error
    except MisconfigurationException as error:
        raise InputError(str(error)) from error


class _CLI(LightningCLI):
    @staticmethod
    def subcommands() -> dict[str, set[str]]:
        offered = LightningCLI.subcommands()
        return {name: offered[name] | {"weights_only"} for name in ("fit", "validate", "test")}

    @property
    def options(self) -> Any:
        """The subcommand's part of the configuration."""
        return self.config[self.config.subcommand]

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--out", type=str, help="The folder that `aoa fit` writes.")
        parser.add_argument("--restart", action="store_true", help="Start again; keep the old fit.")
        parser.add_argument(
            "--resume-anyway", action="store_true", help="Continue although something has changed."
        )
        parser.add_argument(
            "--checkpoint_every_s", type=float, default=30.0, help="Seconds between checkpoints."
        )

    def _parse_ckpt_path(self) -> None:
        """Lightning would overwrite the command line's model options here, in silence."""

    def instantiate_classes(self) -> None:
        options, parser = self.options, self._parser(self.subcommand)
        if options.get("data") is None:
            raise InputError("no data was chosen; pass --data=CLASS, such as SimulatedCampus")
        if root := options.get("data.init_args.root"):
            options["data.init_args.root"] = str(Path(root).expanduser().absolute())
        self.hardware = _hardware(options.trainer)
        self.hardware.launch()
        data = parse_data(LightningDataModule, _plain(parser, options)["data"])
        fit_arguments.fill_from_data(options.model, data)
        self.record = {k: v for k, v in _plain(parser, options).items() if k not in _NOT_RECORDED}
        if options.ckpt_path:
            options.ckpt_path = str(fit_arguments.checkpoint_file(options.ckpt_path))
            fit_arguments.check_checkpoint(self.record["model"], options.ckpt_path, self.subcommand)
        elif self.subcommand != "fit":
            raise InputError(f"aoa {self.subcommand} needs --ckpt_path, a checkpoint or its folder")
        name = f"{options.model.class_path.rpartition('.')[2]}-{type(data).__name__}"
        self.seed = int(options.seed_everything)
        default = options.trainer.default_root_dir or Path("runs/fit", f"{name}-seed{self.seed}")
        self.out = Path(options.out or default).expanduser()
        try:
            super().instantiate_classes()
        except ValueError as error:  # the parser wraps what a constructor raises
            raise InputError(str(_first_cause(error))) from error
        self.datamodule = data

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = dict(self._get(self.config_init, "trainer"))
        self.history = History(lambda values, step: None)
        self.resume = Resume(self.out, self.seed, self.options.checkpoint_every_s, self.record)
        callbacks = [self.resume, self.history, *_as_list(given["callbacks"])]
        if not given["enable_progress_bar"]:
            callbacks.append(EpochBar("fit"))
        placement = self.hardware.trainer_arguments()
        automatic = [key for key in ("devices", "strategy") if given[key] == "auto"]
        ours: dict[str, Any] = {key: placement[key] for key in (*automatic, "num_nodes")} | {
            "plugins": [*placement["plugins"], *_as_list(given["plugins"])],
            "callbacks": callbacks,
            "logger": [*_as_list(given["logger"]), self.history],
            "default_root_dir": self.out,
            "enable_checkpointing": bool(given["enable_checkpointing"])
            or any(isinstance(callback, Checkpoint) for callback in callbacks),
        }
        return Trainer(**given | ours)

    def fit(self, ckpt_path: str | None, **arguments: Any) -> None:
        with ExitStack() as stack:
            start = ranks.from_first(lambda: self._open(stack)) or ckpt_path
            epochs = math.inf if self.trainer.max_epochs == -1 else self.trainer.max_epochs or 0
            if finished := ranks.from_first(lambda: self.resume.finished(epochs)):
                self.history.load_state_dict(finished["callbacks"][self.history.state_key])
            else:
                self.trainer.fit(**arguments, ckpt_path=start, weights_only=True)
            ranks.from_first(self._report)

    def validate(self, verbose: bool, **arguments: Any) -> None:
        scores = self.trainer.validate(**arguments, verbose=False, weights_only=True)
        _show(scores if verbose else [])

    def test(self, verbose: bool, **arguments: Any) -> None:
        scores = self.trainer.test(**arguments, verbose=False, weights_only=True)
        _show(scores if verbose else [])

    def _open(self, stack: ExitStack) -> Path | None:
        """Lock and check the folder, and return the checkpoint to continue from."""
        options = self.options
        on_change: OnChange = (
            "restart" if options.restart else "resume" if options.resume_anyway else "refuse"
        )
        fingerprint = getattr(self.datamodule, "fingerprint", str)()
        stack.enter_context(locked(self.out / LOCK))
        own = options.ckpt_path and Path(options.ckpt_path).resolve() == (self.out / LAST).resolve()
        if own and options.restart:
            raise InputError("--restart would move --ckpt_path away; drop one, or change --out")
        record = open_folder(
            self.out, self.record | ({"ckpt_path": None} if own else {}), fingerprint, on_change
        )
        if clashes := {LAST, MODEL} & set(record["other_files"]):
            raise InputError(f"{self.out} already holds a {min(clashes)}; choose another --out")
        remove_partial_files(self.out)
        return self.out / LAST if (self.out / LAST).exists() else None

    def _report(self) -> None:
        curves = pd.DataFrame(self.history.points, columns=["curve", "step", "value"])
        write_csv(self.out / "history.csv", curves)
        _show([curves.groupby("curve", sort=False)["value"].last().to_dict()])
        say(f"Wrote {self.out / MODEL}")


def _show(scores: Iterable[Mapping[str, float]]) -> None:
    for name, value in (pair for some in scores for pair in some.items() if ranks.rank() == 0):
        print(f"{name:<44} {value:.4g}")


def _hardware(trainer: Any) -> Hardware:
    """Ranks are counted and launched as in ``aoa run``, without Lightning's SLURM requeue."""
    devices = len(trainer.devices) if isinstance(trainer.devices, list) else trainer.devices
    count = int(devices) if str(devices).isdigit() else None
    accelerator: Any = _ACCELERATORS.get(trainer.accelerator, "auto")
    nodes = trainer.num_nodes if trainer.num_nodes > 1 else None
    return Hardware(TrainerOptions(accelerator, count, nodes))


def _first_cause(error: BaseException) -> BaseException:
    while error.__cause__ and not isinstance(error, InputError):
        error = error.__cause__
    return error


def _plain(parser: LightningArgumentParser, options: Any) -> dict[str, Any]:
    return json.loads(json.dumps(yaml.safe_load(parser.dump(options, skip_unset=False))))


def _as_list(value: Any) -> list[Any]:
    if value is None or isinstance(value, bool):
        return []
    return list(value) if isinstance(value, list | tuple) else [value]
