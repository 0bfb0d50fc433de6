"""The three UWB readers, the study, predict and finetune."""

import pandas as pd
from sides import aoa, case, python

from tests.io import uwb_files

USUAL = 2_880  # CIRs of the simulator's default campaign
QUICK = ("--data.folds=3", "--epochs=1", "--label_counts=[10]")


def reading(path, imports, script):
    start = f"from pathlib import Path; path = Path({str(path)!r})"
    ours = f"{start}; from aoa_lightning.io.uwb import read_cirs"
    return {
        "Python": python(ours, "read_cirs(path)"),
        "script": python(f"{start}; {imports}", script),
    }


def ewine(folder, size):
    path = folder / f"uwb_dataset_part{size}.csv"
    rows = "".join(uwb_files.classification_row(n % 2, n) + "\n" for n in range(100))
    path.write_text(f"{uwb_files.EWINE_HEADER}\n{rows * (size // 100)}")
    return path


def campaign(size):
    return f"--data.links={18 * size // USUAL}", "--data.seed=7"


@case("Read an eWINE file", "CIRs", 500, 60_000)
def read_ewine(folder, size):
    script = """
        table = pd.read_csv(path)
        taps = table.filter(regex=r"CIR\\d").to_numpy("f4") / table[["RXPACC"]].to_numpy("f4")
        np.take_along_axis(taps, table[["FP_IDX"]].to_numpy(int) + np.arange(-9, 143), 1)
        """
    return reading(ewine(folder, size), "import numpy as np, pandas as pd", script)


@case("Read a DecaRanging log", "CIRs", 300, 30_000)
def read_decaranging(folder, size):
    some = b"".join(uwb_files.reception(range_m=3.0, seed=seed) for seed in range(100))
    (path := folder / "1.log").write_bytes(some * (size // 100))
    script = """
        for part in path.read_text().split("RX OK")[1:]:
            first = int(float(re.search(r"HLP\\((.*?)\\)", part)[1]))
            taps = np.loadtxt(part.splitlines()[2:1018], "f4", delimiter=",")
            cirs.append(np.hypot(*taps[first - 9 : first + 143].T))
        """
    return reading(path, "import re, numpy as np; cirs = []", script)


@case("Read Deep UWB's table", "CIRs", 5_000, 500_000)
def read_deep(folder, size):
    table = pd.concat([uwb_files.deep_table(repeats=25)] * (size // 100), ignore_index=True)
    table.assign(CIR=[cir.copy() for cir in table["CIR"]]).to_pickle(path := folder / "dataset.pkl")
    script = "np.stack(pd.read_pickle(path)['CIR']).astype('f4')"
    return reading(path, "import numpy as np, pandas as pd", script)


@case("UWB study: three folds, one epoch", "CIRs", USUAL, 10 * USUAL)
def study(folder, size):
    return {"command": aoa("run", "uwb", *campaign(size), *QUICK, f"--out={folder}/uwb{size}")}


@case("Classify and correct an eWINE file", "CIRs", 500, 60_000)
def predict(folder, size):
    words = (folder / f"uwb{USUAL}", ewine(folder, size), f"--out={folder}/p.csv")
    return {"command": aoa("predict", *words)}


@case("Transfer to another campaign, one epoch", "CIRs", USUAL, 10 * USUAL)
def finetune(folder, size):
    words = (*campaign(size), "--data.seed=8", "--epochs=1", f"--out={folder}/more{size}")
    return {"command": aoa("finetune", folder / f"uwb{USUAL}", *words)}
