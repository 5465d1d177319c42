"""The import contracts of pyproject.toml hold, as do those on what the source may spell out."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

from support.cores import ROOT

PLUGINS = ROOT / "plugins" / "ddrshell_plugins"
SOURCES = [*(ROOT / "ddrshell").rglob("*.py"), *PLUGINS.rglob("*.py")]
ON_THE_PUBLIC_API = """
    threads stack stackslots _stacks threadmonitors monitors deadlock _locks elementinfo print
    heap heapcheck heapdump histogram instances leaks dominators referrers rootpath roots strings waste _root_paths
    owners keepers retained threadmemory _histograms _object_sets _size_changes
    sql attach
    classloaders executors memory events requests hikari netty rules _waits
"""
# What only some modules may spell out, and those modules. File formats have byte orders of their own.
CONFINED = {
    "an x86 register": (r"""["'](r[abcd]x|r[sbi]p|r[sd]i|r1[0-5]|eflags)["']""", r"x86_64|ppc64le|s390x"),
    "a byte order": (
        r""""little"|"<(\{\w+\})?\d*[bBhHiIqQfdx][\dbBhHiIqQfdx]*"|utf-16-le|\.cast\("Q"\)""",
        r"arch/|sql/vectors|x86_64|elf_format|elf_core/|live/|containers/|hprof/|notes.py|sniffing|model/signatures|by_name|jdmpview/|zgc/verdict",
    ),
    "a page size": (r"\bPAGE\b *[,=]", r"arch/|hprof/"),
}
LIMIT = re.compile(
    r"MAX_|MIN_|SHOWN|_AT_ONCE|SEARCHED|PROBED|NEARBY|PIECE|CONVINCING|COMPARED|CHECKED|MASK|NARROW|ADDRESS_SPACE"
)
UPSTREAM_FILE = re.compile(r"\w\.(hpp|cpp|h|c|m4|ad|java)\b|JVM specification")


def lint(root):
    environment = os.environ | {"PYTHONPATH": f"{root}{os.pathsep}{root / 'plugins'}", "COLUMNS": "200"}
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)


def test_the_contracts_hold():
    done = lint(ROOT)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("file", "module"),
    [
        ("ddrshell/target/memory.py", "ddrshell.layout.types"),
        ("ddrshell/backends/openj9/vm.py", "ddrshell.backends.hotspot.streams"),
        ("ddrshell/analysis/locks/ownership.py", "ddrshell.backends.openj9.locks.monitors"),
        ("ddrshell/analysis/native/unwinder.py", "ddrshell.arch.x86_64"),
        ("ddrshell/backends/hotspot/vm.py", "ddrshell.target.elf_format"),
        ("plugins/ddrshell_plugins/wrong.py", "ddrshell.shell.render.renderers"),
        ("ddrshell/api/session.py", "ddrshell_plugins.threads"),
    ],
)
def test_a_wrong_import_is_caught(tmp_path, file, module):
    for folder in ("ddrshell", "plugins"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    with (tmp_path / file).open("a") as source:
        source.write(f"import {module}\n")
    done = lint(tmp_path)
    assert done.returncode == 1
    assert f"-> {module}" in done.stdout


def test_no_import_circle_has_more_than_a_dozen_files():
    """Imports for type checking count, as do those inside functions."""
    graph = grimp.build_graph("ddrshell", "ddrshell_plugins", cache_dir=None)
    reached = {module: graph.find_upstream_modules(module) for module in graph.modules}
    circles = ({module} | {other for other in reached[module] if module in reached[other]} for module in reached)
    largest = max(circles, key=len)
    assert len(largest) <= 12, sorted(largest)


@pytest.mark.parametrize("name", ON_THE_PUBLIC_API.split())
def test_a_command_on_java_state_needs_only_the_public_api(name):
    for file in (PLUGINS / name).rglob("*.py") if (PLUGINS / name).is_dir() else [PLUGINS / f"{name}.py"]:
        source = file.read_text()
        assert set(re.findall(r"(?:from|import) (ddrshell[\w.]*)", source)) <= {
            "ddrshell.api",
            "ddrshell.internal",
            "ddrshell.api.facts",
        }, file
        assert not re.findall(r"session\.(?:vm|service|target|core|memory|evaluate)\b|object_model", source), file


@pytest.mark.parametrize("what", CONFINED)
def test_what_depends_on_the_cpu_stays_in_its_rooms(what):
    spelling, rooms = CONFINED[what]
    outside = [file for file in SOURCES if not re.search(rooms, file.as_posix())]
    assert [file.name for file in outside if re.search(spelling, file.read_text())] == []


def test_a_backend_module_with_numbers_of_its_own_names_their_source():
    def has_own_numbers(source):
        names = re.findall(r"^([A-Z][A-Z_0-9, ]*) = [-({ ]*(?:\d|b\")", source, re.MULTILINE)
        return any(not LIMIT.search(name) for name in names)

    # The HPROF backend has its facts in format.py, and elsewhere the numbers of our own index.
    backends = ROOT / "ddrshell" / "backends"
    modules = [
        *backends.glob("hotspot/**/*.py"),
        *backends.glob("openj9/**/*.py"),
        backends / "hprof/format.py",
    ]
    uncited = [file for file in modules if has_own_numbers(text := file.read_text()) and not UPSTREAM_FILE.search(text)]
    assert [file.relative_to(ROOT).as_posix() for file in uncited] == []
