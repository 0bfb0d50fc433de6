"""Peak memory of the whole process while an MRC fits 50,000 × 256 with five classes."""

import resource
import time

from sklearn.datasets import make_classification
from sklearn.preprocessing import scale

from aoa_lightning.learners.mrc import MRC

LIMIT_GB = 2.0


def main():
    x, y = make_classification(50_000, 256, n_informative=32, n_classes=5, random_state=0)
    x = scale(x, copy=False)
    for phi in ("fourier", "linear"):
        start = time.perf_counter()
        model = MRC(phi=phi).fit(x, y)
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(
            f"{phi}: {time.perf_counter() - start:.0f} s, {model.n_iter_} iterations, objective "
            f"{model.objective_:.4f}, peak {peak_gb:.2f} GB ({peak_gb / LIMIT_GB:.0%} of 2 GB)"
        )


if __name__ == "__main__":
    main()
