"""Tiny files in the true on-disk formats."""

import numpy as np
import pandas as pd

EWINE_HEADER = (
    "NLOS,RANGE,FP_IDX,FP_AMP1,FP_AMP2,FP_AMP3,STDEV_NOISE,CIR_PWR,MAX_NOISE,RXPACC,CH,FRAME_LEN,"
    "PREAM_LEN,BITRATE,PRFR," + ",".join(f"CIR{tap}" for tap in range(1016))
)


def accumulator(at=745.0, height=8000.0, seed=0):
    noise = np.random.default_rng(seed).normal(0, 20, (1016, 2)) @ [1, 1j]
    return height * np.exp(-(((np.arange(1016) - at) / 1.5) ** 2)) + noise


def reception(at=745.25, range_m=None, height=8000.0, preambles=200, status="OK", seed=0):
    taps = accumulator(at, height, seed)
    lines = [
        "RX DATA: 41cc89",
        "",
        f"RX {status} WInd(0735), HLP({at:09.4f}), PSC({preambles:04d}), RSL(-078.2719)",
        "Accum Len 1016",
        *(f"{round(tap.real)}, {round(tap.imag)}" for tap in taps),
        "",
    ]
    if range_m is not None:
        lines.append(f"Anchor ToF: 6.001 ns Dist: {range_m:.6f} m DistRaw: 1.688528 m")
    return "\r\n".join([*lines, ""]).encode()


def write_campaign(root, labels=("LOS", "NLOS"), repeats=2):
    """Link n is n + 2 metres long, and measures 0.5 m more. One more link has no log."""
    folder = root / "results"
    folder.mkdir(parents=True)
    numbers = range(1, len(labels) + 2)
    for number, label in enumerate(labels, start=1):
        height = {"LOS": 8000, "NLOS": 3000}.get(label, 800)
        ranges = [None, number + 2.5] * repeats
        parts = [reception(745.25, r, height, seed=99 * number + i) for i, r in enumerate(ranges)]
        (folder / f"{number}.log").write_bytes(b"File:x.log\r\n" + b"".join(parts))
    tables = {
        "labels": {"file_id": numbers, "label": [*labels, "LOS"]},
        "pairs": {"file_number": numbers, "anchor_location": 1, "tag_location": numbers},
        "anchors": {"location": [1], "x": 0.0, "y": 1.0},
        "tags": {"location": numbers, "x": [n + 2.0 for n in numbers], "y": 1.0},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
    return folder


def localization_row(tag_x=3.0, nlos=0, seed=0):
    row = np.zeros(24)
    row[[0, 1, 2, 3, 4, 5, 8, 17]] = tag_x, 4, 0, 0, np.hypot(tag_x, 4) + 0.25, nlos, 745, 200
    taps = np.abs(accumulator(height=3000 if nlos else 8000, seed=seed)).round()
    return ",".join(f"{value:g}" for value in [*row, *taps])


def classification_row(nlos=0, seed=0):
    row = [nlos, 4.5, 745, 1, 1, 1, 30, 9000, 900, 200, 2, 39, 1024, 110, 64]
    taps = np.abs(accumulator(height=3000 if nlos else 8000, seed=seed)).round()
    return ",".join(f"{value:g}" for value in [*row, *taps])


def deep_table(rooms=(1, 4), obstacles=("0000000000", "1000000010"), repeats=1):
    rows = [(room, flags) for room in rooms for flags in obstacles for _ in range(repeats)]
    return pd.DataFrame(
        {
            "CIR": [
                np.abs(accumulator(6, seed=seed)[:157]) + 2000 * ("1" in flags)
                for seed, (_, flags) in enumerate(rows)
            ],
            "Error": [0.1 * flags.count("1") for _, flags in rows],
            "Room": [room for room, _ in rows],
            "Obstacles": [flags for _, flags in rows],
        }
    )
