"""Real cores of a program that ends in several ways, and what !analyze makes of a core."""

import hashlib
import json
import os
import shutil
import subprocess
from collections import defaultdict

from ddrshell.api.session import Session
from ddrshell.shell.registry import Registry
from ddrshell.shell.render.renderers import json_form
from ddrshell_plugins import analyze
from support.cores import ROOT, SCENARIO, captured, java_home, scenario_classes
from support.programs import program
from support.running import session_of

SOURCE = ROOT / "tests" / "triage" / "Dies.java"
SECRET = "hunter2-4111111111111111"
COMPILED = ("-Xbatch", "-XX:-TieredCompilation", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Dies::*")
DIAGNOSTIC, ON_ERROR = "-XX:+UnlockDiagnosticVMOptions", "-XX:OnError=kill -ABRT %p; sleep 1"
OPTIONS = {
    "heap": ("-XX:+UseSerialGC", "-XX:+CrashOnOutOfMemoryError"),
    # HotSpot writes no core when the C heap is exhausted, unless OnError asks for one.
    "native": (DIAGNOSTIC, "-XX:NativeMemoryTracking=summary", "-XX:MallocLimit=thread:300k:oom", ON_ERROR),
    "free": (),
    "exception": (DIAGNOSTIC, "-XX:AbortVMOnException=java.lang.IllegalStateException"),
    "unsafe": (*COMPILED, f"-Dpassword={SECRET}"),
    "handled": COMPILED,
}


def ending(how, jdk):
    return program(SOURCE, jdk, *OPTIONS[how], arguments=(how, SECRET), dies=how != "handled")


def library(source, jdk):
    """A JNI library or an agent, built from one C file."""
    include, name = java_home(jdk) / "include", f"lib{source.stem}"

    def build(folder):
        command = ["gcc", "-shared", "-fPIC", "-pthread", f"-I{include}", f"-I{include / 'linux'}", source]
        subprocess.run([*command, "-o", folder / f"{name}.so"], check=True)

    return captured(f"{name}-{hashlib.sha256(source.read_bytes()).hexdigest()[:10]}", build) / f"{name}.so"


def native_ending(how, jdk):
    return program(SOURCE, jdk, arguments=(how, str(library(SOURCE.with_name("dies.c"), jdk))), dies=True)


def crash_log(folder):
    """What HotSpot itself wrote."""
    (log,) = folder.glob("hs_err_pid*.log")
    return log.read_text(errors="replace")


def stripped_crash():
    """The scenario's crash, in a JDK whose libjvm has no .symtab."""

    def capture(folder):
        home, copy = java_home(21), folder / "jdk"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(home, copy, copy_function=os.symlink, ignore_dangling_symlinks=True)
        for part in ("bin/java", "lib/libjli.so", "lib/server/libjvm.so"):  # Each finds the next by its own real path.
            (copy / part).unlink()
            shutil.copy(home / part, copy / part)
        subprocess.run(["strip", copy / "lib/server/libjvm.so"], check=True)
        variables = {"STAGE": "crash", "CLASSES": str(scenario_classes(home))}
        subprocess.run([SCENARIO / "capture", copy, folder], env=os.environ | variables, check=True)

    return captured("21-stripped-crash", capture)


def by_kind(session, found):
    """Records as JSON has them. There must be no problem."""
    kinds = defaultdict(list)
    for record in found:
        kinds[record.kind].append(json.loads(json.dumps(record.fields, default=json_form)))
    assert session.problems.drain() == []
    return kinds


def analysed(core, **options):
    session = core if isinstance(core, Session) else session_of(core)
    session.extensions = Registry().extensions  # The rules are plugins.
    return by_kind(session, analyze.run(session, **options))
