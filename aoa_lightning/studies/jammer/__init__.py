"""Jammer direction finding across domains: the physics-informed paper, and a better default."""

from dataclasses import replace

from aoa_lightning.datamodules.jammer import JammerDataModule
from aoa_lightning.modules.jammer import DirectionFinder
from aoa_lightning.runs.console import say
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.study import Recipe, Results, Study
from aoa_lightning.studies.jammer import learning, report, use
from aoa_lightning.studies.jammer.doubts import doubts
from aoa_lightning.studies.jammer.gating import fit_gates
from aoa_lightning.studies.jammer.options import Options


def run(run: Run, data: JammerDataModule, options: Options) -> Results:
    """Fit the gate, take each method through the domains, and compare them."""
    methods = [options.method(name) for name in options.methods]
    for method in methods:  # a bad backbone should fail now, not after other methods have trained
        DirectionFinder(**data.model_args(), **method.model)
    if warnings := " ".join(doubts(data, options) if data.source == "measured" else []):
        say(warnings)
    gating = fit_gates(run, data, options.gate)
    run.save_module("gate", gating.gate)
    lessons = learning.Lessons(run, data, gating.probability > options.gate.threshold)
    outcomes = {method.name: learning.train_method(lessons, method, options) for method in methods}
    if music := run.stage("music", lambda: learning.music(lessons)):
        outcomes["music"] = music
    outcomes["constant"] = learning.constant(data)
    crossed = learning.cross_domain(lessons, options) if options.cross_domain else None
    results = report.results(data, options, gating, outcomes, crossed)
    return replace(results, verdict=f"{results.verdict} {warnings}".strip())


STUDY = Study(
    name="jammer",
    options=Options,
    data=JammerDataModule,
    run=run,
    predict=use.predict,
    objective=("val_azimuth_deg", "minimize"),
    finetune=Recipe(use.UpdateOptions, use.finetune),
)
