"""The command line: its inputs and its exit statuses."""

import json
import subprocess
import sys

import pytest

from support.running import DDRSHELL, shell
from support.sample import SAMPLE, SPECIMEN, TRUTH, ask

COMMANDS = [f"!print {SPECIMEN}.count", "!print nothing.Such", "!THREADMONITORS holder", f"!print {SPECIMEN}.latin"]
ENDLESS = "while True:\n    yield record('line', 'y')"


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_options_a_file_and_a_pipe_give_the_same(tmp_path, form):
    script = "# a comment\n\n  // another\n" + "\n".join(COMMANDS)
    (tmp_path / "script").write_text(script)
    runs = [
        shell(SAMPLE, *form, *(word for command in COMMANDS for word in ("-c", command))),
        shell(SAMPLE, *form, "-f", tmp_path / "script"),
        shell(SAMPLE, *form, input=script),
    ]
    ((status, out, err),) = {(done.returncode, done.stdout, done.stderr) for done in runs}
    assert status == 1
    if form:
        found = [json.loads(line) for line in out.splitlines()]
        kinds = [(1, "value"), (2, "error"), *[(3, "thread_monitor")] * 3, (4, "value")]
        assert ([(record["command"], record["kind"]) for record in found], err) == (kinds, "")
    else:
        assert err == "error: no loaded class is named nothing.Such\n"
        assert out.endswith(f'"{TRUTH[SPECIMEN]["values"][".latin"]}"\n')
        assert "\x1b" not in out


def test_inputs_run_in_order_until_quit(tmp_path):
    (tmp_path / "script").write_text("!print 2")
    done = shell("-c", "!print 1", "-f", tmp_path / "script", "-c", "!print 3\nquit", "-c", "!print 4", "--echo")
    assert done.returncode == 0
    assert done.stdout == "> !print 1\n1 (0x1)\n\n> !print 2\n2 (0x2)\n\n> !print 3\n3 (0x3)\n\n> quit\n"


def test_a_deadlock_is_a_full_answer():
    assert ask("!deadlock").status == 0


@pytest.mark.parametrize("arguments", [["--nonsense"], ["-c"], ["-f", "absent.ddr"], ["--plugin-dir", "absent"]])
def test_wrong_usage_is_status_2(arguments):
    done = shell(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert arguments[-1] in done.stderr.splitlines()[-1]


def test_damage_is_status_4_unless_a_command_fails(plugin):
    body = "with session.problems.guard('the list'):\n    session.memory.u64(8)\nyield record('rest', 'went on')"
    folder = plugin("walk", body)
    done = shell(SAMPLE, "--plugin-dir", folder, "--json", "-c", "!walk")
    found = {record["kind"]: record for record in map(json.loads, done.stdout.splitlines())}
    assert (done.returncode, set(found), found["problem"]["address"]) == (4, {"rest", "problem"}, "0x8")
    assert ask("!walk | grep nothing", plugins=(folder,)).err.startswith("problem: the list: cannot read 0x8")
    assert ask("!walk", "!print (", plugins=(folder,)).status == ask("!print (", "!walk", plugins=(folder,)).status == 1


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_closed_pipe_ends_quietly(plugin, form):
    command = [*DDRSHELL, *form, "--plugin-dir", plugin("yes", ENDLESS), "-c", "!yes"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_a_full_disk_is_one_line_and_a_failure():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*DDRSHELL, "-c", "!print 1"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "No space left" in done.stderr


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "ddrshell", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "exit status" in done.stdout
    assert not [name for name in ("lief", "prompt_toolkit", "numpy", "ddrshell.api.session") if name in done.stderr]


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r", b" \t\r\n\r\n"])
def test_command_files_as_editors_save_them(tmp_path, start, end):
    (tmp_path / "script").write_bytes(start + end.join(["# café".encode(), b"!print 1", b"", b"\t!print 2"]))
    assert ask(f"source {tmp_path}/script") == (0, "1 (0x1)\n2 (0x2)\n", "")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_other_encodings_are_refused_and_run_nothing(tmp_path, encoding):
    (tmp_path / "script").write_text("!print 1\n# café\n", encoding=encoding)
    done = shell("-f", tmp_path / "script")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "save it as UTF-8" in done.stderr


def test_a_file_that_sources_itself_ends(tmp_path):
    (tmp_path / "loop").write_text(f"source {tmp_path}/loop\n" * 2)
    answer = ask(f"source {tmp_path}/loop", "!print 1")
    assert answer == (1, "1 (0x1)\n", "error: command files are nested more than 16 deep\n")
