"""Every reader, on damaged copies of a good file. AOA_FUZZ_FACTOR=20 searches for longer."""

import tarfile

import numpy as np
import pytest
import scipy.io
import sigmf

from aoa_lightning.features.layout import NOKIA, read_layout
from aoa_lightning.io import uji
from aoa_lightning.io.array_sets import manifest_entries
from aoa_lightning.io.fingerprints import Conventions, read_scans, read_survey
from aoa_lightning.io.storage import Storage
from aoa_lightning.io.uwb import decaranging, deep, ewine
from aoa_lightning.learners.store import load_estimator, save_estimator
from aoa_lightning.learners.streaming_lda import StreamingLDA
from tests.fuzzing import fuzz
from tests.io import rss_files, uwb_files
from tests.io.test_storage import CSI, WRITERS, everything
from tests.recordings import LINE, noise, save_sigmf

pytestmark = pytest.mark.filterwarnings("ignore:Reading `.npy`")


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", WRITERS)
def test_arrays(tmp_path, name):
    path = WRITERS[name](tmp_path / name, noise(4, 3, 20))
    fuzz(path, lambda: everything(CSI, path))


@pytest.mark.parametrize("options", [{"do_compression": True}, {"format": "4"}])
def test_older_matlab_files(tmp_path, options):
    scipy.io.savemat(path := tmp_path / "a.mat", {"note": "x", "h": noise(4, 20)}, **options)
    fuzz(path, lambda: everything(Storage(key="h", axes=["antenna", "time"]), path))


@pytest.mark.parametrize("archive", [False, True])
def test_sigmf(tmp_path, archive):
    path = save_sigmf(tmp_path / "a", noise(3, 50))
    if archive:
        sigmf.fromfile(path).archive(path := tmp_path / "b.sigmf")
    fuzz(path, lambda: everything(Storage(), path), count=60)


def test_a_layout(tmp_path):
    path = written(tmp_path / "a.yaml", f"{LINE}rows: 1\nhop: 50\naxes: [antenna, time]\n")
    fuzz(path, lambda: read_layout(path, NOKIA), count=60)


def test_a_manifest(tmp_path):
    for name in ("a.npy", "b_1.npy"):
        (tmp_path / name).touch()
    path = written(tmp_path / "m.csv", 'file,track,region\na.npy,1,LoS\n"b_*.npy",=1+1,NLoS\n')
    fuzz(path, lambda: manifest_entries(path))


@pytest.mark.parametrize("kind", ["commas", "semicolons", "xlsx"])
def test_fingerprint_tables(tmp_path, kind):
    table = rss_files.frame(rss_files.survey(places=4), month="2024-01")
    if kind == "xlsx":
        table.to_excel(path := tmp_path / "t.xlsx", index=False)
    else:
        options = {"sep": ";", "decimal": ",", "quoting": 1} if kind == "semicolons" else {}
        table.to_csv(path := tmp_path / "t.csv", index=False, **options)
    fuzz(path, lambda: read_survey(path, Conventions()))
    fuzz(path, lambda: read_scans(path, Conventions(), [*"abcd"], "dbm"), count=50, seed=1)


@pytest.mark.parametrize("name", ["db/01/trn01rss.csv", "db/01/trn01crd.csv", "db.tar.gz"])
def test_uji(tmp_path, name):
    root = rss_files.write_uji(tmp_path, months=[1], sets=["trn01"])
    if name.endswith(".gz"):
        with tarfile.open(root := tmp_path / name, "w:gz") as archive:
            archive.add(tmp_path / "db", "db")
    fuzz(tmp_path / name, lambda: uji.read_uji(root, None, ["trn01"]), count=80)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("layout", ["localization", "classification"])
def test_ewine(tmp_path, layout, compiled):
    rows = [getattr(uwb_files, f"{layout}_row")(seed=seed) for seed in range(2)]
    header = [uwb_files.EWINE_HEADER] * (layout == "classification")
    path = written(tmp_path / "tag_room0.csv", "\n".join([*header, *rows, ""]))
    fuzz(path, lambda: ewine.read_file(path, compiled), count=80)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_decaranging_log(tmp_path, compiled):
    path = written(tmp_path / "1.log", uwb_files.reception(range_m=2) + uwb_files.reception())
    fuzz(path, lambda: decaranging.read_log(path, compiled))


@pytest.mark.parametrize("name", ["labels.csv", "pairs.csv", "tags.csv", "a.tar", "a.tar.xz"])
def test_a_decaranging_campaign(tmp_path, name):
    root = uwb_files.write_campaign(tmp_path, repeats=1)
    path = root / name
    if ".tar" in name:
        with tarfile.open(path := tmp_path / name, "w:xz" if "xz" in name else "w") as archive:
            archive.add(root, "results")
        root = path
    fuzz(path, lambda: decaranging.read_campaign(root), count=40)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_deep_uwb(tmp_path, protocol):
    uwb_files.deep_table().to_pickle(path := tmp_path / "dataset.pkl", protocol=protocol)
    fuzz(path, lambda: deep.read_file(path))


def test_a_stored_model(tmp_path):
    x = np.random.default_rng(0).normal(size=(20, 3))
    save_estimator(path := tmp_path / "m.npz", StreamingLDA().fit(x, np.arange(20) % 2), {})
    fuzz(path, lambda: load_estimator(path)[0].predict(x))
