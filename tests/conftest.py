"""Keeps the tests out of the user's cache, says what the quick tier leaves out, and runs no test twice in CI."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from support.cores import CAPTURED, LEFT_TO_FULL_TIER, ROOT, full_tier

# Stable, so that a compressed core is unpacked once. Checkouts that share cores still have a cache each.
os.environ["DDRSHELL_CACHE"] = str(ROOT / ".cores" / "cache")
os.environ["DDRSHELL_CACHE_MB"] = "1500"
os.environ["DDRSHELL_NOTES"] = str(CAPTURED / "no-notes")
# CI runs both tiers. This file lists the tests that have passed, so that the second does not run them again.
PASSED = Path(os.environ["DDRSHELL_PASSED"]) if "DDRSHELL_PASSED" in os.environ else None
# A background job ignores Ctrl-C and hangups, and so would each shell that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """A cache that no other worker writes to. It is empty but for the kernels, which take long to compile."""
    kernels, cache = Path(os.environ["DDRSHELL_CACHE"], "kernels"), tmp_path / "cache"
    kernels.mkdir(0o700, parents=True, exist_ok=True)
    cache.mkdir(0o700)
    (cache / "kernels").symlink_to(kernels)
    monkeypatch.setenv("DDRSHELL_CACHE", str(cache))
    return cache


@pytest.fixture
def used_once(request):
    """Given the folder of a large core that no other test reads, it has that deleted if the test passes."""
    folders, failed = [], request.session.testsfailed

    def mark(folder):
        folders.append(folder)
        return folder

    yield mark
    if request.session.testsfailed == failed:
        for folder in folders:
            shutil.rmtree(folder)


def pytest_collection_modifyitems(items):
    if PASSED and PASSED.exists():
        passed = set(PASSED.read_text().splitlines())
        items[:] = [item for item in items if item.nodeid not in passed]


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow"):
        full_tier()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_terminal_summary(terminalreporter):
    if PASSED and not hasattr(terminalreporter.config, "workerinput"):  # xdist's controller has every report.
        with PASSED.open("a") as file:
            file.writelines(f"{report.nodeid}\n" for report in terminalreporter.stats.get("passed", []))
    skipped = terminalreporter.stats.get("skipped", [])
    left_out = sum(LEFT_TO_FULL_TIER in str(report.longrepr) for report in skipped)
    skipped[:] = [report for report in skipped if LEFT_TO_FULL_TIER not in str(report.longrepr)]
    yield
    if left_out:
        terminalreporter.write_line(
            f"Left out: {left_out:,} tests that are slow, or need JDKs or OpenJ9 cores. "
            "'make jdks test-full' runs them; see CONTRIBUTING.md."
        )
