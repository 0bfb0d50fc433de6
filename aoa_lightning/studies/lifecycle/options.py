"""Options of ``aoa run lifecycle``."""

from dataclasses import dataclass, field
from typing import Literal

from aoa_lightning.errors import InputError
from aoa_lightning.learners.classifiers import SPACES
from aoa_lightning.learners.lifecycle.offline import OfflinePolicy
from aoa_lightning.learners.lifecycle.online import OnlinePolicy
from aoa_lightning.simulate.campus import CHANGES, Change
from aoa_lightning.studies._online.data import at_least

STREAMING_LDA = "streaming_lda"


@dataclass
class Options:
    """The deployment loops on a site that changes.

    Args:
        changes: Lasting changes to the site, in order, after a calm phase.
        passes: Over the simulated campus in each phase.
        deploy: The loop that the headline and `aoa predict` use.
        classifier: The frozen model and the offline candidates: a classifier of
            `aoa run localize`, such as svm or random_forest, or streaming_lda.
        trials: Optuna trials for each of them.
        offline: When to retrain and promote.
        online: How to respond to drift.
        cvae_epochs: Of 50 steps, for each upsampling of the replay buffer.
    """

    changes: list[Change] = field(default_factory=lambda: list(CHANGES))
    passes: int = 2
    deploy: Literal["online", "offline"] = "online"
    classifier: str = "svm"
    trials: int = 3
    offline: OfflinePolicy = field(default_factory=OfflinePolicy)
    online: OnlinePolicy = field(default_factory=OnlinePolicy)
    cvae_epochs: int = 3

    def __post_init__(self) -> None:
        at_least(self, passes=1, trials=1, cvae_epochs=1)
        if self.classifier not in (names := [STREAMING_LDA, *SPACES]):
            raise InputError(f"no --classifier {self.classifier!r}; choose from {', '.join(names)}")
        if len(set(self.changes)) < len(self.changes):
            raise InputError(f"--changes names a change twice: {self.changes}; a change lasts")
