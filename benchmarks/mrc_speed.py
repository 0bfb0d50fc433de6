"""Our MRC and CMRC against MRCpy, on the same features and the same objective.

Needs the extra [mrcpy]:  .venv-peers/bin/python benchmarks/mrc_speed.py [CLASSES...]
"""

import sys
import time
import warnings

import numpy as np
from sklearn.datasets import load_iris, make_classification
from sklearn.preprocessing import scale

from aoa_lightning.learners.mrc import CMRC, MRC


def timed(model, x, y):
    start = time.perf_counter()
    model.fit(x, y)
    return time.perf_counter() - start


def main(class_counts):
    warnings.simplefilter("ignore")
    import MRCpy

    x, y = load_iris(return_X_y=True)
    print(f"iris: objective {MRC().fit(scale(x), y).objective_:.4f}")
    print("classes kind loss  MRCpy s  ours s  ratio  MRCpy objective  ours")
    for classes in class_counts:
        x, y = make_classification(2000, 16, n_informative=8, n_classes=classes, random_state=0)
        x = scale(x)
        for kind in (MRC, CMRC):
            for loss in ("0-1", "log"):
                options = {"loss": loss, "phi": "fourier", "random_state": 0}
                theirs = getattr(MRCpy, kind.__name__)(**options)
                ours = kind(**options, one_hot=False, fit_intercept=False)  # MRCpy's feature map
                their_s, our_s = timed(theirs, x, y), timed(ours, x, y)
                # MRCpy's own figure for the multiclass 0-1 MRC is not the objective at its μ.
                mu = theirs.mu_.reshape(-1, 600)
                value = ours._problem(x, y).objective(np.vstack([mu, -mu]) if classes == 2 else mu)
                print(
                    f"{classes:7} {kind.__name__:4} {loss:4} {their_s:8.2f} {our_s:7.3f} "
                    f"{their_s / our_s:5.0f}× {value:16.4f}  {ours.objective_:.4f}"
                )


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [2, 5])
