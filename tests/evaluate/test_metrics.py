import numpy as np
import pytest
from sklearn import metrics

from aoa_lightning.evaluate.metrics import class_scores, confusion


def test_scores_agree_with_scikit_learn():
    rng, classes = np.random.default_rng(0), np.array(["a", "b", "c"])
    truth, probability = rng.choice(classes, 80), rng.multinomial(5, [0.3, 0.3, 0.4], 80) / 5
    predicted = classes[probability.argmax(1)]
    assert class_scores(truth, predicted, probability, classes) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "f1": metrics.f1_score(truth, predicted, average="macro"),
            "auc": metrics.roc_auc_score(truth, probability, multi_class="ovr"),
        }
    )
    expected = metrics.confusion_matrix(truth, predicted)
    np.testing.assert_array_equal(confusion(truth, predicted, classes), expected)
