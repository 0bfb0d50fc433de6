import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from aoa_lightning.datamodules import DecaRangingCIR, SimulatedCIR
from aoa_lightning.features.cir import physical_features
from aoa_lightning.learners.uwb.default import fit_classifier, fit_corrector
from aoa_lightning.learners.uwb.heads import take
from aoa_lightning.learners.uwb.selection import Links
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.uwb import folds, scenarios
from aoa_lightning.studies.uwb.bench import Bench
from aoa_lightning.studies.uwb.finetune import _held_and_seen
from aoa_lightning.studies.uwb.options import NetworkOptions, Options
from tests.io import uwb_files as files

SMALL = (Path(__file__).parents[1] / "small/uwb.args").read_text().split()
ANY_DATA = [word for word in SMALL if not word.startswith("--data.")] + ["--data.folds=3"]
SCENARIOS = {scenarios.GENERAL, scenarios.RESOLUTION, scenarios.MIXED}


def headline(folder):
    return json.loads((folder / "summary.json").read_text())["headline"]


def scopes(folder):
    return set(pd.read_csv(folder / "metrics.csv")["scope"])


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return files.write_campaign(
        tmp_path_factory.mktemp("logs"), ["LOS", "NLOS", "NDP NLOS"] * 3 + [""]
    )


@pytest.fixture(scope="module")
def finished(aoa, logs, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    data = "--data=DecaRangingCIR", f"--data.root={logs}"
    assert aoa("run", "uwb", *data, *ANY_DATA, f"--out={out}") == 0
    return out


def test_a_run_without_rooms_reports_everything(finished):
    found = headline(finished)
    assert found["accuracy"] == found["los_accuracy"] == 1
    assert found["range_mae_m"] < 0.05 < found["uncorrected_range_mae_m"]
    assert "baseline_accuracy" in found
    assert scopes(finished) >= SCENARIOS
    page = (finished / "report.html").read_text()
    for title in ("Linear against Fourier", "against target labels", "Waveforms and codes"):
        assert title in page


def test_predict_gives_class_probability_and_corrected_range(aoa, finished, tmp_path):
    parts = [
        files.reception(range_m=4.5),
        files.reception(preambles=0),
        files.reception(height=3000),
    ]
    (tmp_path / "new.log").write_bytes(b"".join(parts))
    assert aoa("predict", finished, tmp_path / "new.log", f"--out={tmp_path}/p.csv") == 0
    found = pd.read_csv(tmp_path / "p.csv")
    assert found["class"].fillna("").tolist() == ["LOS", "", "NLOS"]
    assert found["probability"][0] == found["p(LOS)"][0] > 0.5
    np.testing.assert_allclose(found["corrected_range_m"], [4, np.nan, np.nan], atol=0.01)


@pytest.mark.parametrize(
    "options",
    [["--integration=layer", "--labels=los", "--rescale=true"], ["--epochs=1", "--new_head=true"]],
)
def test_finetune_to_another_device(aoa, finished, tmp_path, options, capsys):
    files.deep_table(repeats=12).to_pickle(tmp_path / "dataset.pkl")
    data, out = ["--data=DeepUWB", f"--data.root={tmp_path}"], tmp_path / "tuned"
    assert aoa("predict", finished, tmp_path / "dataset.pkl", f"--out={tmp_path}/p.csv") == 0
    assert "do not trust" in capsys.readouterr().err
    assert aoa("finetune", finished, *data, *options, f"--out={out}") == 0
    assert headline(out)["target_error_rate_after"] == 0
    old, new = (torch.load(run / "models/model.ckpt")["state_dict"] for run in (finished, out))
    frozen = torch.equal(old["environment.out.weight"], new["environment.out.weight"])
    assert frozen == ("--epochs=1" not in options)
    assert (new["scale"] != old["scale"]) == ("--rescale=true" in options)
    assert aoa("predict", out, tmp_path / "dataset.pkl", f"--out={tmp_path}/p.csv") == 0
    assert set(pd.read_csv(tmp_path / "p.csv")["class"]) == {
        "LOS",
        "NLOS" if frozen else "wall + glass",
    }


def test_finetune_on_part_of_the_source_tests_on_links_that_the_network_never_saw():
    old, new = SimulatedCIR(links=3, repeats=1), SimulatedCIR(("small",), links=3, repeats=2)
    source = SimpleNamespace(config={"data": {"class_path": "SimulatedCIR"}})
    trained = set(old.record.link[old.fold != 0])
    assert trained & set(new.record.link[new.fold == 0])
    held, seen = _held_and_seen(source, old, new)
    assert set(new.record.link[held]) == set(new.record.link) - trained != set()
    np.testing.assert_array_equal(seen, ~held)
    assert _held_and_seen(source, None, new)[1].all()


def test_data_without_los_has_no_los_accuracy(aoa, tmp_path, capsys):
    files.write_campaign(tmp_path, ["wall", "door", "wall"], repeats=1)
    data, out = ["--data=DecaRangingCIR", f"--data.root={tmp_path}"], tmp_path / "run"
    assert aoa("run", "uwb", *data, *ANY_DATA, f"--out={out}") == 0
    assert "los_accuracy" not in headline(out)
    for labels, message in (("los", "needs a class named LOS"), ("fine", "are all WALL")):
        assert aoa("finetune", out, f"--labels={labels}", f"--out={tmp_path / labels}") == 2
        assert message in capsys.readouterr().err


def test_one_cir_of_each_class_is_too_few(aoa, tmp_path, capsys):
    files.write_campaign(tmp_path, ["LOS", "door", "wall"], repeats=1)
    data = "--data=DecaRangingCIR", f"--data.root={tmp_path}"
    assert aoa("run", "uwb", *data, *ANY_DATA, f"--out={tmp_path}/run") == 2
    assert "too few to split" in capsys.readouterr().err


def test_two_classes_in_rooms_still_give_three_scenarios(aoa, tmp_path):
    for room in (0, 1):
        rows = [files.localization_row(9 * room + i // 3, i // 3 % 2, i) for i in range(12)]
        (tmp_path / f"tag_room{room}.csv").write_text("\n".join(rows))
    data = "--data=EwineCIR", f"--data.root={tmp_path}"
    assert aoa("run", "uwb", *data, *ANY_DATA, f"--out={tmp_path}/run") == 0
    assert scopes(tmp_path / "run") >= SCENARIOS


def test_data_without_true_ranges_or_positions_says_so(aoa, tmp_path, capsys):
    rows = [files.EWINE_HEADER, *(files.classification_row(i % 2, i) for i in range(36))]
    (tmp_path / "uwb_dataset_part1.csv").write_text("\n".join(rows))
    data = "--data=EwineCIR", f"--data.root={tmp_path}"
    assert aoa("run", "uwb", *data, *ANY_DATA, "--protocol=paper", f"--out={tmp_path}/run") == 0
    assert "range_mae_m" not in headline(tmp_path / "run")
    assert "every split of them leaks" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("option", "message"),
    [("--target_room=attic", "no room 'attic'"), ("--mrc.solver=mrcpy", "wrongly")],
)
def test_bad_options_fail_before_training(aoa, tmp_path, capsys, option, message):
    assert aoa("run", "uwb", *SMALL, option, f"--out={tmp_path}") != 0
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("resume/network*"))


def small_bench(folder):
    data = SimulatedCIR(("big", "small", "outdoor"), ("LOS", "wall", "metal"), 2, 3, folds=3)
    options = Options(epochs=1, network=NetworkOptions(channels=4, code=8))
    return Bench(Run(folder), data, options)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_test_labels_and_true_ranges_change_no_answer(tmp_path):
    outcomes = []
    for name in ("true", "false"):
        bench = small_bench(tmp_path / name)
        record, test = bench.record, bench.data.fold == 0
        if name == "false":
            wrong = np.where(test, "metal", record.label)
            bench.data.record = replace(record, label=wrong, error_m=record.error_m + test)
        case = folds.link_cases(bench)[0]
        bench.train([case.network])
        outcomes.append(folds.compare(bench, case))
    for true, false in zip(*outcomes, strict=True):
        pd.testing.assert_frame_equal(true, false)


def test_scenarios_keep_the_target_room_out_of_the_source(tmp_path):
    bench = small_bench(tmp_path)
    built = scenarios.build(bench, [])
    sources = [set(bench.record.room[scenario.cases[0].network.rows]) for scenario in built]
    assert sources == [{"big"}, {"big"}, {"big", "outdoor"}]
    assert {scenario.name for scenario in built} == SCENARIOS
    for case in (case for scenario in built for case in scenario.cases):
        adapt, test = bench.record[case.adapt], bench.record[case.test]
        assert set(adapt.room) == set(test.room) == {"small"}
        assert set(adapt.link).isdisjoint(test.link)


def test_the_simulated_source_shares_no_link_with_simulated_data(tmp_path):
    data = SimulatedCIR(("big", "small"), ("LOS", "wall", "metal"), 2, 1, folds=3)
    source = scenarios.build(Bench(Run(tmp_path), data, Options()), [])[-1].cases[0].network.record
    ours, theirs = (np.round(r.range_m - r.error_m, 6) for r in (data.record, source))
    assert "outdoor" in source.room
    assert set(ours).isdisjoint(theirs)


def test_the_default_target_room_has_two_classes(tmp_path):
    bench = small_bench(tmp_path)
    record = bench.record
    bench.data.record = replace(record, label=np.where(record.room == "small", "LOS", record.label))
    assert scenarios.target_room(bench) == "big"


def test_the_default_on_the_measured_links(measured):
    """The headline's folds, without a network: the default chooses among its other candidates."""
    data = DecaRangingCIR(measured / "kolakowski")
    ranged = np.isfinite(data.record.range_m)
    record, fold = data.record[ranged], data.fold[ranged]
    table, right, miss_m = physical_features(record), np.empty(len(fold)), np.empty(len(fold))
    for test in (fold == number for number in range(6)):
        known, asked = take(table, ~test), take(table, test)
        links = Links(record.link[~test], np.zeros(np.sum(~test), bool))
        classifier = fit_classifier(known, record.label[~test], links, 0).head
        corrector = fit_corrector(known, record.error_m[~test], links, 0).head
        right[test] = classifier.predict(asked) == record.label[test]
        miss_m[test] = np.abs(corrector.predict(asked) - record.error_m[test])
    assert right.mean() >= 0.8
    assert miss_m.mean() <= 0.2
