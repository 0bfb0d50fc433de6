import json
import socket
import struct
from importlib import import_module

import pytest

from aoa_lightning.runs.requeue import EXIT_STOPPED
from tests.runs.support import TOY, finish, start, summary

BLOCK = 32768


def records(path):
    """An offline file is a 7-byte header, then records in LevelDB's log format."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, position, payload = path.read_bytes(), 7, b""
    while position + 7 <= len(content):
        if (room := BLOCK - position % BLOCK) < 7:
            position += room
            continue
        _, length, kind = struct.unpack_from("<IHB", content, position)
        payload += content[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4):
            yield Record.FromString(payload)
            payload = b""


def logged(parts):
    return [
        {
            ".".join(item.nested_key) or item.key: json.loads(item.value_json)
            for item in r.history.item
        }
        for part in parts
        for r in part
        if r.HasField("history")
    ]


def parts(folder):
    return [list(records(path)) for path in sorted(folder.glob("wandb/offline-*/*.wandb"))]


def test_a_requeued_offline_run_is_one_group_with_everything(aoa, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TOY_STOP", "train:8:SIGUSR1")
    command = ["run", TOY, f"--out={tmp_path}", "--wandb.project=radio"]
    assert aoa(*command) == EXIT_STOPPED
    assert aoa(*command) == 0
    assert capsys.readouterr().err.count("wandb sync") == 2
    both = parts(tmp_path)
    runs = [next(r.run for r in part if r.HasField("run")) for part in both]
    assert len(runs) == 2
    assert len({(run.project, run.run_group) for run in runs}) == 1
    assert {item.key: item.value_json for item in runs[0].config.update}["lr"] == "0.02"
    rows = logged(both)
    assert sorted(row["trainer/global_step"] for row in rows if "first/val_loss" in row) == [
        4,
        9,
        14,
    ]
    assert sum("walk" in row for row in rows) == 9 + 1
    (last,) = [row for row in rows if "error" in row]
    assert last["error"] == summary(tmp_path)["headline"]["error"]
    assert last["tables/01-line._type"] == last["tables/metrics._type"] == "table-file"
    assert last["figures/01-line._type"] == "image-file"
    (models,) = [r.artifact for part in both for r in part if r.artifact.type == "model"]
    assert [entry.path for entry in models.manifest.contents] == ["model.ckpt"]


@pytest.mark.parametrize(("key", "said"), [(None, "no API key"), ("0" * 40, "cannot be reached")])
def test_it_goes_on_offline(tmp_path, key, said):
    with socket.socket() as closed:  # bound and not listening, so connections are refused
        closed.bind(("127.0.0.1", 0))
        variables = {
            "WANDB_MODE": "online",
            "WANDB_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "WANDB_INIT_TIMEOUT": "2",
            "WANDB_API_KEY": key or "",
            "NETRC": str(tmp_path / "netrc"),
        }
        out = tmp_path / "run"
        output = finish(start("run", TOY, f"--out={out}", "--wandb.project=radio", **variables))
    assert said in output
    assert "wandb sync" in output
    assert any("error" in row for row in logged(parts(out)))


def test_wandb_is_opt_in(reference):
    assert not (reference / "wandb").exists()


@pytest.mark.parametrize("broken", ["wandb.init", "wandb.Run.finish"])
def test_a_broken_wandb_does_not_keep_a_job_from_requeueing(aoa, tmp_path, monkeypatch, broken):
    def fail(*args, **options):
        raise ConnectionResetError

    monkeypatch.setenv("TOY_STOP", "train:2:SIGTERM")
    with monkeypatch.context() as patch:
        patch.setattr(broken, fail)
        status = aoa("run", TOY, f"--out={tmp_path}", "--wandb.project=radio")
    import_module("wandb").teardown()
    assert status == EXIT_STOPPED
