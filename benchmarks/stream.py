"""StreamingLDA against River's AMF: time per window, and memory over ten times the usual stream.

Each window is predicted, then learned. Both learners get the same rows.
"""

import time

import numpy as np

from aoa_lightning.learners.rivers import RiverLearner, river_classifier
from aoa_lightning.learners.streaming_lda import StreamingLDA
from aoa_lightning.studies.stream.passes import stored_bytes

USUAL = 5500  # windows in the paper's stream
CLASSES = 10


def stream(count, features):
    """Classes that overlap somewhat, in random order."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(CLASSES, features)) * 4 / np.sqrt(features)
    y = rng.integers(CLASSES, size=count)
    return (means[y] + rng.normal(size=(count, features))).astype(np.float32), y.tolist()


def milliseconds(learner, x, y):
    start = time.perf_counter()
    for row, label in zip(x, y, strict=True):
        learner.predict_proba_one(row)
        learner.learn_one(row, label)
    return 1e3 * (time.perf_counter() - start) / len(y)


def main():
    milliseconds(StreamingLDA(), *stream(50, 8))  # compiles
    print("features  windows   AMF ms  StreamingLDA ms  ratio")
    for features, count in ((40, USUAL), (64, USUAL), (200, 500), (200, USUAL), (256, USUAL)):
        x, y = stream(count, features)
        amf = milliseconds(RiverLearner(river_classifier("amf")), x, y)
        ours = milliseconds(StreamingLDA(), x, y)
        print(f"{features:8} {count:8} {amf:8.3f} {ours:16.3f} {amf / ours:5.1f}x")

    print("\nsize at 200 features, MB")
    x, y = stream(10 * USUAL, 200)
    plans = {
        "StreamingLDA": (StreamingLDA(), (USUAL // 10, USUAL, 10 * USUAL)),
        "AMF": (RiverLearner(river_classifier("amf")), (USUAL // 100, USUAL // 10)),
    }
    for name, (learner, ends) in plans.items():
        for start, end in zip((0, *ends), ends, strict=False):
            milliseconds(learner, x[start:end], y[start:end])
            print(f"{name:>14} after {end:6} windows: {stored_bytes(learner) / 1e6:7.2f}")


if __name__ == "__main__":
    main()
