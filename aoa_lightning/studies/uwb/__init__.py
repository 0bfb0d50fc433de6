"""UWB environment identification: IIns-VAE, minimax risk classifiers, and range correction."""

import numpy as np
from threadpoolctl import threadpool_limits

from aoa_lightning.datamodules.uwb import CIRDataModule
from aoa_lightning.learners.uwb.heads import Columns
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.study import Recipe, Results, Study
from aoa_lightning.studies.uwb import deploy, folds, report, scenarios
from aoa_lightning.studies.uwb.bench import Bench, described
from aoa_lightning.studies.uwb.finetune import TransferOptions, finetune
from aoa_lightning.studies.uwb.options import Options


# The classical fits are many and small, and NumPy's and SciPy's BLAS threads would only contend.
@threadpool_limits.wrap(limits=1, user_api="blas")
def run(run: Run, data: CIRDataModule, options: Options) -> Results:
    """Compare the methods on unseen links, run the transfer scenarios, and save the default."""
    bench = Bench(run, data, options)
    options.mrc.check(len(data.classes))
    scenarios.target_room(bench)  # a wrong name fails now, not after the folds

    by_link, by_row = folds.link_cases(bench), [folds.paper_case(bench)]
    outcomes = (
        folds.compare(bench, "fold", by_link),
        folds.compare(bench, "random split", by_row, True),
    )
    results = report.identification(bench, *outcomes)
    report.add_ranging(results, bench, *outcomes)

    transfers = scenarios.build(bench, by_row if options.protocol == "paper" else by_link)
    found = [(scenario, scenarios.transfer(bench, scenario)) for scenario in transfers]
    report.add_scenarios(results, bench, found, scenarios.learning_curve(bench, transfers[0]))

    rows = np.flatnonzero(bench.scored)
    report.add_projections(results, bench, rows, _save_default(bench, rows))
    return results


def _save_default(bench: Bench, rows: np.ndarray) -> Columns:
    """Fit on all links. The network leaves out the first fold, on which its codes are judged."""
    run, record, unseen = bench.run, bench.record[rows], bench.data.fold == 0
    network = bench.network("final network", bench.record[~unseen])
    table = described(record, network, run)
    heads = run.stage(
        "final default",
        lambda: deploy.fit_default(record, table, unseen[rows], bench.options.max_labels, run.seed),
    )
    deploy.save(run, network, heads, table)
    return table


STUDY = Study(
    name="uwb",
    options=Options,
    data=CIRDataModule,
    run=run,
    predict=deploy.predict,
    objective=("val_accuracy", "maximize"),
    finetune=Recipe(TransferOptions, finetune),
)
