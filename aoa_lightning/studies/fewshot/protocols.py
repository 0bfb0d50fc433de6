"""The three tests of one trial: known tracks, unseen tracks, and the continual form."""

import copy
from dataclasses import replace

import numpy as np
import torch

from aoa_lightning.evaluate.episodes import deal_episodes
from aoa_lightning.modules.continual_protonet import ContinualProtoNet
from aoa_lightning.modules.protonet import ProtoNet
from aoa_lightning.runs.run import Run
from aoa_lightning.studies._online.data import BLOCKED, Labelled, Trial
from aoa_lightning.studies.fewshot import methods
from aoa_lightning.studies.fewshot.methods import Method
from aoa_lightning.studies.fewshot.options import Options

Figures = dict[str, float]


def known_tracks(
    run: Run, trial: Trial, method: Method, shots: list[int], options: Options
) -> tuple[ProtoNet, Figures]:
    """The paper's test: episodes of the tracks that the network was trained on."""
    figures: Figures = {}
    pools = methods.region_pools(trial, options.ways)
    for group in [[k] for k in shots] if options.per_shot else [shots]:
        name, variant = method.name, method
        if options.per_shot:
            name = f"{method.name} {group[0]}-shot"
            variant = replace(method, settings=method.settings | {"shots": group[0]})
        module = methods.train(run, name, trial, variant, trial.split.train, options.epochs)
        z = methods.embedding(module, trial, method.kind)
        figures |= {
            f"accuracy_{k}_shot": methods.accuracy(trial, z, pools, k, options) for k in group
        }
    return module, figures


def tests_unseen(trial: Trial) -> bool:
    """Whether two tracks can be left out with two to train on. The paper leaves none out."""
    return trial.protocol == BLOCKED and len(trial.tracks) >= 4


def unseen_labels(trial: Trial, ways: int) -> np.ndarray:
    """Up to ``ways`` tracks, of one region where possible, that leave two to train on."""
    pools = methods.region_pools(trial, ways)
    pool = np.random.default_rng(trial.seed).permutation(pools[trial.number % len(pools)])
    return pool[: min(ways, len(trial.tracks) - 2)]


def unseen_tracks(
    run: Run, trial: Trial, method: Method, shots: list[int], options: Options
) -> Figures:
    """Train without some tracks. Test episodes of those, and adding them beside the known ones."""
    y, x, unseen = trial.y, trial.table.x(method.kind), unseen_labels(trial, options.ways)
    rows = trial.split.train[~np.isin(y[trial.split.train], unseen)]
    module = methods.train(run, f"{method.name} without some", trial, method, rows, options.epochs)
    z, test = methods.embedding(module, trial, method.kind), trial.split.test
    figures, new = {}, np.isin(y[test], unseen)
    for k in shots:
        figures[f"unseen_{k}_shot"] = methods.accuracy(trial, z, [unseen], k, options)
        grown = copy.deepcopy(module)
        for label in unseen:
            own = trial.split.development[y[trial.split.development] == label]
            grown.add_track(trial.tracks[label], x[spread_out(own, k)])
        hits = right(grown, trial, method, test)
        figures |= {f"added_{k}_shot": hits[new].mean(), f"kept_{k}_shot": hits[~new].mean()}
    return figures


def continual(
    run: Run, trial: Trial, method: Method, stream: Labelled, shots: int, options: Options
) -> tuple[Figures, list[float]]:
    """Figures, and each episode's accuracy. Both are empty if episodes cannot reach every track."""
    x, y = stream
    rows = deal_episodes(y, min(options.ways, len(set(y))), 2 * shots, trial.seed)
    if len(rows) < 2 or set(y[rows.ravel()]) != set(y):
        return {}, []

    def start() -> ContinualProtoNet:
        module = ProtoNet(x.shape[1], trial.tracks, **method.settings, shots=shots)
        episodes, labels = torch.from_numpy(x[rows]), torch.from_numpy(y[rows[..., 0]])
        return ContinualProtoNet(module, episodes, labels, trial.seed)

    name = f"continual {method.name} {shots}-shot {trial.name}"
    state = run.loop(name, start, ContinualProtoNet.step, len(rows))
    figures = {
        "episodes": len(rows),
        "online_accuracy": np.mean(state.online),
        "all_way_accuracy": right(state.module, trial, method, trial.split.test).mean(),
        "forgetting_rate": np.mean(state.forgetting),
        "predict_ms": 1e3 * state.predict_s / len(rows),
        "update_ms": 1e3 * state.update_s / len(rows),
    }
    if shots <= methods.possible_shots(trial):
        z = methods.embedding(state.module, trial, method.kind)
        pools = methods.region_pools(trial, options.ways)
        figures["final_accuracy"] = methods.accuracy(trial, z, pools, shots, options)
    return figures, state.online


def right(module: ProtoNet, trial: Trial, method: Method, rows: np.ndarray) -> np.ndarray:
    """Whether each of these rows is nearest to its own track's prototype."""
    return answers(module, trial.table.x(method.kind)[rows]) == trial.table.track[rows]


def answers(module: ProtoNet, x: np.ndarray) -> np.ndarray:
    """The track of the nearest prototype."""
    return np.array(module.hparams["classes"])[module.probabilities(x).argmax(1)]


def spread_out(rows: np.ndarray, count: int) -> np.ndarray:
    """The middle row of each of ``count`` equal stretches."""
    return rows[((np.arange(count) + 0.5) * len(rows) / count).astype(int)]
