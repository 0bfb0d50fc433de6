import shutil

import numpy as np
import pytest

from aoa_lightning.learners.lifecycle.offline import FeatureRepository, OfflineLoop, OfflinePolicy
from aoa_lightning.learners.lifecycle.online import OnlineLoop, OnlinePolicy, ReplayBuffer
from aoa_lightning.learners.lifecycle.registry import promote
from aoa_lightning.learners.store import load_estimator
from aoa_lightning.learners.streaming_lda import StreamingLDA

TRACKS = np.array(list("abcd"))


def windows(rounds, seed, turn=0):
    """Each track in turn. ``turn`` gives every track another's place."""
    index = np.tile(np.arange(4), rounds)
    noise = np.random.default_rng(seed).normal(size=(len(index), 4))
    return 4 * np.eye(4)[(index + turn) % 4] + noise, TRACKS[index]


def drive(loop, x, y):
    answers = [loop.observe(x[t : t + 4], y[t : t + 4]) for t in range(0, len(y), 4)]
    return np.concatenate(answers) == y


def offline(train):
    initial, deployed = windows(30, 0), []
    loop = OfflineLoop(
        StreamingLDA().fit(*initial),
        FeatureRepository(*initial),
        OfflinePolicy(enough=10, history=10),
        train,
        lambda model, version: deployed.append(version),
    )
    return loop, deployed


@pytest.mark.parametrize("seed", range(3))
def test_with_no_change_a_worse_candidate_is_never_promoted(seed):
    loop, deployed = offline(lambda x, y, window: StreamingLDA().fit(x[:4], y[:4]))
    drive(loop, *windows(200, seed + 1))
    assert len(loop.events) >= 10
    assert deployed == []


def test_a_drop_promotes_a_candidate_that_never_saw_its_test():
    latest = {}

    def train(x, y, window):
        latest[window] = x[-1]
        return StreamingLDA().fit(x, y)

    loop, deployed = offline(train)
    drive(loop, *windows(8, 1))
    x, y = windows(60, 2, turn=1)
    assert drive(loop, x, y)[-80:].mean() > 0.9
    assert deployed == list(range(1, len(loop.versions)))
    window = loop.versions[-1][0]
    np.testing.assert_array_equal(latest[window], x[window - 32 - 16 - 4 - 1])


def test_a_failed_promotion_leaves_the_model_in_service(tmp_path, monkeypatch):
    model, path = StreamingLDA().fit(*windows(3, 0)), tmp_path / "model.npz"
    promote(path, model, 0, {})

    def cut_off(source, target):
        target.write_bytes(b"half")
        raise OSError("full")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", cut_off)
        with pytest.raises(OSError, match="full"):
            promote(path, model, 1, {})
    assert load_estimator(path)[1]["version"] == 0
    promote(path, model, 1, {})
    assert load_estimator(path)[1]["version"] == 1
    assert load_estimator(tmp_path / "model-v000.npz")[1]["version"] == 0


@pytest.mark.parametrize("response", ["auto", "rehearsal", "reinitialization"])
def test_drift_gets_a_response_and_calm_gets_none(response):
    initial, asked = windows(30, 0), []

    def upsample(x, y, per_track, name):
        asked.append(name)
        return x, y

    loop = OnlineLoop(
        StreamingLDA().fit(*initial), initial, OnlinePolicy(response=response), upsample
    )
    drive(loop, *windows(50, 1))
    assert loop.events == asked == []
    correct = drive(loop, *windows(40, 2, turn=1))
    expected = "reinitialization" if response == "auto" else response
    assert [event.kind for event in loop.events[:2]] == ["drift", expected]
    assert any(expected in name for name in asked)
    assert response == "rehearsal" or correct[40:].mean() > 0.9


def test_the_buffer_keeps_the_latest_of_each_track():
    buffer = ReplayBuffer(2)
    buffer.add(np.arange(6.0)[:, None], np.array(list("baaaaa")))
    assert buffer.latest(5)[0].ravel().tolist() == [4, 5, 0]
    assert buffer.latest(1)[1].tolist() == ["a", "b"]
