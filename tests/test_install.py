import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib

import pytest

from tests.runs.support import ROOT, summary
from tests.studies.test_every_study import STUDIES, small


def shell(*argv, cwd=None):
    done = subprocess.run(list(map(str, argv)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_every_package_is_in_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = [
        ".".join(["aoa_lightning", *path.parent.relative_to(ROOT).parts[top == "aoa_lightning" :]])
        for top in ("aoa_lightning", "configs", "datamodules")
        for path in (ROOT / top).rglob("*.py")
    ]
    assert set(found) == set(listed)


@pytest.mark.parametrize("argv", [["--help"], ["submit", "--dry-run", "--", "run", "localize"]])
def test_commands_for_a_login_node_import_nothing_heavy(argv):
    code = f"import sys; from aoa_lightning.cli import main; main({argv}); print(*sys.modules)"
    loaded = shell(sys.executable, "-c", code).stdout.splitlines()[-1].split()
    assert not {"torch", "numpy", "pandas"} & set(loaded)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_installed_copy_runs_outside_the_checkout(tmp_path, kind):
    clone, venv = tmp_path / "clone", tmp_path / "venv"
    shell("git", "clone", "--quiet", ROOT, clone)
    source = f"git+file://{clone}"
    if kind == "wheel":
        shell(sys.executable, "-m", "build", "--outdir", tmp_path, clone)
        (source,) = tmp_path.glob("*.whl")
    shell(sys.executable, "-m", "venv", venv)
    shell(venv / "bin/pip", "install", "--no-deps", source)
    shutil.rmtree(clone)
    # The dependencies come from this environment, whose editable install a path file does not load.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for study in STUDIES if kind == "wheel" else ["localize"]:
        done = shell(venv / "bin/aoa", *small(study), f"--out={study}", cwd=tmp_path)
        assert not re.search("Warning|leaked|has failed", done.stderr), done.stderr
        assert summary(tmp_path / study)["study"] == study
