"""Scoring generated features against one trial's real ones."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import precision_recall_fscore_support
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from aoa_lightning.evaluate.fidelity import copy_figures, spread_ratios
from aoa_lightning.studies._online.data import Labelled, Trial


def forest(trees: int, seed: int) -> Pipeline:
    """The paper's tuned forest (Table 13), apart from its size."""
    model = RandomForestClassifier(
        trees,
        max_depth=27,
        max_features="log2",
        min_samples_split=3,
        min_samples_leaf=2,
        random_state=seed,
    )
    return make_pipeline(SimpleImputer(keep_empty_features=True), model)


class Judge:
    """A scaler and a forest, fitted on the training windows that the generators saw."""

    def __init__(self, trial: Trial, kind: str, trees: int) -> None:
        self.train, self.val, self.test = (trial.rows(kind, rows) for rows in trial.split[:3])
        self.trees, self.seed = trees, trial.seed
        self.real = forest(trees, trial.seed).fit(*self.train)
        self.scaler = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
        self.scaler.fit(self.train[0])

    def real_figures(self) -> dict[str, float]:
        """What training on real data scores."""
        return {"test_accuracy": self.real.score(*self.test)}

    def figures(self, x: np.ndarray, y: np.ndarray) -> dict[str, float]:
        """Table 6's measures, training on the generated rows, their spread and the copy check."""
        answers = self.real.predict(x)
        precision, recall, f1, _ = precision_recall_fscore_support(
            y, answers, average="macro", zero_division=0
        )
        learned = forest(self.trees, self.seed).fit(x, y)
        generated, train, test = map(self.scaler.transform, (x, self.train[0], self.test[0]))
        spreads = spread_ratios(generated, y, train, self.train[1])
        return {
            "accuracy": np.mean(answers == y),
            "precision": precision,
            "recall": recall,
            "f1": f1,
            "test_accuracy": learned.score(*self.test),
            "val_accuracy": learned.score(*self.val),
            "spread": spreads.mean(),
            "spread_least": spreads.min(),
            "spread_most": spreads.max(),
            **copy_figures(generated, train, test),
        }

    def class_means(self, per_class: int) -> Labelled:
        """The trivial generator."""
        x, y = self.scaler[0].transform(self.train[0]), self.train[1]
        means = np.stack([x[y == label].mean(0) for label in np.unique(y)])
        return means.repeat(per_class, axis=0), np.unique(y).repeat(per_class)
