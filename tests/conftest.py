import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["AOA_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def measured():
    """The folder of measured data."""
    if not os.environ.get("AOA_TEST_DATA"):
        pytest.skip("AOA_TEST_DATA does not point at the measured data")
    return Path(os.environ["AOA_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def aoa():
    """Run the real command line in this process, and return its exit status."""
    from aoa_lightning.cli import main

    return lambda *argv: main([str(word) for word in argv])


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """A GPU node may have little but torch and CuPy: `-m gpu` skips files that need more."""
    report = yield
    only_gpu = collector.config.option.markexpr == "gpu"
    if only_gpu and report.failed and "ModuleNotFoundError" in str(report.longrepr):
        reason = str(report.longrepr).splitlines()[-1]
        report.outcome, report.longrepr = "skipped", (str(collector.path), 0, reason)
    return report
