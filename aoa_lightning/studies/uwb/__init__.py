"""UWB environment identification: IIns-VAE, minimax risk classifiers, and range correction."""

from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from aoa_lightning.datamodules.uwb import CIRDataModule
from aoa_lightning.learners.uwb.heads import take
from aoa_lightning.predictors.uwb import predict
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.study import Recipe, Results, Study
from aoa_lightning.studies.uwb import deploy, folds, report, scenarios
from aoa_lightning.studies.uwb.bench import Bench, Training
from aoa_lightning.studies.uwb.finetune import TransferOptions, finetune
from aoa_lightning.studies.uwb.options import Options


# The classical fits are many and small, and NumPy's and SciPy's BLAS threads would only contend.
@threadpool_limits.wrap(limits=1, user_api="blas")
def run(run: Run, data: CIRDataModule, options: Options) -> Results:
    """Compare the methods on unseen links, run the transfer scenarios, and save the default."""
    bench = Bench(run, data, options)
    options.mrc.check(len(data.classes))
    by_link, by_row = folds.link_cases(bench), folds.paper_case(bench)
    transfers = scenarios.build(bench, [by_row] if options.protocol == "paper" else by_link)
    # The saved network leaves out the first fold, on which the default judges its codes.
    final, unseen = Training("final network", bench.record, data.fold != 0), data.fold == 0
    cases = [*by_link, by_row, *(case for scenario in transfers for case in scenario.cases)]
    bench.train([final, *(case.network for case in cases)])

    rows, general = np.flatnonzero(bench.scored), transfers[0]
    table = take(bench.columns(final), rows)
    known = bench.record[rows], table, unseen[rows], options.max_labels, run.seed
    done = bench.stages(
        {
            "random split": [partial(folds.compare, bench, by_row, leaky=True)],
            "fold": [partial(folds.compare, bench, case) for case in by_link],
            **{
                s.name: [partial(scenarios.transfer, bench, s, c) for c in s.cases]
                for s in transfers
            },
            "final default": [partial(deploy.fit_default, *known)],
            "learning curve": [
                partial(scenarios.learning_curve, bench, general, case) for case in general.cases
            ],
        }
    )
    deploy.save(run, bench.networks[final.name], done["final default"][0], table)

    outcomes = folds.joined(done["fold"]), done["random split"][0]
    results = report.identification(bench, *outcomes)
    report.add_ranging(results, bench, *outcomes)
    points = map(pd.concat, zip(*done["learning curve"], strict=True))
    curve = dict(zip(scenarios.label_counts(bench, general), points, strict=True))
    report.add_scenarios(results, bench, [(s, pd.concat(done[s.name])) for s in transfers], curve)
    report.add_projections(results, bench, rows, table)
    return results


STUDY = Study(
    name="uwb",
    options=Options,
    data=CIRDataModule,
    run=run,
    predict=predict,
    objective=("val_accuracy", "maximize"),
    finetune=Recipe(TransferOptions, finetune),
)
