"""What every study shares: start-up, the report, and gathering runs."""

import numpy as np
import pandas as pd
from sides import aoa, case, python

from aoa_lightning.runs.folder import write_json

CURVES = "import numpy as np, pandas as pd; curves = np.random.default_rng(0).random((500, 5))"


@case("Write a report", "figures", 3, 30)
def report(folder, size):
    ours = f"""
        sections = []
        for number in range({size}):
            figure, axes = figures.subplots()
            axes.plot(curves)
            sections.append(Section(f"Part {{number}}", "", pd.DataFrame(curves[:20]), figure))
        results = Results("", {{}}, None, [], sections)
        write_report(Path({str(folder)!r}), "", "simulated", results, {{}})
    """
    script = f"""
        for number in range({size}):
            figure, axes = plt.subplots(figsize=(6, 3.3), layout="constrained")
            axes.plot(curves)
            for suffix in ("pdf", "png"):
                figure.savefig(f"{folder}/{{number}}.{{suffix}}", dpi=130, bbox_inches="tight")
            pd.DataFrame(curves[:20]).to_html(f"{folder}/{{number}}.html")
            plt.close(figure)
    """
    imports = (
        "from pathlib import Path\nfrom aoa_lightning.runs import figures\n"
        "from aoa_lightning.runs.report import write_report\n"
        "from aoa_lightning.runs.results import Results, Section"
    )
    embedded_fonts = "import matplotlib.pyplot as plt; plt.rc('pdf', fonttype=42)"
    return {
        "Python": python(f"{CURVES}\n{imports}", ours),
        "script": python(f"{CURVES}\n{embedded_fonts}", script),
    }


@case("Gather runs of 1,000 metrics", "runs", 10, 100, 1000)
def gather(folder, size):
    rng, runs = np.random.default_rng(0), [folder / f"seed{seed}" for seed in range(size)]
    for seed, run in enumerate(runs):
        summary = {"study": "rss", "source": "simulated", "headline": {"error_m": rng.random()}}
        write_json(run / "summary.json", summary)
        (run / "config.yaml").write_text(f"study: rss\nseed: {seed}\ndata: {{}}")
        keys = {"method": np.arange(1000) % 20, "split": "test", "scope": np.arange(1000) // 20}
        rows = pd.DataFrame(keys | {"metric": "error_m", "value": rng.random(1000), "seed": seed})
        rows.to_csv(run / "metrics.csv", index=False)
    script = f"""
        rows = pd.concat(pd.read_csv(f"{folder}/seed{{n}}/metrics.csv") for n in range({size}))
        rows.to_csv("{folder}/all.csv")
        spread = rows.groupby(["method", "split", "scope", "metric"])["value"].agg(["mean", "sem"])
        spread.to_html("{folder}/all.html")
        plt.plot(rows["value"].to_numpy()[::1000], "o")
        plt.savefig("{folder}/all.png"), plt.savefig("{folder}/all.pdf")
    """
    return {
        "command": aoa("gather", *runs, f"--out={folder}/all"),
        "script": python("import pandas as pd, matplotlib.pyplot as plt", script),
    }
