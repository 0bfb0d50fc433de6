"""Draw each estimator's RMSE against SNR beside the Cramér-Rao bound, on simulated data.

python benchmarks/doa_rmse.py [docs/doa-rmse.png]
"""

import sys
from pathlib import Path

import numpy as np
from doa_common import record
from matplotlib.figure import Figure

from aoa_lightning import doa

SNR_DB, TRIALS, SNAPSHOTS = np.arange(-20, 31, 2.5), 1000, 200
LINE, CIRCLE = doa.ULA(8), doa.UCA(8, 0.5)
SCENES = {
    "Line of 8, a source at 20°": (LINE, [20.0], None),
    "Line of 8, sources at 10° and 20°": (LINE, [10.0, 20.0], None),
    "Circle of 8, azimuth 70° and elevation 40°": (CIRCLE, [70.0], [40.0]),
}
MARKERS = dict(zip(doa.METHODS, "osxD+^v", strict=True))


def rmse_deg(found, azimuth_deg, elevation_deg):
    """Over all angles. An invalid one counts as 90° off."""
    errors = [(found.angles_deg - azimuth_deg + 180) % 360 - 180]
    if elevation_deg:
        errors.append(found.elevation_deg - elevation_deg)
    return np.sqrt(np.mean(np.nan_to_num(errors, nan=90) ** 2))


def draw(axes, title, array, az, el):
    steering = array.steering(az, el)
    covs = [doa.covariance(record(steering, TRIALS, SNAPSHOTS, snr)) for snr in SNR_DB.tolist()]
    bounds = [doa.cramer_rao_deg(array, az, snr, SNAPSHOTS, el) for snr in SNR_DB]
    bound = np.sqrt([np.mean(b**2) for b in bounds])
    axes.semilogy(SNR_DB, bound, "k--", label="Cramér-Rao bound", zorder=3)
    ratios = []
    for index, (method, estimator) in enumerate(doa.METHODS.items()):
        if array.line or method in ("music", "bartlett", "capon"):
            rmse = np.array([rmse_deg(estimator(cov, array, len(az)), az, el) for cov in covs])
            style = {"marker": MARKERS[method], "color": f"C{index}", "fillstyle": "none"}
            axes.semilogy(SNR_DB, rmse, label=method, linewidth=1, markersize=5, **style)
            ratios.append(f"{method} {(rmse / bound)[SNR_DB == 10].item():.2f}")
    axes.set(title=title, xlabel="SNR per element (dB)")
    axes.grid(alpha=0.3)
    print(f"{title}. RMSE over the bound at 10 dB: {', '.join(ratios)}")


if __name__ == "__main__":
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    panels = figure.subplots(1, len(SCENES), sharey=True)
    for axes, (title, scene) in zip(panels, SCENES.items(), strict=True):
        draw(axes, title, *scene)
    panels[0].set_ylabel("RMSE (degrees)")
    panels[0].legend()
    figure.suptitle(f"Simulated: {TRIALS} trials of {SNAPSHOTS} snapshots")
    default = Path(__file__).parents[1] / "docs/doa-rmse.png"
    figure.savefig(sys.argv[1] if sys.argv[1:] else default, dpi=90)
