import os
import re
import signal
import time
from functools import partial

import pytest
import torch

from aoa_lightning.errors import InputError
from aoa_lightning.runs import signals
from aoa_lightning.runs.parallel import side_by_side
from aoa_lightning.runs.run import Run


@pytest.fixture(autouse=True)
def two_workers(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)


def drawing(run, count=3):
    def draw(number):
        run.log({"drawn": number}, number)
        return os.getpid(), torch.rand(1).item()

    return [partial(run.stage, f"draw {n}", partial(draw, n)) for n in range(count)]


def test_workers_give_the_results_curves_and_messages_of_a_loop(tmp_path, capsys):
    points = []
    run = Run(tmp_path / "workers", watchers=[lambda values, step: points.append(step)])
    pids, values = zip(*side_by_side(run, "draws", drawing(run)), strict=True)
    assert os.getpid() not in pids
    assert sorted(points) == [0, 1, 2]
    assert sorted(re.findall(r"· draw (\d)", capsys.readouterr().err)) == ["0", "1", "2"]
    alone = Run(tmp_path / "loop")
    assert list(values) == [task()[1] for task in drawing(alone)]
    assert run.history == alone.history


def test_an_error_is_raised_in_the_parent_and_ends_the_other_workers(tmp_path):
    def refuse():
        raise InputError("too few")

    run = Run(tmp_path)
    with pytest.raises(InputError, match="too few"):
        side_by_side(run, "tasks", [partial(run.stage, "bad", refuse), partial(time.sleep, 600)])


def test_the_parent_does_the_work_of_a_killed_worker(tmp_path):
    parent, run = os.getpid(), Run(tmp_path)

    def fragile():
        return "done" if os.getpid() == parent else os.kill(os.getpid(), signal.SIGKILL)

    tasks = [partial(run.stage, name, fragile) for name in "ab"]
    assert side_by_side(run, "tasks", tasks) == ["done", "done"]


def test_a_stop_signal_to_the_parent_makes_the_workers_save(tmp_path):
    parent, run = os.getpid(), Run(tmp_path)

    def step(state, index):
        state.append(os.getpid())
        os.kill(parent, signal.SIGUSR1)
        time.sleep(0.01)

    with signals.deferred(), pytest.raises(signals.Stopped):
        side_by_side(run, "loops", [partial(run.loop, name, list, step, 10**5) for name in "ab"])
    saved = Run(tmp_path).loop("a", list, step, 0)
    assert 0 < len(saved) < 10**5
    assert parent not in saved


def test_what_workers_print_reaches_a_file_once(tmp_path, monkeypatch):
    run = Run(tmp_path)
    with (tmp_path / "log").open("w") as log:
        monkeypatch.setattr("sys.stdout", log)
        print("start")
        side_by_side(run, "tasks", [partial(run.stage, n, partial(print, n)) for n in "ab"])
    assert sorted((tmp_path / "log").read_text().split()) == ["a", "b", "start"]
