"""The jammer's reader, study, predict and finetune."""

import h5py
import numpy as np
import pandas as pd
from sides import aoa, case, python

from aoa_lightning.simulate.jammer import Campaign, simulate

SHORT = ("--first_epochs=1", "--epochs=1", "--methods=[default]", "--cross_domain=false")
USUAL_SNAPSHOTS = 112_000  # at the simulator's default spacing


def recordings(folder, size, samples):
    """A folder with four HDF5 files and their tables, from a hall that nothing was tuned on."""
    root = folder / f"recordings-{size}-{samples}"
    if root.exists():
        return root
    root.mkdir()
    iq, labels = simulate(Campaign(walls=(2,), samples=samples, spacing_m=0.35, seed=7))
    table = pd.DataFrame(labels.position_m, columns=[*"xyz"]).assign(
        domain="hall",
        group=labels.group,
        azimuth=labels.azimuth_deg,
        elevation=labels.elevation_deg,
    )
    for day, rows in enumerate(np.array_split(np.arange(size) % len(iq), 4)):
        table.iloc[rows].to_csv(root / f"day{day}.csv", index=False)
        with h5py.File(root / f"day{day}.h5", "w") as file:
            file["iq"] = iq[rows]
    return root


def small_run(folder):
    out = folder / "source"
    if not out.exists():
        aoa("run", "jammer", *SHORT, "--data.spacing_m=0.25", f"--out={out}").measure()
    return out


@case("Read jammer recordings (HDF5, 1024 samples)", "snapshots", 2_000, 20_000)
def read(folder, size):
    root = f"root = Path({str(recordings(folder, size, 1024))!r})"
    return {
        "Python": python(
            f"""
            from pathlib import Path
            import h5py
            from aoa_lightning.io.snapshot_files import SnapshotFile, find_pairs, read_snapshots
            from aoa_lightning.io.snapshots import joined, read_labels
            {root}
            """,
            """
            pairs = find_pairs(root)
            read_snapshots([SnapshotFile(path, 4) for path, _ in pairs], 1024)
            joined([read_labels(table, {}) for _, table in pairs])
            """,
        ),
        "script": python(
            f"from pathlib import Path; import h5py, numpy as np, pandas as pd; {root}",
            """
            np.concatenate([h5py.File(path)["iq"][()] for path in sorted(root.glob("*.h5"))])
            pd.concat(map(pd.read_csv, sorted(root.glob("*.csv"))))
            """,
        ),
    }


@case("Jammer study (default method, one epoch a domain)", "snapshots", 112_000, 1_120_000)
def study(folder, size):
    spacing_m = Campaign.spacing_m * USUAL_SNAPSHOTS / size
    words = (*SHORT, f"--data.spacing_m={spacing_m}", "--data.seed=7")
    return {"command": aoa("run", "jammer", *words, f"--out={folder}/study-{size}")}


@case("Predict jammer bearings (32 samples)", "snapshots", 2_000, 200_000)
def predict(folder, size):
    run, files = small_run(folder), sorted(recordings(folder, size, 32).glob("*.h5"))
    return {
        "command": aoa("predict", run, *files, f"--out={folder}/ours.csv"),
        "script": python(
            f"""
            import h5py, numpy as np, pandas as pd, torch
            from aoa_lightning.features.iq import iq_statistics
            from aoa_lightning.modules.checkpoint import load_module
            model, gate = (load_module(f"{run}/models/{{name}}.ckpt") for name in ("model", "gate"))
            torch.set_grad_enabled(False)
            """,
            f"""
            rows = []
            for path in {[*map(str, files)]!r}:
                for iq in torch.from_numpy(h5py.File(path)["iq"][()]).split(256):
                    y = model(torch.view_as_real(iq).mT.flatten(1, 2))
                    los = gate(iq_statistics(iq / gate.hparams["amplitude"], torch))
                    angles = torch.atan2(y[:, 3::2], y[:, 4::2]).rad2deg()
                    rows.append(torch.column_stack([y[:, :3], angles, los]))
            pd.DataFrame(torch.cat(rows).numpy()).to_csv("{folder}/script.csv")
            """,
        ),
    }


@case("Fine-tune a direction finder (one epoch)", "snapshots", 20_000, 200_000)
def finetune(folder, size):
    data = ("--data=JammerIQ", f"--data.root={recordings(folder, size, 32)}")
    out = f"--out={folder}/tuned-{size}"
    return {"command": aoa("finetune", small_run(folder), *data, "--epochs=1", out)}
