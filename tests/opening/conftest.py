import os
import shutil

import pytest

from support.running import session_of
from support.sample import sample_session


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A cache of the test's own, so that what it unpacks does not accumulate."""
    sample_session()
    monkeypatch.setenv("DDRSHELL_CACHE", os.fspath(tmp_path / "cache"))
    yield tmp_path / "cache"
    session_of.cache_clear()
    shutil.rmtree(tmp_path, ignore_errors=True)
