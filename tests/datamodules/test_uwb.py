import numpy as np
import pytest

from aoa_lightning.datamodules import DecaRangingCIR, DeepUWB, EwineCIR, SimulatedCIR
from aoa_lightning.errors import InputError
from tests.io import uwb_files as files


def test_folds_keep_links_apart_and_spread_the_classes():
    data = SimulatedCIR(("small",), ("LOS", "wall"), links=6, repeats=2)
    assert len(set(zip(data.record.link, data.fold, strict=True))) == 12
    assert len(set(zip(data.record.label, data.fold, strict=True))) == 12
    loaders = data.train_dataloader(), data.val_dataloader(), data.test_dataloader()
    assert [loader.rows for loader in loaders] == [16, 4, 4]


def test_unlabelled_links_only_train_and_bad_cirs_are_counted(tmp_path, capsys):
    folder = files.write_campaign(tmp_path, ["LOS", "NLOS", "LOS", ""], repeats=1)
    with (folder / "1.log").open("ab") as log:
        log.write(files.reception(preambles=0))
    data = DecaRangingCIR(tmp_path, folds=3)
    assert np.sum(data.train_dataloader().columns["y"].numpy() == -1) == 2
    assert data.fold[data.record.link == "4"].tolist() == [-1, -1]
    assert "1 of 9 CIRs are left out" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"3 labelled links.*--data\.folds"):
        DecaRangingCIR(tmp_path).test_dataloader()


def test_rooms_are_chosen_in_any_letter_case(tmp_path):
    files.deep_table().to_pickle(tmp_path / "dataset.pkl")
    assert set(DeepUWB(tmp_path, rooms=["BIG"]).record.room) == {"big"}
    with pytest.raises(InputError, match="use one of big, outdoor"):
        DeepUWB(tmp_path, rooms=["attic"]).model_args()


@pytest.mark.parametrize("kind", [DecaRangingCIR, DeepUWB, EwineCIR])
def test_missing_files_raise(kind, tmp_path):
    data = kind(tmp_path / "absent")
    for use in (data.fingerprint, data.train_dataloader):
        with pytest.raises(InputError, match=r"absent.*--data\.root"):
            use()
