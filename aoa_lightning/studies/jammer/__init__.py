"""Jammer direction finding across domains: the physics-informed paper, and a better default."""

from dataclasses import replace

from aoa_lightning.datamodules.jammer import JammerDataModule
from aoa_lightning.modules.jammer import DirectionFinder
from aoa_lightning.predictors.jammer import predict
from aoa_lightning.runs.console import say
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.study import Recipe, Results, Study
from aoa_lightning.studies.jammer import baselines, finetune, learning, report
from aoa_lightning.studies.jammer.doubts import doubts
from aoa_lightning.studies.jammer.gating import fit_gates
from aoa_lightning.studies.jammer.options import Options


def run(run: Run, data: JammerDataModule, options: Options) -> Results:
    """Fit the gate, take each method through the domains, and compare them."""
    for name in options.methods:  # a bad backbone should fail now, not after others have trained
        DirectionFinder(**data.model_args(), **options.method(name).model)
    if warnings := " ".join(doubts(data, options) if data.source == "measured" else []):
        say(warnings)
    gating = fit_gates(run, data, options.gate)
    run.save_module("gate", gating.gate)
    lessons = learning.Lessons(run, data, gating.probability > options.gate.threshold)
    outcomes, crossed = learning.train_all(lessons, options)
    if music := run.stage("music", lambda: baselines.music(data)):
        outcomes["music"] = music
    outcomes["constant"] = baselines.constant(data)
    results = report.results(data, options, gating, outcomes, crossed)
    return replace(results, verdict=f"{results.verdict} {warnings}".strip())


STUDY = Study(
    name="jammer",
    options=Options,
    data=JammerDataModule,
    run=run,
    predict=predict,
    objective=("val_azimuth_deg", "minimize"),
    finetune=Recipe(finetune.UpdateOptions, finetune.finetune),
)
