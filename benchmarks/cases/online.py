"""The studies augment, stream, fewshot and lifecycle, their models, and ``aoa fit``.

The campus has short windows of two subcarriers, so that simulating it hides nothing. The first
study at each size leaves its features in the cache.
"""

import pickle

import numpy as np
from scipy.io import savemat
from sides import aoa, case, python
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

USUAL, LARGE = 1_140, 11_400  # windows on the campus
WINDOW = 20
ONE_TRIAL = ("--trials=1", "--paper_trials=0")


def campus(windows):
    return {"subcarriers": 2, "window": WINDOW, "snapshots": 1200 * windows // USUAL}


def on_campus(windows):
    return [f"--data.{key}={value}" for key, value in campus(windows).items()]


def study(name, folder, size, *options):
    return {"command": aoa("run", name, *on_campus(size), *options, f"--out={folder}/{name}{size}")}


@case("Generators: one split, 250 steps", "windows", USUAL, LARGE)
def augment(folder, size):
    return study("augment", folder, size, *ONE_TRIAL, "--cvae_epochs=2", "--wgan_epochs=3")


@case("Stream learners: one stream", "windows", USUAL, LARGE)
def stream(folder, size):
    return study("stream", folder, size, *ONE_TRIAL, "--batches=3")


@case("Few-shot: one split, one epoch", "windows", USUAL, LARGE)
def fewshot(folder, size):
    return study("fewshot", folder, size, *ONE_TRIAL, "--epochs=1")


@case("Deployment loops: one change", "windows", USUAL, LARGE)
def lifecycle(folder, size):
    return study("lifecycle", folder, size, "--changes=[phase_drift]", "--passes=1", "--trials=1")


@case("Predict tracks from a recording", "windows", 1_000, 10_000)
def predict(folder, size):
    rng, path = np.random.default_rng(0), folder / "drive.mat"
    samples = rng.standard_normal((64, 2, size * WINDOW // 2, 2), np.float32)
    savemat(path, {"Hd_all": samples.view(np.complex64)[..., 0]})
    lda = LinearDiscriminantAnalysis().fit(rng.normal(size=(1000, 256)), np.arange(1000) % 10)
    (folder / "lda.pickle").write_bytes(pickle.dumps(lda))
    script = f"""
        csi = loadmat({str(path)!r})["Hd_all"].reshape(4, 16, 2, -1)
        x = sliding_window_view(csi, {WINDOW}, axis=3)[:, :, :, ::{WINDOW // 2}]
        x = x.transpose(3, 1, 0, 2, 4).reshape(x.shape[3], 16, -1)
        values, vectors = np.linalg.eigh(x @ x.conj().swapaxes(1, 2))
        log = (vectors * np.log(values)[:, None]) @ vectors.conj().swapaxes(1, 2)
        model = pickle.load(open("{folder}/lda.pickle", "rb"))
        p = model.predict_proba((log.real + log.imag).reshape(len(x), -1))
        pd.DataFrame({{"track": p.argmax(1), "probability": p.max(1)}}).to_csv("{folder}/p.csv")
        """
    imports = """
        import pickle, numpy as np, pandas as pd
        from numpy.lib.stride_tricks import sliding_window_view
        from scipy.io import loadmat
        """
    sides = {
        f"command, {name}": aoa("predict", folder / f"{name}{USUAL}", path, f"--out={folder}/p.csv")
        for name in ("stream", "augment", "fewshot")
    }
    return sides | {"script": python(imports, script)}


@case("Fine-tune a track model", "windows", USUAL, LARGE)
def finetune(folder, size):
    def side(name, *options):
        words = (*on_campus(size), *options, f"--out={folder}/more-{name}{size}")
        return aoa("finetune", folder / f"{name}{USUAL}", *words)

    track = ("--track=new", f"--files=[{folder}/track.mat]")
    samples = np.random.default_rng(0).standard_normal((64, 2, size * WINDOW // 2, 2), np.float32)
    savemat(folder / "track.mat", {"Hd_all": samples.view(np.complex64)[..., 0]})
    return {
        "command, stream": side("stream"),
        "command, augment": side("augment", "--epochs=1"),
        "command, fewshot": side("fewshot", *track),
    }


@case("Train an MLP for ten epochs", "windows", USUAL, LARGE)
def fit(folder, size):
    from aoa_lightning.datamodules import SimulatedCampus

    data = SimulatedCampus(**campus(size))
    parts = data.train_dataloader().columns, data.val_dataloader().columns
    np.savez(folder / "rows.npz", *(part[key] for part in parts for key in "xy"))
    script = f"""
        x, y, val_x, val_y = map(torch.from_numpy, np.load("{folder}/rows.npz").values())
        x, val_x = ((rows - x.mean(0)) / x.std(0) for rows in (x, val_x))
        net = nn.Sequential(
            nn.Linear(x.shape[1], 256), nn.ReLU(), nn.Dropout(0.2),
            nn.Linear(256, 128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, 10),
        )
        optimizer = torch.optim.AdamW(net.parameters())
        for epoch in range(10):
            net.train()
            for rows, labels in DataLoader(TensorDataset(x, y), 64, shuffle=True):
                optimizer.zero_grad()
                nn.functional.cross_entropy(net(rows), labels).backward()
                optimizer.step()
            with torch.no_grad():
                print((net.eval()(val_x).argmax(1) == val_y).float().mean())
        torch.save(net.state_dict(), "{folder}/net.pt")
        """
    imports = """
        import numpy as np, torch
        from torch import nn
        from torch.utils.data import DataLoader, TensorDataset
        """
    words = ("--model=MLPClassifier", "--data=SimulatedCampus", *on_campus(size))
    return {
        "command": aoa("fit", *words, "--trainer.max_epochs=10", f"--out={folder}/fit{size}"),
        "script": python(imports, script),
    }


@case("Predict, then learn, each of a stream", "windows", 1_000, 10_000)
def one_at_a_time(folder, size):
    rows = f"""
        import numpy as np
        rng = np.random.default_rng(0)
        y = rng.integers(10, size={size})
        x = rng.normal(size=(10, 64))[y] / 2 + rng.normal(size=({size}, 64))
        """
    loop = """
        for row, label in zip({}, y.tolist()):
            learner.predict_proba_one(row)
            learner.learn_one(row, label)
        """
    ours = "from aoa_lightning.learners.streaming_lda import StreamingLDA as Learner"
    river = "from river.forest import AMFClassifier as Learner"
    return {
        "Python": python(f"{rows}{ours}; learner = Learner()", loop.format("x")),
        "script": python(
            f"{rows}{river}; learner = Learner()",
            loop.format("(dict(enumerate(row)) for row in x.tolist())"),
        ),
    }
