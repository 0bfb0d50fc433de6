"""A study from its YAML and `--name=value` words, with no jsonargparse, River, Optuna or wandb."""

import dataclasses

import yaml

from aoa_lightning import datamodules
from aoa_lightning.runs.console import quiet_libraries
from aoa_lightning.runs.shipped import read_config
from aoa_lightning.studies import find_study


def run_study(run, name, words=()):
    config = read_config(name)
    study, data = find_study(config.pop("study")), config.pop("data")
    config["data"] = data.get("init_args", {})
    for word in words:
        path, _, text = word.removeprefix("--").partition("=")
        group, _, key = path.rpartition(".")
        (config.setdefault(group, {}) if group else config)[key] = yaml.safe_load(text)
    data = getattr(datamodules, data["class_path"])(**config.pop("data"))
    quiet_libraries()
    return study.run(run, data, changed(study.options(), config))


def changed(options, values):
    def new(name, value):
        old = getattr(options, name)
        return changed(old, value) if dataclasses.is_dataclass(old) else value

    return dataclasses.replace(options, **{k: new(k, value) for k, value in values.items()})
