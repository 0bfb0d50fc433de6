"""The paper's three transfer scenarios, and accuracy against the number of target labels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from aoa_lightning.datamodules.uwb import SimulatedCIR, room_named
from aoa_lightning.errors import InputError
from aoa_lightning.evaluate.splits import group_folds
from aoa_lightning.io.uwb.record import LOS, NLOS, OUTDOOR, coarse
from aoa_lightning.learners.uwb.catalogue import BASELINE, INTEGRATIONS, classifiers, plus_name
from aoa_lightning.learners.uwb.default import fit_classifier
from aoa_lightning.learners.uwb.heads import take
from aoa_lightning.simulate.uwb import Campaign, simulate
from aoa_lightning.studies.uwb.bench import DEFAULT, NO_TRANSFER, Bench, Case, Training, answers
from aoa_lightning.studies.uwb.folds import paper_test_rows

GENERAL, RESOLUTION, MIXED = "general to specific", "high to low resolution", "mixed to specific"
_ON_CURVE = (
    *map(plus_name, INTEGRATIONS),
    *("bottleneck + neural head", "bottleneck + logistic", BASELINE),
)
_SIMULATED_SOURCE = Campaign(links=30, repeats=4)


class Scenario(NamedTuple):
    """Cases that share a question. With ``binary``, the target's labels are LOS and NLOS."""

    name: str
    description: str
    cases: list[Case]
    binary: bool = False

    def truth(self, bench: Bench) -> np.ndarray:
        return coarse(bench.record.label) if self.binary else bench.record.label


def target_room(bench: Bench) -> str | None:
    """The room to transfer to; None if there is no such room beside another indoor one."""
    record, wanted = bench.record[bench.scored], bench.options.target_room
    rooms = np.unique(record.room).tolist()
    possible = [
        room
        for room in rooms
        if room and set(rooms) - {room, OUTDOOR} and len(set(record.link[record.room == room])) > 1
    ]
    if wanted is None:
        indoor = [room for room in possible if room != OUTDOOR]
        mixed = [room for room in indoor if len(set(record.label[record.room == room])) > 1]
        return max(mixed or indoor, default=None)
    if (room := room_named(record, wanted)) not in possible:
        raise InputError(f"target_room {room!r} needs two links, and another indoor room as source")
    return room


def build(bench: Bench, held_out: list[Case]) -> list[Scenario]:
    """The scenarios that this data allows. ``held_out`` is the target where there are no rooms."""
    record, room = bench.record, target_room(bench)
    has_sight = LOS in bench.data.classes
    if room is None:
        general, target = held_out, "held-out links"
        source = "the other links"
    else:
        general, target = _room_cases(bench, GENERAL, room, record.label), f"the room {room}"
        source = "the indoor rooms"
    scenarios = [Scenario(GENERAL, f"From {source} to {target}.", general)]

    to_binary = f"LOS or NLOS on {target}"
    if has_sight and len(bench.data.classes) > 2:
        text = f"From {len(bench.data.classes)} classes to {to_binary}."
        scenarios.append(Scenario(RESOLUTION, text, general, binary=True))
    elif has_sight and room is not None:
        fine = np.where(record.label == "", "", record.label + "@" + record.room)
        cases = _room_cases(bench, RESOLUTION, room, fine)
        scenarios.append(Scenario(RESOLUTION, f"From label and room to {to_binary}.", cases, True))

    if room not in (None, OUTDOOR) and OUTDOOR in record.room:
        cases = _room_cases(bench, MIXED, str(room), record.label)
        scenarios.append(Scenario(MIXED, f"From indoors and outdoors to {target}.", cases))
    elif has_sight:
        campaign = replace(_SIMULATED_SOURCE, links=min(30, 1 + len(record) // 80))
        if isinstance(bench.data, SimulatedCIR):  # the same seed would give the test links again
            campaign = replace(campaign, seed=bench.data.campaign.seed + 1)
        simulated = simulate(campaign)
        network = Training(f"network of {MIXED}", simulated, np.ones(len(simulated), bool))
        cases = [case._replace(network=network, source=case.source[:0]) for case in general]
        text = f"From simulated rooms and outdoors, as this data has no such mix, to {to_binary}."
        scenarios.append(Scenario(MIXED, text, cases, binary=True))
    return scenarios


def transfer(bench: Bench, scenario: Scenario, case: Case) -> pd.DataFrame:
    """Test rows by methods. All but the default learn from the target's labels alone."""
    table, truth, seed = bench.columns(case.network), scenario.truth(bench), bench.run.seed
    heads = classifiers(bench.options.mrc, seed)
    found = answers(heads, table, truth, bench.capped(case.adapt), case.test)
    own = table["network_label"][case.test]
    clear = np.strings.partition(own, "@")[0] == LOS
    found[NO_TRANSFER] = np.where(clear, LOS, NLOS) if scenario.binary else own
    train = bench.capped(case.train)
    links = bench.links(case, train, leaky=bench.options.protocol == "paper")
    chosen = fit_classifier(take(table, train), truth[train], links, seed)
    found[DEFAULT] = chosen.head.predict(take(table, case.test))
    return found


def label_counts(bench: Bench, scenario: Scenario) -> list[int]:
    """The points of the learning curve that every case has enough target labels for."""
    available = min(len(case.adapt) for case in scenario.cases)
    return sorted({min(count, available) for count in bench.options.label_counts})


def learning_curve(bench: Bench, scenario: Scenario, case: Case) -> list[pd.DataFrame]:
    """Test rows by methods, for each of the `label_counts`."""
    every, table = classifiers(bench.options.mrc, bench.run.seed), bench.columns(case.network)
    heads, truth = {name: every[name] for name in _ON_CURVE}, scenario.truth(bench)
    return [
        answers(heads, table, truth, bench.capped(case.adapt, count), case.test)
        for count in label_counts(bench, scenario)
    ]


def _room_cases(bench: Bench, name: str, room: str, labels: np.ndarray) -> list[Case]:
    """One network. The room's links are halved, and each half is the other's test set."""
    record = bench.record
    target = record.room == room
    source = target | (record.room != OUTDOOR) | (name == MIXED)
    if bench.options.protocol == "paper":
        tests = [paper_test_rows(bench)]
        source &= ~tests[0]
    else:
        rows = np.flatnonzero(target & bench.scored)
        halves = group_folds(record.link[rows], 2, record.label[rows], bench.data.split_seed)
        tests = [np.isin(record.link, record.link[rows[half.test]]) for half in halves]
        source &= ~np.isin(record.link, record.link[target])
    network = Training(f"network of {name}", replace(record, label=labels), source)
    return [bench.case(network, source, target & ~test, target & test) for test in tests]
