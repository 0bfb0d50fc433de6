"""Whether the paper's claims about Algorithm 3 hold, judged by 95% intervals over seeds."""

from collections.abc import Mapping

import numpy as np

from aoa_lightning.evaluate.intervals import interval
from aoa_lightning.studies.rss.options import FINETUNE, SCRATCH
from aoa_lightning.studies.rss.scores import Scores

HOLDS = "holds"


def judge(scores: Mapping[str, Scores], proposed: str) -> list[dict[str, str]]:
    """One row for each claim that these methods can test. Gains are paired by seed."""
    old = {name: np.hstack(own.final[:-1]).mean(axis=1) for name, own in scores.items()}
    new = {name: own.final[-1].mean(axis=1) for name, own in scores.items()}
    claims = {
        "Fine-tuning forgets old data": scores[FINETUNE].summary()["forgetting_m"],
        "Algorithm 3 beats fine-tuning on old data": old[FINETUNE] - old[proposed],
        "Algorithm 3 beats fine-tuning on new data": new[FINETUNE] - new[proposed],
    }
    if SCRATCH in scores:
        claims["Algorithm 3 beats training from scratch on new data"] = new[SCRATCH] - new[proposed]
    return [
        {"claim": claim, "margin (m)": f"{interval(gain):.3f}", "verdict": _verdict(gain)}
        for claim, gain in claims.items()
    ]


def _verdict(gain: np.ndarray) -> str:
    mean, half_width = interval(gain)
    if np.isnan(half_width):
        return "needs more seeds"
    if abs(mean) <= half_width:
        return "not shown: within the seeds' spread"
    return HOLDS if mean > 0 else "does not hold: the reverse is true"
