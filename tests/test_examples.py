"""Every example in the manual and in the commands' help runs, answers in full, and prints what the manual shows.

The examples of a page run in order in one folder, on the sample core unless SETTINGS says otherwise. So a new one is
run without being listed, and fails if it needs a dump, a file or an address that is not provided here.
"""

import io
import re
import runpy
import shlex
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack, redirect_stderr, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import duckdb
import pytest

from ddrshell.javalib.direct_buffers import QUICK
from ddrshell.shell.builtins import Quit
from ddrshell.shell.jdmpview.aliases import find_alias
from ddrshell.shell.registry import Registry
from support.cores import ROOT, core_of, folder_of, truth_of
from support.incidents import incident
from support.indexer import indexer
from support.javacores import deadlocked, javacore
from support.languages import libraries
from support.ledger import ledger
from support.live import running
from support.manual import PAGES, Block, blocks_of, is_shown
from support.programs import program
from support.running import session_of, shell
from support.sample import dispatcher_for
from support.store import store
from support.thread_texts import stuck
from support.tickets import ticket
from support.wasteful import wasteful

TESTS = ROOT / "tests"
PLUGINS = Path("my-plugins")


class Setting(NamedTuple):
    """A core is given by name, or by a function that captures it."""

    core: object = "sample"
    earlier: object = None
    first: tuple[str, ...] = ()  # commands that the examples take to have been run


def captured(core):
    return core() if callable(core) else core


def leaky():
    return program(TESTS / "heap" / "Leaky.java", 25, "-XX:+UseG1GC", "-Xmx128m", arguments=("10000",))


def buffers(leaked):
    options = ("-XX:NativeMemoryTracking=detail", "-XX:+UseG1GC", "-XX:MaxDirectMemorySize=128m")
    ask = ("VM.native_memory detail scale=1",)  # With this, the native memory tests share the core.
    return program(TESTS / "native" / "Buffers.java", 25, *options, arguments=(str(leaked), ""), ask=ask)


def troubled_shop():
    jars = ("tomcat10-embed-core", "tomcat10-annotations-api", "HikariCP", "h2", "slf4j-api")
    return program(TESTS / "findings" / "Shop.java", 17, "-Xss512k", arguments=["troubled"], jars=jars)


# By page, or by page and heading.
SETTINGS = {
    "README#A Tomcat that stopped answering": Setting(troubled_shop),
    "cases": Setting(first=("open ticket",)),
    "commands#!memtag": Setting("25-g1-nmt-damage-free"),
    "commands#!restore": Setting(first=("!snapshot before",)),
    "commands#!struct": Setting("j9-8-gencon"),
    "crashes": Setting("j9-8-crash"),
    "findings": Setting(troubled_shop),
    "guides/bloat": Setting(indexer, lambda: indexer("java.base/java/util/concurrent")),
    "guides/fleet": Setting(store, lambda: store(20)),
    "guides/heap-leak": Setting(leaky),
    "guides/memory-tag": Setting("25-g1-nmt-damage-free"),
    "guides/native-leak": Setting(lambda: buffers(QUICK + 500), lambda: buffers(0)),
    "guides/ten-questions": Setting(store, lambda: store(20)),
    "guides/zgc-crash": Setting(lambda: program(TESTS / "zgc" / "Scribble.java", 25, "-XX:+UseZGC", dies=True)),
    "languages": Setting(libraries),
    "native-code": Setting("25-g1-crash"),
    "native-memory": Setting("j9-8-memtag-abort"),
    "sql#Numbers and times": Setting(ledger),
    "structures": Setting("j9-8-gencon"),
    "waste": Setting(wasteful, lambda: wasteful(25, 1000)),
}
# The files that examples read, by a pattern of their names.
FILES = {
    r"core(\.dmp|\.1234)?|DUMP": lambda run: core_of(run.core),
    r"earlier\.core|EARLIER_DUMP": lambda run: core_of(run.earlier or run.core),
    r"(java_pid1234|before|after)\.hprof(\.gz)?": lambda run: core_of("17-g1-hprof"),
    r"(heapdump|earlier)\.phd": lambda run: folder_of("j9-25-heap-leak") / "heapdump.phd",
    r"hs_err_pid4242\.log": lambda run: next(folder_of("25-zgc-crash").glob("hs_err*.log")),
    r"javacore\.txt": lambda run: run.written("javacore", javacore(*deadlocked())),
    r"ticket|FOLDER": lambda run: ticket(),
    r"threads\.txt": lambda run: stuck(25) / "jcmd-l.txt",
    r"checks\.(ddr|txt)|FILE": lambda run: run.written("commands", "!threads\n"),
}
# What examples leave to the reader, and addresses that differ from core to core.
STAND_INS = {
    r"CMD \[-c CMD \.\.\.\]": lambda run: "!threads -c !deadlock",
    r"WORD \.\.\.": lambda run: "info thread",
    r"(?<=--pid )(PID|1234)": lambda run: run.jvm_pid(),
    r"SITE\[,START\[,END\]\]|SITE": lambda run: "unsafe_mem.c",
    r"\[(sort:\w+)\]": lambda run: r"\1",
    r"ADDRESS|0x7f4e983f1[67]b0": lambda run: truth_of(run.core)["native_blocks"][0]["address"],
    r"0xfe500": lambda run: hex(run.session.thread("holder").address),
    r"my\.Cache\.instance": lambda run: "scenario.Stage.specimen",
    r"(?<=@)0x4000014ed90": lambda run: hex(run.session.value("&scenario.Stage.specimen")),
}
# A Python block that starts with a file's name is a plugin. Each has a core, a command, and what that must print.
PLUGIN_CHECKS = {
    "busiest.py": ("sample", "!busiest --top 1 | !stack", "scenario.Locks.rest"),
    "views/scenario.Order.py": ("sample", "!elementinfo scenario.Stage.leak[7]", "order 7 for customer-7"),
    "readers/scenario.Order.py": ("sample", "!print scenario.Stage.leak[7]", "customer-7"),
    "rules/slow_pool.py": (lambda: incident("QueueBacklog"), "!analyze", "tasks queued."),
}
ON_HOTSPOT = ("!struct Universe::_collectedHeap",)  # among examples for OpenJ9
NOT_CODE = ("architecture#Architecture", "frameworks#Shading")  # a diagram, and a list of class names


class Run:
    """Runs examples in the current folder, as a reader would."""

    def __init__(self, setting, cleanup):
        self.core, self.earlier = captured(setting.core), captured(setting.earlier)
        self.session, self._cleanup = session_of(self.core), cleanup
        self._dispatcher = dispatcher_for(self.session)
        cleanup.callback(self.session.sql.attached.clear)
        cleanup.callback(lambda: self.session.changes and self.session.alter([]))
        Path("sample_dumps").symlink_to(ROOT / "sample_dumps")
        for line in setting.first:
            self.output_of(line)

    def written(self, name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        return Path(name)

    def jvm_pid(self):
        return str(self._cleanup.enter_context(running(TESTS / "live" / "Running.java", 1)).pid)

    def check(self, block):
        if block.language == "python":
            self._run_python(block.text)
        elif block.language == "sql":
            assert duckdb.sql(block.text).fetchall()
        else:
            for line, shown in block.steps():
                output = self.output_of(line)
                assert is_shown(shown, output), f"{line} printed:\n{output}"

    def output_of(self, line):
        line = self._provided(line)
        if line.startswith("ddrshell "):
            done = shell(*shlex.split(line)[1:])
            assert done.returncode == 0, (line, done.stderr)
            Path("case-42.tar.zst").unlink(missing_ok=True)
            return done.stdout
        if line.startswith(("make ", ".venv/bin/python ")):  # They take minutes, so only their names are checked.
            line = line.replace("make", "make --dry-run", 1).replace(".venv/bin/python", sys.executable)
            return subprocess.check_output(shlex.split(line) + ["--help"] * ("python" in line), cwd=ROOT, text=True)
        if line.startswith(("pip install .", "export ")):  # test_install.py installs it.
            return ""
        return self._command_output(dispatcher_for() if line in ON_HOTSPOT else self._dispatcher, line)

    def _command_output(self, dispatcher, line):
        stream = dispatcher.renderer.stream
        start = stream.tell()
        with redirect_stderr(io.StringIO()) as errors, suppress(Quit):
            dispatcher.run(line)
        assert dispatcher.status == 0 and "warning:" not in errors.getvalue(), (line, errors.getvalue())
        return stream.getvalue()[start:]

    def _provided(self, line):
        """Return the line with its stand-ins replaced, and make the files that it reads."""
        for pattern, replacement in STAND_INS.items():
            if re.search(pattern, line):
                line = re.sub(pattern, replacement(self), line)
        for word in re.split(r"[\s']+", re.sub(r"> \S+$", "", line)):  # An output must not be a link to a capture.
            for pattern, file in FILES.items():
                if re.fullmatch(pattern, word) and not Path(word).exists():
                    Path(word).symlink_to(file(self))
        return line

    def _run_python(self, text):
        if plugin := re.match(r"# (\S+\.py)\n", text):
            self.written(PLUGINS / plugin[1], text)
            core, line, expected = PLUGIN_CHECKS[plugin[1]]
            dispatcher = dispatcher_for(session_of(captured(core)), plugins=(PLUGINS.absolute(),))
            assert expected in self._command_output(dispatcher, line)
            for example in re.findall(r"^ {8}(!.*)", text, re.MULTILINE):
                assert self._command_output(dispatcher, example)
        else:
            runpy.run_path(self.written("script.py", text))


class Spark:
    """Stands in for PySpark, which the tests do not install: DuckDB reads the same files and runs the same queries."""

    def __init__(self):
        self.builder = self.read = self
        self._connection, self._options = duckdb.connect(), {}

    def getOrCreate(self):
        return self

    def option(self, name, value):
        self._options[name] = value
        return self

    def parquet(self, folder):
        files = self._connection.read_parquet(f"{folder}/**/{self._options['pathGlobFilter']}")
        return SimpleNamespace(createOrReplaceTempView=files.create_view)

    def sql(self, query):
        return self._connection.sql(query)


def examples():
    """Return the blocks that run together: those of a page, of a heading that has a setting, or of one command."""
    groups = defaultdict(list)
    for block in (block for page in PAGES for block in blocks_of(page)):
        section = f"{block.page}#{block.heading}"
        if section not in NOT_CODE:
            groups[section if section in SETTINGS or block.page == "commands" else block.page].append(block)
    return dict(groups)


EXAMPLES = examples()


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DDRSHELL_NOTES", str(tmp_path / "notes"))
    monkeypatch.setattr("sys.stdin", io.StringIO())
    monkeypatch.setitem(sys.modules, "pyspark.sql", SimpleNamespace(SparkSession=Spark()))
    with ExitStack() as cleanup:
        yield lambda setting: Run(setting, cleanup)


@pytest.mark.parametrize("place", EXAMPLES)
def test_examples_run(place, start):
    run = start(SETTINGS.get(place, Setting()))
    for block in EXAMPLES[place]:
        run.check(block)


def test_every_example_of_a_command_is_found_and_every_setting_is_used():
    for command in Registry():
        (block,) = EXAMPLES[f"commands#{command.name}"]
        assert [line for line, _ in block.steps()] == command.examples, "run 'make docs'"
    assert SETTINGS.keys() <= EXAMPLES.keys()


@pytest.mark.parametrize(
    "text", ["Output with no command", "!threads --no-such-option", "open other.core", "ddr> !print 1\nnot its output"]
)
def test_a_wrong_example_fails(text, start):
    with pytest.raises(AssertionError):
        start(Setting()).check(Block("shell", "", "", text))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_command_in_a_sentence_or_a_table_has_the_options_that_it_is_given(page):
    registry = Registry()
    for span in re.findall(r"`(!\w[^`\n]*)`", page.read_text()):
        for words in map(str.split, re.split(r" \\?\| ", span)):
            command = registry.find(words[0])
            if command and not find_alias(words, registry.words()):
                assert all(map(command.option, re.findall(r"(?<=[ \[])--[a-z-]+", " ".join(words)))), span


def test_the_deadlock_reads_the_same_on_openj9(start):
    run = start(Setting("j9-8-gencon"))
    for block in EXAMPLES["guides/deadlock"]:
        run.check(block)


def test_the_same_commands_explain_a_bad_tag_on_openj9(start):
    run = start(Setting("j9-8-memtag-abort"))
    lines = [line for block in EXAMPLES["guides/memory-tag"] for line, _ in block.steps()]
    cause, block, data, others = map(run.output_of, lines)
    assert cause.startswith("1. The VM aborted on a bad memory tag")
    assert "likely overrun" in block and "unsafe_mem.c" in block
    assert f"!memtag {data.split()[0]}, which the VM aborted on" in block
    assert others.endswith("Total: 3 damaged blocks.\n")
