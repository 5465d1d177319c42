"""How commands are found, loaded and explained."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ddrshell.shell.parse.arguments import Arguments
from ddrshell.shell.parse.words import split_line
from ddrshell.shell.registry import Registry
from support.running import DDRSHELL, shell
from support.sample import SAMPLE, SPECIMEN, ask, field_of, refusal

HELLO = "yield record('greeting', 'hello')"


def test_one_file_in_a_folder_is_a_command(plugin):
    body = "yield record('kind', 'text', names=[target.java_class.name] * times)"
    plugins = (plugin("kind", body, "target: JavaObject, *, times: int = 1"),)
    assert field_of(f"!Kind {SPECIMEN} --times=2", "names", plugins=plugins) == [["scenario.Specimen"] * 2]
    assert ask("help kind", plugins=plugins).out.startswith("!kind TARGET [--times N]\n\nThe kind command.")


def test_one_file_in_a_package_is_a_command(plugin, tmp_path):
    plugin("hello", HELLO, folder=tmp_path / "ddrshell_plugins")
    done = shell("-c", "!hello", "-c", "!print 1", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert done.stdout == "hello\n1 (0x1)\n"


@pytest.mark.parametrize("source", ["def run(:", "import absent", "raise SystemExit", "", "def run(s, x: dict): ..."])
def test_a_broken_plugin_costs_a_warning_when_it_is_needed(tmp_path, source):
    (tmp_path / "broken.py").write_text(source)
    assert ask("!print 1", plugins=(tmp_path,)) == (0, "1 (0x1)\n", "")
    listing = ask("help", plugins=(tmp_path,))
    (warning,) = listing.err.splitlines()
    assert warning.startswith(f"warning: the plugin {tmp_path}/broken.py is broken")
    assert (listing.status, "!print" in listing.out) == (0, True)
    assert ask("!broken", "!print 1", plugins=(tmp_path,))[:2] == (1, "1 (0x1)\n")


def test_the_list_of_commands_loads_no_heavy_library():
    done = shell("-c", "help", "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "ddrshell.shell.help" in imported and not imported & {"numba", "numpy", "capstone", "lief", "prompt_toolkit"}
    listed = {found["name"]: found["summary"] for found in map(json.loads, done.stdout.splitlines())}
    assert listed == {command.name: command.summary for command in Registry()}


def test_a_plugin_that_raises_fails_only_its_command(plugin):
    answer = ask("!faulty", "!print 1", plugins=(plugin("faulty", HELLO + "\n{}['key']"),))
    assert answer[:2] == (1, "hello\n1 (0x1)\n")
    assert answer.err.startswith("error: internal error: KeyError: 'key'")


@pytest.mark.parametrize("program", [DDRSHELL, [Path(sys.executable).with_name("ddrshell")]])
def test_nothing_is_loaded_from_the_current_or_the_dumps_folder(tmp_path, program):
    names = ["argparse", "json", "platformdirs", "sitecustomize", "ddrshell_plugins/stray", "plugins/stray", "stray"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.py").write_text("print('loaded from here')")
    (tmp_path / "core.zst").symlink_to(SAMPLE)
    command = [*program, "core.zst", "-c", "help", "-c", "!stray"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "loaded from here" not in done.stdout
    assert done.stderr.startswith("error: there is no command !stray")


def test_every_command_has_help_with_examples_that_parse():
    registry = Registry()
    for name in registry.names():
        command = registry.require(name)
        assert command.summary and command.examples, name
        assert ask(f"help {name}") == ask(f"{name} --help") == ask(f"{name} -h")
        for example in command.examples:
            for position, (word, *words) in enumerate(split_line(example).stages):
                stage = registry.require(word)
                Arguments(stage, words, piped=position > 0 and stage.role == "plugin")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("!threadmonitor", "did you mean !threadmonitors"),
        ("!threads --stat blocked", "did you mean --state?"),
        ("!threads --state asleep", "'asleep' is not one of"),
        ("!threads --state", "needs a value after --state"),
        ("!stack holdr", "did you mean holder"),
        ("!elementinfo", "Usage: !elementinfo"),
        ("!coreinfo now", "does not take 'now'"),
        ('!stack "Signal', "is not closed"),
    ],
)
def test_a_slip_gets_one_helpful_line(line, words):
    assert words in refusal(line)
