"""Keeps the tests out of the user's cache, and says what the quick tier leaves out."""

import os
import signal

import pytest

from support.cores import CAPTURED, LEFT_TO_FULL_TIER, ROOT, full_tier

# Stable, so that a compressed core is unpacked once. Checkouts that share cores still have a cache each.
os.environ["DDRSHELL_CACHE"] = str(ROOT / ".cores" / "cache")
os.environ["DDRSHELL_NOTES"] = str(CAPTURED / "no-notes")
# A background job ignores Ctrl-C and hangups, and so would each shell that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow"):
        full_tier()


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    left_out = sum(LEFT_TO_FULL_TIER in str(report.longrepr) for report in skipped)
    skipped[:] = [report for report in skipped if LEFT_TO_FULL_TIER not in str(report.longrepr)]
    yield
    if left_out:
        terminalreporter.write_line(
            f"Left out: {left_out:,} tests that are slow, or need JDKs or OpenJ9 cores. "
            "'make jdks test-full' runs them; see CONTRIBUTING.md."
        )
