"""Run jammer-bench on three simulated halls, and summarise it. Finished runs are reused.

Usage: python benchmarks/jammer_bench.py [FOLDER]
"""

import sys
from pathlib import Path

import pandas as pd

from aoa_lightning.cli import main
from aoa_lightning.evaluate.intervals import interval

SEEDS = (1, 2, 3)  # the methods' settings were chosen on hall 0


def run(folder):
    for seed in SEEDS:
        out = folder / f"seed{seed}"
        words = ["run", "jammer-bench", f"--seed={seed}", f"--data.seed={seed}", f"--out={out}"]
        if status := main(words):
            sys.exit(status)


def summarise(folder):
    rows = pd.concat(pd.read_csv(folder / f"seed{seed}/metrics.csv") for seed in SEEDS)
    rows = rows[rows["split"] == "test"]

    def table(scope, metric):
        chosen = rows[(rows["scope"] == scope) & (rows["metric"] == metric)]
        return chosen.pivot_table("value", "method", "seed", sort=False)

    def spread(frame, spec=".1f"):
        return frame.apply(lambda values: format(interval(values), spec), axis=1)

    azimuth, last = table("mean", "azimuth_deg"), table("4 walls", "azimuth_deg")
    summary = {
        "azimuth (°)": spread(azimuth),
        "× replay": (azimuth.mean(axis=1) / azimuth.loc["replay"].mean()).round(2),
        "last domain (°)": spread(last),
        "forgetting (°)": table("mean", "forgetting_deg").mean(axis=1).round(1),
        "elevation (°)": table("mean", "elevation_deg").mean(axis=1).round(1),
        "position (m)": table("mean", "position_m").mean(axis=1).round(2),
    }
    print(pd.DataFrame(summary).loc[azimuth.index].to_string())
    print(
        "default / replay by seed:",
        (azimuth.loc["default"] / azimuth.loc["replay"]).round(2).tolist(),
    )
    print("replay on the last domain by seed:", last.loc["replay"].round(1).tolist())
    print(table("all", "auc").round(3).to_string())
    crossed = rows[rows["method"].str.startswith("only") & (rows["metric"] == "azimuth_deg")]
    print(crossed.pivot_table("value", "method", "scope").round(1).to_string())


if __name__ == "__main__":
    root = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/jammer-bench")
    run(root)
    summarise(root)
