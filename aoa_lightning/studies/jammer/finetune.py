"""``aoa finetune`` for a direction finder."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, cast

from aoa_lightning import continual
from aoa_lightning.continual.strategy import Columns, whole
from aoa_lightning.datamodules.jammer import JammerDataModule, JammerIQ
from aoa_lightning.errors import InputError
from aoa_lightning.modules.jammer import DirectionFinder
from aoa_lightning.predictors.jammer import check_level, levels_db, stored_gate
from aoa_lightning.runs.console import say
from aoa_lightning.runs.finetune import FinetuneOptions, adapted, before_and_after
from aoa_lightning.runs.results import Results
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.source import Source
from aoa_lightning.studies.jammer import gating
from aoa_lightning.studies.jammer.doubts import label_doubts
from aoa_lightning.studies.jammer.learning import Lessons, domain_errors, outputs_of
from aoa_lightning.studies.jammer.options import GateOptions


@dataclass
class UpdateOptions(FinetuneOptions):
    """Learning new domains.

    Args:
        epochs: Passes over each new domain.
        strategy: Any of finetune, joint, replay, der, ewc, kfac, mas, distillation and physics,
            joined by +, as in replay+ewc. By default the source's.
        strategy_args: Options by strategy, such as {replay: {capacity: 500}}.
        los_threshold: LoS probability above which the physics loss applies.
    """

    epochs: int = 8
    strategy: str | None = None
    strategy_args: dict[str, dict[str, Any]] = field(default_factory=dict)
    los_threshold: float = 0.9

    def __post_init__(self) -> None:
        continual.build({name: {} for name in self.strategy.split("+")} if self.strategy else {})
        continual.build(self.strategy_args)
        if not 0 <= self.los_threshold <= 1:
            raise InputError(f"los_threshold must be from 0 to 1, not {self.los_threshold}")


def finetune(run: Run, source: Source, data: JammerDataModule, options: UpdateOptions) -> Results:
    """Learn the data's domains in turn. Only joint training needs the source's data."""
    before = adapted(source, FinetuneOptions())
    if not isinstance(before, DirectionFinder):
        raise InputError(f"{source.path} holds no direction finder; name the run or its model.ckpt")
    if options.lr is not None:
        options = replace(options, model={"later_lr_factor": 1.0} | options.model)
    old, samples = source.data(), before.hparams["samples"]
    if isinstance(data, JammerIQ) and data.most_samples > samples:
        say(f"The model takes the first {samples} samples of each snapshot.")
        data.most_samples = samples
    if isinstance(old, JammerIQ):
        old.most_samples = samples
    model = cast(DirectionFinder, adapted(source, options, data.model_args()))
    check_level(levels_db(model, data.sample(data.rows("train"), 256)["x"]).numpy(), "The new data")
    if data.source == "measured":
        for doubt in label_doubts(data):
            say(doubt)
    gate = stored_gate(source) or gating.fit_gates(run, data, GateOptions()).gate

    def lessons_of(some: JammerDataModule) -> Lessons:
        statistics = gating.statistics(run, some, gate.hparams["amplitude"])
        probability = gating.probabilities(run, gate, statistics)
        return Lessons(run, some, probability > options.los_threshold)

    old_rows = None if old is None else lambda: lessons_of(old).columns(None)
    model, lessons = _with_strategies(model, options, old_rows), lessons_of(data)
    for domain in data.domains:
        model = lessons.learn("finetune", model, domain, options.epochs)
    run.save_module("model", model)
    run.save_module("gate", gate)
    errors = {
        (moment, name): _azimuth_error(run, some, module)
        for name, some in (("target", data), ("source", old))
        if some is not None
        for moment, module in (("before", before), ("after", model))
    }
    return before_and_after(errors, model.error_name)


def _with_strategies(
    model: DirectionFinder, options: UpdateOptions, old_rows: Callable[[], Columns] | None
) -> DirectionFinder:
    """Switch strategies. A new memory takes the size and selection of the source's."""
    has = model.hparams["strategies"] or {}
    names = options.strategy.split("+") if options.strategy else [*has]
    if idle := options.strategy_args.keys() - {*names}:
        raise InputError(f"strategy_args sets {min(idle)}, which is not used; add it to --strategy")
    memory = has.get("replay") or has.get("der") or {}
    memory = {key: memory[key] for key in ("capacity", "selection", "ratio") if key in memory}
    specs = {
        name: has.get(name, memory if name in ("replay", "der") else {})
        | options.strategy_args.get(name, {})
        for name in names
    }
    if not model.domains_seen:  # aoa fit leaves a model that remembers nothing yet
        if old_rows is not None:
            return model.switched(specs).consolidated(old_rows())
        model.domains_seen += 1
        return model.switched({}).switched(specs)
    model = model.switched(specs)
    if "joint" in specs and "joint" not in has:
        if old_rows is None:
            raise InputError("joint training needs the source's data; restore it, or use replay")
        cast(continual.Strategy, model.strategies["joint"]).state = whole(old_rows(), model.device)
    return model


def _azimuth_error(run: Run, data: JammerDataModule, model: DirectionFinder) -> float:
    outputs = outputs_of(run, data, model, data.rows("test"))
    return float(domain_errors(data, outputs)[:, 1].mean())
