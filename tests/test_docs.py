"""The manual's links resolve, its commands parse, and those that need no outside files run."""

import re
import shlex
import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch

from aoa_lightning import studies
from aoa_lightning.commands import COMMANDS
from aoa_lightning.datamodules import SimulatedRSS
from aoa_lightning.errors import InputError
from aoa_lightning.io.scans import unplaced
from aoa_lightning.learners.store import load_estimator
from aoa_lightning.modules.checkpoint import load_module
from aoa_lightning.predictors import BY_STUDY
from aoa_lightning.runs.shipped import read_config, shipped_names
from aoa_lightning.runs.sweep import Sweep

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
RUN_ELSEWHERE = ("direction-finding.md", "your-own-data.md")  # tests/doa, test_your_own_data.py
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
USAGE = re.compile(r"\b(STUDY|CKPT|CLASS|COMMAND|FILE)\b")
SMALL_CAMPUS = ["--data.snapshots=600", "--data.subcarriers=2", "--data.tracks=[6,9,1,13]"]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def read(page):
    if page.suffix == ".ipynb":
        cells = nbformat.read(page, as_version=4).cells
        return "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    return page.read_text(encoding="utf-8")


def commands(block):
    """The words after `aoa` on each line that is an example, and not a usage pattern."""
    for line in block.replace("\\\n", " ").splitlines():
        if re.match(r"(\S*/)?aoa ", line):
            words = shlex.split(line, comments=True)[1:]
            if not USAGE.search(" ".join(words)):
                yield words


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each([*PAGES, *NOTEBOOKS])
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCE.sub("", read(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


class Parsed(Exception):
    """A command has accepted its options, and would now start work."""


def stop(*found):
    raise Parsed(*found)


class Checker:
    """Gives commands to the real command line, and stops them before they read any data."""

    def __init__(self, aoa, patch):
        self.aoa, self.runs = aoa, {}
        find = studies.find_study
        patch.setattr(studies, "find_study", lambda name: replace(find(name), predict=stop))
        for name in BY_STUDY.values():
            patch.setattr(f"aoa_lightning.predictors.{name}.predict", stop)
        patch.setattr("aoa_lightning.runs.execute.execute", stop)
        patch.setattr(Sweep, "work", stop)
        patch.setattr("aoa_lightning.runs.source.finished_config", self.source)

    def check(self, words):
        name, *rest = words
        assert name in (*COMMANDS, "--help", "--version")
        if "--help" not in words and hasattr(self, name):
            getattr(self, name)(rest)

    def source(self, folder):
        return self.runs[folder.resolve()]

    def create(self, folder, config):
        folder.mkdir(parents=True, exist_ok=True)
        self.runs[folder.resolve()] = config

    def started(self, *words):
        with pytest.raises(Parsed) as parsed:
            self.aoa(*words)
        return parsed.value.args[0]

    def remember(self, job):
        earlier = self.runs.get(job.out.resolve(), job.config)
        assert earlier == job.config, f"{job.out} holds an earlier example's run; give --out"
        self.create(job.out, job.config)
        self.create(Path("RUN"), job.config)

    def run(self, words):
        if words[0].endswith(".yaml") and not Path(words[0]).exists():
            words = ["localize", *words[1:]]  # the reader's own file
        self.remember(self.started("run", *words))

    def tune(self, words):
        if "--space=space.yaml" in words:
            Path("space.yaml").write_text("seed: [0, 1]")
        sweep = self.started("tune", *words)
        for name, values in sweep.spec.items():
            value = values[0] if isinstance(values, list) else values["low"]
            sweep.make_job([f"--{name}={value}"])

    def finetune(self, words):
        self.remember(self.started("finetune", *words))

    def predict(self, words):
        for name in words[1:]:
            if not name.startswith("-"):
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).touch()
        self.started("predict", *words)

    def fit(self, words):
        with pytest.raises(SystemExit, match="0"):
            self.aoa("fit", *words, "--print_config")
        given = dict(word.split("=", 1) for word in words if "=" in word)
        self.create(Path(given.get("--out", "RUN")), {"study": "module", "data": given["--data"]})

    def features(self, words):
        import_module("aoa_lightning.commands.features")._parser().parse_intermixed_args(words)

    def inspect(self, words):
        import_module("aoa_lightning.commands.inspect")._parser().parse_intermixed_args(words)

    def submit(self, words):
        for name in words:
            if re.fullmatch(r"\w+\.yaml", name):
                Path(name).write_text("study: rss\ndata: SimulatedRSS")
        assert self.aoa("submit", "--dry-run", *words) == 0
        if "--configs" not in words:
            self.runs.clear()
            self.check(words[words.index("--") + 1 :])


@each([page for page in PAGES if page.name != "architecture.md"])  # it needs its own classes
def test_commands_parse(page, aoa, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    checker = Checker(aoa, monkeypatch)
    for language, block in FENCE.findall(read(page)):
        if language == "yaml" and block.startswith("study:"):
            Path("example.yaml").write_text(block)
            checker.check(["run", "example.yaml", "--out=example"])
        for words in commands(block):
            print("aoa", shlex.join(words))
            checker.check(words)


def test_the_commands_in_the_table_of_papers_parse(aoa, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    checker = Checker(aoa, monkeypatch)
    lines = set(re.findall(r"`(aoa (?:run|tune) [^`]+)`", read(ROOT / "docs/papers.md")))
    assert lines
    for words in commands("\n".join(sorted(lines))):
        checker.runs.clear()
        checker.check(words)


@pytest.mark.parametrize(
    "line", ["aoa run locate", "aoa run rss --seads=2", "aoa tune rss --space='{epoch: [1]}'"]
)
def test_a_wrong_command_is_noticed(line, aoa, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((pytest.fail.Exception, InputError)):
        Checker(aoa, monkeypatch).check(*commands(line))


def small(name):
    """The options that shrink a configuration."""
    study = read_config(name)["study"]
    if study == "mine":
        return SMALL_CAMPUS
    return list(filter(None, (ROOT / f"tests/small/{study}.args").read_text().splitlines()))


def shrunk(words):
    """The command at a small size, or None if it needs outside files or SLURM."""
    name, *rest = words
    options = dict(word.split("=", 1) for word in rest if "=" in word)
    inputs = [word for word in rest[:1] if not word.startswith("-")]
    inputs += [options[key] for key in ("--data.root", "--ckpt_path") if key in options]
    if name == "submit" or "--help" in rest or options.get("--space", "").endswith(".yaml"):
        return None
    if not all(Path(path).exists() or path in shipped_names() for path in inputs):
        return None
    if name in ("run", "tune"):
        sizes = small(rest[0])
        if "--data" in options:
            sizes = [word for word in sizes if not word.startswith("--data.")]
        return [name, rest[0], *sizes, *rest[1:], *["--budget=1"] * (name == "tune")]
    if name == "fit" and options["--data"] == "SimulatedCampus":
        return [*words, *SMALL_CAMPUS, "--trainer.max_epochs=2"]
    if name == "finetune" and "--files" not in options:
        return [*words, "--epochs=2"]
    return words if name in ("test", "validate") else None


def prepare(page, aoa):
    """Make what a page's examples take for granted, and return the names that they use."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 64)).astype("float32"), np.arange(30) % 2
    scans = SimulatedRSS(positions=20, repeats=2).surveys[0].train
    if page.name == "fewshot.md":
        assert aoa("run", "fewshot", *small("fewshot"), "--out=base") == 0
    if page.name == "rss.md":
        assert aoa("run", "rss", *small("rss"), "--data.periods=[5]", "--out=site") == 0
    if page.name == "architecture.md":
        code = [block for language, block in FENCE.findall(read(page)) if language == "python"]
        Path("mine.py").write_text("\n\n".join(code))
        Path("surveys").mkdir()
        columns = {"rss_db": scans.rss_db, "position_m": scans.position_m}
        np.savez("surveys/may.npz", names=scans.access_points, **columns)
    return {
        **{"x": x, "y": y, "stream": zip(x, y, strict=True), "windows": x[:5], "others": x},
        **{"rss_db": scans.rss_db, "names": scans.access_points, "torch": torch, "Path": Path},
        **{function.__name__: function for function in (load_module, load_estimator, unplaced)},
    }


@pytest.fixture(scope="module")
def finished():
    """The folder in which each study's command has run, so that pages share their runs."""
    return {}


@pytest.mark.slow
@each([page for page in PAGES if page.name not in RUN_ELSEWHERE])
def test_examples_run(page, aoa, finished, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    given = prepare(page, aoa)
    names = {} if page.name == "python.md" else given
    for language, block in FENCE.findall(read(page)):
        if language == "python" and page.name != "architecture.md":
            exec(block, names)
        if language == "yaml" and block.startswith("study: mine"):
            Path("mine.yaml").write_text(block)
        for words in filter(None, map(shrunk, commands(block))):
            if words[0] == "run":
                out = studies.make_job(read_config(words[1]), words[2:]).out.resolve()
                if (earlier := finished.setdefault(tuple(words), out)) != out:
                    shutil.copytree(earlier, out, dirs_exist_ok=True)
            assert aoa(*words) == 0, shlex.join(words)
    assert "aoa: error" not in capsys.readouterr().err
