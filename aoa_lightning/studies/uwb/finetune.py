"""``aoa finetune``: IIns-VAE+ on new data, from a frozen checkpoint."""

from dataclasses import dataclass, field, replace
from typing import Literal, cast

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from aoa_lightning.datamodules.uwb import CIRDataModule, columns
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.intervals import group_interval
from aoa_lightning.features.cir import physical_features
from aoa_lightning.io.uwb import CIRs
from aoa_lightning.io.uwb.record import LOS, coarse
from aoa_lightning.learners.uwb.catalogue import INTEGRATIONS, MRCOptions
from aoa_lightning.learners.uwb.heads import Head, take
from aoa_lightning.learners.uwb.selection import thinned
from aoa_lightning.modules.iins_vae import IInsVAE
from aoa_lightning.predictors.uwb import network_columns
from aoa_lightning.runs.batches import Batches
from aoa_lightning.runs.finetune import FinetuneOptions, adapted, before_and_after
from aoa_lightning.runs.run import Run
from aoa_lightning.runs.source import Source
from aoa_lightning.runs.study import Metric, Results, Section
from aoa_lightning.studies.uwb import deploy
from aoa_lightning.studies.uwb.bench import NO_TRANSFER, scored_rows

_CLASSIFIERS = (*INTEGRATIONS, "default")


@dataclass
class TransferOptions(FinetuneOptions):
    """IIns-VAE+: a new classifier on the source's network.

    Args:
        epochs: Passes of the network over the new data first; 0 keeps it frozen, as in the paper.
        integration: The classifier to keep: an MRC on the last hidden layer or on the bottleneck,
            or the study's default method. All three are scored.
        labels: fine uses the data's classes; los only tells LOS from NLOS.
        phi: The MRC's feature map.
        rescale: Fit the network's input scale again, for a device with other amplitude units.
        max_labels: Most CIRs that a classifier is fitted on, taken evenly from the links.
        mrc: The MRC.
    """

    epochs: int = 0
    integration: Literal["layer", "bottleneck", "default"] = "bottleneck"
    labels: Literal["fine", "los"] = "fine"
    phi: Literal["fourier", "linear"] = "fourier"
    rescale: bool = False
    max_labels: int = 4000
    mrc: MRCOptions = field(default_factory=MRCOptions)

    def __post_init__(self) -> None:
        if self.epochs < 0 or self.max_labels < 2:
            raise InputError(
                f"epochs must be 0 or more, and max_labels 2; got {self.epochs}, {self.max_labels}"
            )
        if not self.epochs and (self.lr or self.freeze or self.slow or self.new_head):
            raise InputError("lr, freeze, slow and new_head train the network; add --epochs=N")


@threadpool_limits.wrap(limits=1, user_api="blas")
def finetune(run: Run, source: Source, data: CIRDataModule, options: TransferOptions) -> Results:
    """Adapt on all folds of the new data but the first, and test on that one."""
    if options.labels == "los" and LOS not in data.classes:
        raise InputError(f"labels=los needs a class named {LOS}; rename it, or use --labels=fine")
    relabel = coarse if options.labels == "los" else np.asarray
    record, old_data = replace(data.record, label=relabel(data.record.label)), source.data()
    held, seen = _held_and_seen(source, old_data, data)
    chosen = scored_rows(record) & ~held
    adapt = record[chosen]
    if len(classes := set(adapt.label.tolist())) < 2:
        raise InputError(
            f"the links to adapt on are all {adapt.label[0]}; give two or more links of each class"
        )
    options.mrc.check(len(classes))
    before = adapted(source, FinetuneOptions(model=options.model)).eval()
    if not isinstance(before, IInsVAE):
        raise InputError(f"{source.path} holds no IIns-VAE; name a run of the uwb study")
    after = _network(run, source, data, ~held, options)

    table = physical_features(adapt) | network_columns(adapt, after, run)
    unseen = ~seen[chosen] & (not options.epochs)

    def fit() -> dict[str, Head | None]:
        heads = deploy.fit_default(adapt, table, unseen, options.max_labels, run.seed)
        heads["default"] = heads["classifier"]
        rows = thinned(adapt.link, options.max_labels, run.seed)
        for code in INTEGRATIONS:
            head = Head([code], options.mrc.build(options.phi, run.seed))
            heads[code] = head.fitted(take(table, rows), adapt.label[rows])
        return heads | {"classifier": heads[options.integration]}

    heads = run.stage("classifiers", fit)
    deploy.save(run, after, {name: heads[name] for name in ("classifier", "corrector")}, table)

    tests, wrong = {"target": record[scored_rows(record) & held]}, {}
    if old_data is not None:
        tests["source"] = old_data.record[scored_rows(old_data.record) & (old_data.fold == 0)]
    for domain, test in tests.items():
        codes = physical_features(test) | network_columns(test, after, run)
        found = {NO_TRANSFER: relabel(network_columns(test, before, run)["network_label"])}
        found |= {k: h.predict(codes) for k, h in heads.items() if h and k in _CLASSIFIERS}
        wrong[domain] = test, {k: labels != relabel(test.label) for k, labels in found.items()}
    results = _results(wrong, options.integration)
    if (held & seen).any():
        results.verdict += " If the target's test links trained the source, its figures leak."
    if set(relabel(np.array(before.hparams["classes"]))) != classes:
        results.verdict += " The domains' classes differ, and each model can only name its own."
    return results


def _held_and_seen(
    source: Source, old_data: CIRDataModule | None, data: CIRDataModule
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the new CIRs to test on, and of those that may have trained the source's network.

    The new data may be a part of the old, such as one room, and its folds are dealt afresh. So a
    link with the name of an old one stays on that link's side, while that leaves both sides some.
    """
    links, held = data.record.link, data.fold == 0
    trained_on = (source.config.get("data") or {}).get("class_path", "")
    same_kind = trained_on.rpartition(".")[2] == type(data).__name__
    if not same_kind or old_data is None:
        return held, np.full(len(links), same_kind)
    old_links, old_held = old_data.record.link, old_data.fold == 0
    seen = np.isin(links, np.unique(old_links[~old_held]))
    inherited = (held & ~seen) | np.isin(links, np.unique(old_links[old_held]))
    return inherited if len(set(inherited[scored_rows(data.record)])) == 2 else held, seen


def _network(
    run: Run, source: Source, data: CIRDataModule, rows: np.ndarray, options: TransferOptions
) -> IInsVAE:
    """The source's network: frozen, or trained further on these rows."""
    record = data.record[rows]

    def build() -> IInsVAE:
        network = cast(
            IInsVAE, adapted(source, options, data.model_args() if options.epochs else None)
        )
        if options.rescale:
            network.prepare(columns(record))
        return network

    if not options.epochs:
        return build().eval()
    train = Batches(columns(record, build().hparams["classes"]), data.batch_size, shuffle=True)
    return run.fit("finetune", build, train, epochs=options.epochs)


def _results(wrong: dict[str, tuple[CIRs, dict[str, np.ndarray]]], kept: str) -> Results:
    rates = {
        domain: {method: group_interval(flags, test.link) for method, flags in methods.items()}
        for domain, (test, methods) in wrong.items()
    }
    moments = {"before": NO_TRANSFER, "after": kept}
    results = before_and_after(
        {
            (m, domain): rates[domain][method].mean
            for domain in rates
            for m, method in moments.items()
        },
        IInsVAE.error_name,
    )
    results.metrics += [
        Metric(method, "test", domain, IInsVAE.error_name, rate.mean)
        for domain, methods in rates.items()
        for method, rate in methods.items()
    ]
    table = pd.DataFrame({d: {m: str(rate) for m, rate in ms.items()} for d, ms in rates.items()})
    text = (
        f"Error rates on held-out links, with 95% intervals over links. The run keeps: {kept}. "
        "A class that a model was never given counts as an error."
    )
    results.sections.append(Section("Classifiers", text, table.rename_axis("classifier")))
    return results
