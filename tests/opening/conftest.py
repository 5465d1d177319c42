import os
import shutil

import pytest


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A cache of the test's own, so that what it unpacks does not pile up."""
    monkeypatch.setenv("DDRSHELL_CACHE", os.fspath(tmp_path / "cache"))
    yield tmp_path / "cache"
    shutil.rmtree(tmp_path, ignore_errors=True)
