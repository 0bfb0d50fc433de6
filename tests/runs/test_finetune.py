import os

import pytest
import torch

from aoa_lightning.io.digest import files_digest
from aoa_lightning.modules.checkpoint import load_module
from tests.runs import toy
from tests.runs.support import assert_same_run, summary, weights


def content(folder):
    return files_digest(sorted(path for path in folder.rglob("*") if path.is_file()))


def test_it_adapts_keeps_preprocessing_and_leaves_the_source(aoa, reference, tmp_path):
    untouched, out = content(reference), tmp_path / "tuned"
    assert aoa("finetune", reference, "--data.shift=4", "--epochs=6", f"--out={out}") == 0
    errors = summary(out)["headline"]
    assert errors["target_error_after"] < errors["target_error_before"] / 2
    assert errors["source_error_before"] == pytest.approx(summary(reference)["headline"]["error"])
    assert "source_error_after" in errors
    assert summary(out)["weights_from"]["path"] == str(reference)
    assert torch.equal(weights(out)["mean"], weights(reference)["mean"])
    assert content(reference) == untouched
    assert aoa("run", out / "config.yaml", f"--out={tmp_path / 'again'}") == 0
    assert_same_run(tmp_path / "again", out)


def test_layers_freeze_and_slow(aoa, reference, tmp_path):
    def moved(name, *options):
        source, out = reference / "models/model.ckpt", tmp_path / name
        assert (
            aoa("finetune", source, "--data.shift=4", "--epochs=1", *options, f"--out={out}") == 0
        )
        return {
            k: (v.float() - weights(reference)[k].float()).abs().max()
            for k, v in weights(out).items()
        }

    frozen = moved("frozen", "--freeze=[body]")
    assert frozen["body.0.weight"] == frozen["body.1.running_mean"] == 0 < frozen["out.weight"]
    slowed = moved("slowed", "--slow={body: 0.01}", "--lr=0.001")
    assert 0 < slowed["body.0.weight"] < slowed["out.weight"] / 20
    assert slowed["out.weight"] < frozen["out.weight"] / 5


def test_a_new_head_learns_new_classes(aoa, reference, tmp_path):
    options = ["--data.classes=cxyz", "--new_head=true", "--epochs=8"]
    assert aoa("finetune", reference, *options, f"--out={tmp_path}") == 0
    assert load_module(tmp_path / "models/model.ckpt").hparams.classes == list("cxyz")
    errors = summary(tmp_path)["headline"]
    assert errors["target_error_after"] < 0.2 < errors["target_error_before"]


def test_known_classes_are_matched_by_name(aoa, reference, tmp_path):
    assert aoa("finetune", reference, "--data.classes=ca", "--epochs=1", f"--out={tmp_path}") == 0
    assert summary(tmp_path)["headline"]["target_error_before"] < 0.15


def test_the_source_data_may_be_gone(aoa, reference, tmp_path, monkeypatch):
    def fingerprint(self):
        return "here" if self.shift else os.stat(tmp_path / "gone")

    monkeypatch.setattr(toy.Blobs, "fingerprint", fingerprint)
    assert aoa("finetune", reference, "--data.shift=1", "--epochs=1", f"--out={tmp_path}") == 0
    assert "not at hand" in summary(tmp_path)["verdict"]


@pytest.mark.parametrize(
    ("option", "named"),
    [
        ("--data.features=5", "features=4, but the data needs 5"),
        ("--data.classes=abz", "does not know (z)"),
        ("--freeze=[tail]", "no layer 'tail'; it has body"),
        ("--freeze=[body,out]", "nothing to train"),
        ("--model.depth=3", "no option 'depth'"),
        ("--model.lr=fast", "takes a value like 0.02"),
        ("--lr=-1", "lr must not be negative"),
        ("--slow={body: -1}", "must not be negative"),
        ("--model.features=9", "size mismatch for mean"),
    ],
)
def test_a_mismatch_is_named(aoa, reference, tmp_path, capsys, option, named):
    assert aoa("finetune", reference, option, f"--out={tmp_path}") == 2
    assert named in capsys.readouterr().err
    assert aoa("finetune", reference, "--epochs=1", f"--out={tmp_path}") == 0


def test_the_source_cannot_be_the_output(aoa, reference, capsys):
    for source in (reference, reference / "models/model.ckpt"):
        assert aoa("finetune", source, f"--out={reference}", "--restart") == 2
        assert "would change the source" in capsys.readouterr().err


def test_foreign_files_are_refused_and_no_code_in_them_runs(aoa, reference, tmp_path, capsys):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": Payload()}, tmp_path / "code.ckpt")
    torch.save({"weight": torch.zeros(1)}, tmp_path / "other.ckpt")
    (tmp_path / "cut.ckpt").write_bytes((reference / "models/model.ckpt").read_bytes()[:900])
    for name in ("code.ckpt", "other.ckpt", "cut.ckpt", "missing.ckpt"):
        assert aoa("finetune", tmp_path / name) == 2
        assert name in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()
