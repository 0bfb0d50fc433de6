"""Fine-tuning any module on another domain, with its error before and after on both."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import torch

from aoa_lightning.errors import InputError
from aoa_lightning.modules.base import Module
from aoa_lightning.modules.checkpoint import build_module, restore
from aoa_lightning.runs import fitting
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.results import Metric, Results
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.source import Source
from aoa_lightning.runs.study import Recipe, Study


@dataclass
class FinetuneOptions:
    """Fine-tuning.

    Args:
        epochs: Passes over the new training data.
        lr: The fresh optimiser's learning rate; by default the source's.
        freeze: Layers that do not train, such as [net.0].
        slow: Learning-rate factors of layers, such as {net.0: 0.1}.
        new_head: Replace the last layer with one for the new data's classes.
        model: Other hyperparameters of the module to change, as --model.NAME=VALUE.
    """

    epochs: int = 30
    lr: float | None = None
    freeze: list[str] = field(default_factory=list)
    slow: dict[str, float] = field(default_factory=dict)
    new_head: bool = False
    model: dict[str, Any] = field(default_factory=dict)


def recipe_of(study: Study) -> Recipe:
    """The study's own recipe, or the generic one."""
    return study.finetune or Recipe(FinetuneOptions, finetune)


def finetune(run: Run, source: Source, data: Any, options: FinetuneOptions) -> Results:
    """Train the source's module on the DataModule's loaders, and score it on their test sets."""
    before = adapted(source, FinetuneOptions())
    needs = data.model_args()
    start = adapted(source, options, needs)
    train, val = loader(start, data, "train"), loader(start, data, "val")
    after = run.fit(
        "finetune", lambda: adapted(source, options, needs), train, val, epochs=options.epochs
    )
    copy_models(run, source)
    run.save_module("model", after)
    errors = {
        (moment, domain): mean_error(run, module, loader(module, domain_data, "test"))
        for domain, domain_data in (("target", data), ("source", source.data()))
        if domain_data is not None
        for moment, module in (("before", before), ("after", after))
    }
    return before_and_after(errors, after.error_name)


def adapted(
    source: Source, options: FinetuneOptions, needs: Mapping[str, Any] | None = None
) -> Module:
    """The source's module, changed as the options say. ``needs`` is the data's ``model_args``."""
    checkpoint = source.checkpoint()
    overrides = options.model | ({} if options.lr is None else {"lr": options.lr})
    has = checkpoint["hyper_parameters"]
    for name, needed in (needs or {}).items():
        if name == "classes" and name in has and options.new_head:
            overrides[name] = needed
        elif name == "classes" and name in has:
            if new := [label for label in needed if label not in has[name]]:
                raise InputError(
                    f"the data has classes that {source.path} does not know ({_some(new)}); "
                    "pass --new_head=true"
                )
        elif has.get(name, needed) != needed:
            raise InputError(f"{source.path} has {name}={has[name]}, but the data needs {needed}")
    module = build_module(checkpoint, **overrides)
    if options.new_head:
        _take_fresh_head(module, checkpoint["state_dict"])
    restore(module, checkpoint)
    if options.freeze or options.slow:
        module.restrain(options.freeze, options.slow)
    return module


def loader(module: Module, data: Any, part: str) -> Batches:
    """One of the data's loaders, with labels numbered as the module does; -1 if it lacks one."""
    batches: Batches = getattr(data, f"{part}_dataloader")()
    theirs, ours = data.model_args().get("classes"), module.hparams.get("classes")
    if theirs is None or ours is None or list(theirs) == list(ours):
        return batches
    numbers = torch.tensor([ours.index(label) if label in ours else -1 for label in theirs])
    columns = batches.columns | {"y": numbers[batches.columns["y"]]}
    return Batches(columns, batches.batch_size, batches.shuffle, batches.workers)


def mean_error(run: Run, module: Module, batches: Batches) -> float:
    """The mean of ``module.errors``."""
    errors = fitting.apply(module, batches, run.hardware.device, lambda b, _: module.errors(b))
    return float(errors.double().mean())


def copy_models(run: Run, source: Source) -> None:
    """Give the new run the source's other models, which ``aoa predict`` may need."""
    for path in source.model_files():
        with run.write(f"models/{path.relative_to(source.models)}") as partial:
            shutil.copyfile(path, partial)


def before_and_after(errors: Mapping[tuple[str, str], float], name: str) -> Results:
    """Results from errors keyed by (before or after, target or source)."""
    domains = [domain for domain in ("target", "source") if ("after", domain) in errors]
    rows = [(domain, errors["before", domain], errors["after", domain]) for domain in domains]
    changes = [f"from {old:.3f} to {new:.3f} on the {domain}" for domain, old, new in rows]
    missing = "" if "source" in domains else " The source's data was not at hand."
    return Results(
        verdict=f"Fine-tuning moved {name} {' and '.join(changes)}.{missing}",
        headline={f"{domain}_{name}_{moment}": value for (moment, domain), value in errors.items()},
        table=pd.DataFrame(rows, columns=["domain", f"{name} before", f"{name} after"]),
        metrics=[Metric(m, "test", domain, name, value) for (m, domain), value in errors.items()],
    )


def _take_fresh_head(module: Module, weights: dict[str, Any]) -> None:
    heads: Sequence[str] = (module.head,) if isinstance(module.head, str) else module.head
    if not heads:
        raise InputError(f"{type(module).__name__} has no head to replace")
    for key, fresh in module.state_dict().items():
        if any(f"{key}.".startswith(f"{head}.") for head in heads):
            weights[key] = fresh


def _some(labels: Iterable[Any]) -> str:
    return ", ".join(map(str, list(labels)[:5]))
