"""Every step of docs/your-own-data.md, in order."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

PAGE = Path(__file__).parents[1] / "docs/your-own-data.md"
FILES = {"yaml": "lab/array.yaml", "csv": "lab/manifest.csv"}


def test_the_page_works_as_written(aoa, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    for language, text in blocks:
        if language == "python":
            exec(text, {})
        elif language == "text":
            assert capsys.readouterr().out.splitlines()[1:] == text.splitlines()[1:]
        elif language in FILES:
            Path(FILES[language]).write_text(text)
        else:
            for line in text.splitlines():
                if line.startswith("aoa "):
                    assert aoa(*shlex.split(line)[1:]) == 0
                else:
                    subprocess.run(line, shell=True, check=True)
    angles_deg = np.load("angles.npz")["music"].reshape(2, -1)
    np.testing.assert_allclose(angles_deg.mean(1), [-30, 40], atol=0.2)
    assert set(pd.read_csv("where.csv")["track"]) == {"desk"}
    assert Path("door.png").is_file()
