from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris, make_classification
from sklearn.preprocessing import scale

from aoa_lightning.errors import InputError
from aoa_lightning.learners.mrc import CMRC, MRC

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore::DeprecationWarning")]
RIGHT = [
    (kind, loss, classes)
    for kind in (MRC, CMRC)
    for loss in ("0-1", "log")
    for classes in (2, 3)
    if (kind, loss, classes) != (MRC, "0-1", 3)
]


def data(classes):
    x, y = make_classification(200, 6, n_informative=4, n_classes=classes, random_state=0)
    return scale(x), y


@pytest.mark.parametrize(("kind", "loss", "classes"), RIGHT)
def test_our_objective_is_at_least_as_low(kind, loss, classes):
    import MRCpy

    x, y = data(classes)
    options = {"loss": loss, "phi": "fourier", "random_state": 0, "n_components": 100}
    theirs = getattr(MRCpy, kind.__name__)(**options).fit(x, y)
    ours = kind(**options, one_hot=False, fit_intercept=False, tol=1e-5).fit(x, y)
    assert ours.objective_ <= theirs.upper_ + 1e-4


@pytest.mark.parametrize(("kind", "loss", "classes"), RIGHT)
def test_mrcpy_as_the_solver(kind, loss, classes):
    x, y = data(classes)
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    theirs = kind(loss=loss, solver="mrcpy").fit(x, y)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002
    ours = kind(loss=loss, one_hot=False).fit(x, y)
    assert ours.objective_ - 1e-4 <= theirs.objective_ < ours.objective_ + 0.1
    assert theirs.score(x, y) > ours.score(x, y) - 0.1
    np.testing.assert_array_equal(theirs.predict_proba(x).argmax(1), theirs.predict(x))


def test_the_refused_setting_is_still_wrong_in_mrcpy():
    import MRCpy

    x, y = load_iris(return_X_y=True)
    assert MRCpy.MRC(random_state=0).fit(scale(x), y).score(scale(x), y) < 0.4
    with pytest.raises(InputError, match="wrongly"):
        MRC(solver="mrcpy").fit(scale(x), y)


def test_the_study_with_mrcpy(aoa, tmp_path):
    small = (Path(__file__).parents[1] / "small/uwb.args").read_text().split()
    options = "--mrc.solver=mrcpy", "--mrc.kind=CMRC", "--label_counts=[8]"
    assert aoa("run", "uwb", *small, *options, f"--out={tmp_path}") == 0
    assert "IIns-VAE+ bottleneck, Fourier" in (tmp_path / "metrics.csv").read_text()
