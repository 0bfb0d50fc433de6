"""Fingerprint tables, the radio map and the RSS study."""

import numpy as np
import pandas as pd
from sides import aoa, case, python

QUICK = ("--seeds=1", "--epochs=2", "--update_epochs=2", "--shares=[0.2]", "--other_split=false")


def site(scans, access_points=520, seed=0):
    """Wi-Fi in a building of four floors: ten scans a place, each hearing about 20 sources."""
    side_m = 9 * access_points**0.5
    sources = np.random.default_rng(0).uniform(0, (side_m, side_m, 16), (access_points, 3))
    rng = np.random.default_rng([scans, seed])
    position_m, floor = rng.uniform(0, side_m, (scans // 10, 2)), rng.integers(4, size=scans // 10)
    levels = np.full((len(floor), 10, access_points), 100, np.int8)
    for own, place in zip(levels, np.column_stack([position_m, 4 * floor + 1]), strict=True):
        paths_m = sources - place
        mean_dbm = -40 - 33 * np.log10(np.linalg.norm(paths_m, axis=1)) - np.abs(paths_m[:, 2])
        near = np.flatnonzero(mean_dbm > -100)
        dbm = rng.normal(mean_dbm[near], 4, (10, len(near))).clip(max=-1)
        own[:, near] = np.where(dbm > -92, dbm.round(), 100)
    names = [f"wap{number}" for number in range(access_points)]
    x, y = position_m.round(2).repeat(10, axis=0).T
    table = pd.DataFrame(levels.reshape(-1, access_points), columns=names)
    return table.assign(x=x, y=y, floor=floor.repeat(10))


def table(folder, scans, seed=0):
    path = folder / f"scans-{scans}-{seed}.csv"
    if not path.exists():
        site(scans, seed=seed).to_csv(path, index=False)
    return path


def read_sides(path, pandas):
    imports = (
        "from pathlib import Path\n"
        "from aoa_lightning.io.fingerprints import Conventions, read_survey"
    )
    script = f"""
        levels = pd.{pandas}({str(path)!r}).filter(like="wap").to_numpy("f4")
        np.where(levels == 100, np.nan, levels)
        """
    return {
        "Python": python(imports, f"read_survey(Path({str(path)!r}), Conventions())"),
        "script": python("import numpy as np, pandas as pd", script),
    }


@case("Read a CSV of 520 access points", "scans", 2_000, 200_000)
def read_csv(folder, size):
    return read_sides(table(folder, size), "read_csv")


@case("Read a workbook of 50 access points", "scans", 1_000, 10_000)
def read_workbook(folder, size):
    site(size, 50).to_excel(path := folder / "scans.xlsx", index=False)
    return read_sides(path, "read_excel")


@case("Read UJI's layout", "scans", 2_000, 100_000)
def read_uji(folder, size):
    root, scans = folder / f"uji{size}", site(size // 10)
    for month in range(1, 11):
        (own := root / f"db/{month:02d}").mkdir(parents=True)
        scans.iloc[:, :-3].to_csv(own / "trn01rss.csv", header=False, index=False)
        scans.iloc[:, -3:].to_csv(own / "trn01crd.csv", header=False, index=False)
    start = f"from pathlib import Path; root = Path({str(root)!r})"
    script = "[pd.read_csv(path, header=None).to_numpy('f4') for path in root.rglob('*.csv')]"
    return {
        "Python": python(
            f"{start}; from aoa_lightning.io.uji import read_uji", "read_uji(root, None, ['trn01'])"
        ),
        "script": python(f"{start}; import pandas as pd", script),
    }


@case("RSS study: one survey, two epochs", "scans", 5_000, 50_000)
def study(folder, size):
    data = ("--data=FingerprintTable", f"--data.root={table(folder, size)}")
    return {"command": aoa("run", "rss", *data, *QUICK, f"--out={folder}/rss{size}")}


@case("Locate scans, after a survey of 5,000", "scans", 200, 200_000)
def predict(folder, size):
    known, path = site(5_000), table(folder, size)
    levels = known.filter(like="wap").to_numpy("f4")
    np.savez(folder / "known.npz", np.where(levels == 100, -105, levels), known[["x", "y"]])
    script = f"""
        knn = KNeighborsRegressor(9).fit(*np.load("{folder}/known.npz").values())
        levels = pd.read_csv({str(path)!r}).filter(like="wap").to_numpy("f4")
        found = knn.predict(np.where(levels == 100, -105, levels))
        pd.DataFrame(found).to_csv("{folder}/script.csv")
        """
    imports = "import numpy as np, pandas as pd; from sklearn.neighbors import KNeighborsRegressor"
    return {
        "command": aoa("predict", folder / "rss5000", path, f"--out={folder}/ours.csv"),
        "script": python(imports, script),
    }


@case("Learn another survey, one epoch", "scans", 5_000, 50_000)
def finetune(folder, size):
    words = (f"--data.root={table(folder, size, seed=1)}", f"--out={folder}/more{size}")
    return {"command": aoa("finetune", folder / "rss5000", *words, "--epochs=1")}
