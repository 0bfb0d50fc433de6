import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from aoa_lightning.datamodules.jammer import JammerIQ, SimulatedJammer
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.modules.jammer import DirectionFinder
from aoa_lightning.networks.spectra import as_real
from aoa_lightning.runs.hardware import Hardware, TrainerOptions
from aoa_lightning.runs.run import Run
from aoa_lightning.studies.jammer import baselines, learning
from aoa_lightning.studies.jammer.doubts import label_doubts
from aoa_lightning.studies.jammer.options import METHODS, Options
from tests.datamodules.jammer_files import recording, write

SMALL = (Path(__file__).parents[1] / "small/jammer.args").read_text().split()
TINY = {"width": 1, "pooled_steps": 2, "hidden": 16, "first_epochs": 1, "exemplars": 20}
FEW = {"ewc": {"samples": 4}, "mas": {"samples": 4}}


def headline(folder):
    return json.loads((folder / "summary.json").read_text())["headline"]


def lessons(folder, data):
    run = Run(folder, hardware=Hardware(TrainerOptions("cpu", checkpoint_every_s=0)))
    return learning.Lessons(run, data, data.labels.los == 1)


@pytest.fixture(scope="module")
def data():
    return SimulatedJammer(walls=(1, 2), samples=16, spacing_m=2.0)


@pytest.fixture(scope="module")
def folder(aoa, tmp_path_factory):
    out = tmp_path_factory.mktemp("jammer") / "run"
    assert aoa("run", "jammer", *SMALL, f"--out={out}") == 0
    return out


def test_headline_and_report(folder):
    figures = headline(folder)
    metrics = pd.read_csv(folder / "metrics.csv").set_index(["method", "split", "scope", "metric"])
    domains = [metrics["value"]["replay", "test", d, "azimuth_deg"] for d in ("1 wall", "2 walls")]
    assert figures["replay_azimuth_deg"] == pytest.approx(np.mean(domains))
    assert figures["replay_last_azimuth_deg"] == pytest.approx(domains[1])
    assert {"azimuth_deg", "physics_azimuth_deg", "gate_auc", "val_azimuth_deg"} < figures.keys()
    report = (folder / "report.html").read_text()
    assert all(part in report for part in ("Table I)", "Table II)", "floor plan", "SHAP", "music"))


def test_every_method_trains_differently(tmp_path, data):
    options, shared = Options(epochs=1, strategy_args=FEW, **TINY), lessons(tmp_path, data)
    shared.run.hardware.options.checkpoint_every_s = 30
    outcomes = [learning.train_method(shared, options.method(name), options) for name in METHODS]
    assert len({outcome.history[-1].sum() for outcome in outcomes}) == len(METHODS)


def test_the_default_learns_and_beats_music(tmp_path):
    data = SimulatedJammer(walls=(1, 2), spacing_m=0.1, seed=4)
    options, shared = Options(first_epochs=8, epochs=4), lessons(tmp_path, data)
    shared.run.hardware.options.checkpoint_every_s = 30
    ours = learning.train_method(shared, options.method("default"), options)
    music = learning.domain_errors(data, baselines.music(data).outputs)[:, 1]
    assert ours.history[-1].mean() < min(15, 0.5 * music.mean())


def test_resume_across_a_domain_boundary_keeps_buffer_and_importances(tmp_path, data, monkeypatch):
    options = Options(methods=["ewc"], epochs=3, strategy_args=FEW, **TINY)
    step, steps = DirectionFinder.training_step, []

    def train(name, fail_at=None):
        def counted(self, batch, index):
            steps.append(int(self.domains_seen))
            if steps.count(1) == fail_at:
                raise MemoryError
            return step(self, batch, index)

        steps.clear()
        monkeypatch.setattr(DirectionFinder, "training_step", counted)
        learning.train_method(lessons(tmp_path / name, data), options.method("ewc"), options)
        return load_module(tmp_path / name / "models/model.ckpt")

    whole, all_steps = train("whole"), steps.count(1)
    with pytest.raises(MemoryError):
        train("cut", fail_at=3)
    resumed = train("cut")
    assert 0 not in steps
    assert 0 < len(steps) < all_steps
    assert len(resumed.remembered()["x"]) == 20
    assert resumed.strategies["ewc"].state["importance/net.out.weight"].sum() > 0
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_predict_flags_a_bad_snapshot_and_leaves_its_neighbours(aoa, folder, tmp_path, capsys):
    iq = recording()[0][:5]
    np.save(tmp_path / "good.npy", iq)
    np.save(tmp_path / "loud.npy", 1e4 * iq)
    iq[2, 1, 3] = np.nan
    np.save(tmp_path / "bad.npy", iq)
    files = [tmp_path / f"{name}.npy" for name in ("good", "bad", "loud")]
    assert aoa("predict", folder, *files, f"--out={tmp_path / 'p.csv'}") == 0
    assert "loud.npy is +" in capsys.readouterr().err
    table = pd.read_csv(tmp_path / "p.csv")
    assert table["valid"][:10].tolist() == [True] * 7 + [False, True, True]
    values = table.loc[:, "x_m":"los_probability"].to_numpy()
    assert np.isnan(values[7]).all()
    np.testing.assert_allclose(values[[5, 6, 8, 9]], values[[0, 1, 3, 4]], atol=1e-3)
    assert table["los_probability"][:5].between(0, 1).all()


def test_predict_with_another_method_and_without_a_gate(aoa, folder, tmp_path):
    iq = recording()[0][:5]
    np.save(tmp_path / "iq.npy", iq)
    tables, physics = [], folder / "models/physics.ckpt"
    for source in (physics, shutil.copy(physics, tmp_path)):
        assert aoa("predict", source, tmp_path / "iq.npy", f"--out={tmp_path / 'p.csv'}") == 0
        tables.append(pd.read_csv(tmp_path / "p.csv"))
    expected = load_module(physics)(as_real(torch.from_numpy(iq[..., :16]))).detach()
    for table, gated in zip(tables, (True, False), strict=True):
        np.testing.assert_allclose(table[["x_m", "y_m", "z_m"]], expected[:, :3], atol=1e-4)
        assert table["valid"].all()
        assert table["los_probability"].notna().tolist() == [gated] * 5


@pytest.mark.parametrize("strategy", [None, "joint", "der+ewc+mas+distillation+physics"])
def test_finetune_on_recordings(aoa, folder, tmp_path, strategy):
    root, out = write(tmp_path / "data", *recording()), tmp_path / "out"
    words = ["--data=JammerIQ", f"--data.root={root}", "--epochs=4", f"--out={out}"]
    assert aoa("finetune", folder, *words, *[f"--strategy={strategy}"] * bool(strategy)) == 0
    model = load_module(out / "models/model.ckpt")
    assert "+".join(model.strategies) == (strategy or "replay+kfac")
    assert model.domains_seen == 4
    assert headline(out)["target_azimuth_deg_after"] < headline(out)["target_azimuth_deg_before"]
    assert aoa("predict", out, root / "hall.npy", f"--out={tmp_path / 'p.csv'}") == 0


def test_a_run_on_one_recorded_domain_without_los_flags(aoa, tmp_path, capsys):
    root, out = write(tmp_path / "data", *recording()), tmp_path / "out"
    words = [word for word in SMALL if not word.startswith(("--data", "--methods"))]
    words += ["--data=JammerIQ", f"--data.root={root}", "--data.domains=[1 wall]"]
    assert aoa("run", "jammer", *words, "--methods=[default]", f"--out={out}") == 0
    assert "After 1 domain," in (out / "report.html").read_text()
    assert headline(out).keys() == {"azimuth_deg", "music_azimuth_deg", "val_azimuth_deg"}
    assert "try --first_epochs=" in (out / "report.html").read_text()

    iq, table = recording()
    longer = write(tmp_path / "longer", 1e4 * np.tile(iq, 2), table)
    assert aoa("finetune", out, f"--data.root={longer}", "--epochs=1", f"--out={out}2") == 0
    assert "The new data is +" in capsys.readouterr().err
    assert load_module(tmp_path / "out2/models/model.ckpt").remembered()["x"].shape[2] == 40


def test_labels_that_the_phases_contradict(tmp_path):
    iq, table = recording()

    def found(iq, table, **options):
        return label_doubts(JammerIQ(write(tmp_path, iq, table), domains=["1 wall"], **options))

    iq, table = iq[table["domain"] == "1 wall"], table[table["domain"] == "1 wall"]
    assert not found(iq, table)
    assert not found(1e-12 * iq * [[1], [1j], [-2], [1]], table)
    assert "shuffled" in found(iq, table.sample(frac=1, random_state=0))[0]
    moved = iq[:, [1, 2, 3, 0]]
    advice = json.loads(found(moved, table)[0].split("'")[1])
    assert not found(moved, table, elements_m=advice)
