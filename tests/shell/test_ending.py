"""The shell ends without a last collection, which must cost a user's own code nothing."""

import os

from support.running import shell
from support.sample import SAMPLE

RUN = '''
def run(session):
    """Write to the log."""
    {log}.write("kept")
    return []
'''


def test_a_file_that_an_installed_plugin_leaves_open_is_written(tmp_path):
    (folder := tmp_path / "ddrshell_plugins").mkdir()
    (folder / "logs.py").write_text("log = open('log', 'w')\n" + RUN.format(log="log"))
    done = shell(SAMPLE, "-c", "!logs", cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, done.stderr, (tmp_path / "log").read_text()) == (0, "", "kept")


def test_a_file_that_is_left_open_at_the_python_prompt_is_written(tmp_path):
    shell(SAMPLE, "-c", "!python", cwd=tmp_path, input="log = open('log', 'w')\nlog.write('kept')\nf = lambda: log\n")
    assert (tmp_path / "log").read_text() == "kept"


def test_a_first_open_ends_in_silence(tmp_path):
    done = shell(SAMPLE, "-c", "!print 1", env=os.environ | {"DDRSHELL_CACHE": str(tmp_path / "cache")})
    assert (done.stdout, done.stderr) == ("1 (0x1)\n", "")
