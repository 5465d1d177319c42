"""Real cores for tests. Each is a folder with `truth.json` and `core` or `core.zst`."""

import fcntl
import hashlib
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import ddrshell
from ddrshell.target.sources import Sources
from support.slimming import slim

ROOT = Path(__file__).parents[2]
SCENARIO = ROOT / "sample_dumps" / "scenario"
OPENJ9_FOLDER = Path(os.environ.get("DDRSHELL_OPENJ9_CORES", ROOT.parent / "shared" / "openj9"))
OPENJ9_BUSY_FOLDER = OPENJ9_FOLDER.with_name("openj9-busy")
JDK_FOLDER = Path(os.environ.get("DDRSHELL_JDKS", ROOT / ".jdks"))
CAPTURED = Path(os.environ.get("DDRSHELL_TEST_CORES", ROOT / ".cores"))

OPENJ9 = [
    *("8-gencon", "8-balanced", "8-fullrefs", "8-memtag-abort", "8-jit", "8-crash", "8-big"),
    *("17-gencon", "17-balanced-jit", "17-fullrefs-jit", "21-balanced", "21-gencon"),
]
# With the JIT at work. Only the first two are of the scenario, and have its truth.
OPENJ9_BUSY_SCENARIO = ["11-concurrent-scavenge", "11-metronome"]
OPENJ9_BUSY = [*OPENJ9_BUSY_SCENARIO, "11-tomcat-aot", "11-code-caches", "11-compiled-locks", "11-redefined"]
OPENJ9_25 = ["25-scenario", "25-deadlock", "25-heap-leak", "25-jit-crash", "25-virtual-oom"]
# A HotSpot core is named by its JDK and then these words, as in "25-zgc-nmt-damage".
JVM_OPTIONS = {
    "serial": "-XX:+UseSerialGC",
    "parallel": "-XX:+UseParallelGC",
    "cms": "-XX:+UseConcMarkSweepGC",
    "g1": "-XX:+UseG1GC",
    "shenandoah": "-XX:+UseShenandoahGC",
    "zgc": "-XX:+UnlockExperimentalVMOptions -XX:+UseZGC -Xmx128m",
    "generational": "-XX:+ZGenerational",
    "shengen": "-XX:+UseShenandoahGC -XX:ShenandoahGCMode=generational",
    "nmt": "-XX:NativeMemoryTracking=summary",
    "detail": "-XX:NativeMemoryTracking=detail",
    "compact": "-XX:+UseCompactObjectHeaders",
    "wide": "-XX:-UseCompressedOops",
    "wideclass": "-XX:-UseCompressedClassPointers",
    "nocds": "-Xshare:off",
    "align16": "-XX:ObjectAlignmentInBytes=16",
    "based": "-XX:HeapBaseMinAddress=80g",
    "biased": "-XX:+UseBiasedLocking -XX:BiasedLockingStartupDelay=0",
    "stacklocks": "-XX:+UnlockExperimentalVMOptions -XX:LockingMode=1",
    "lightweight": "-XX:+UnlockExperimentalVMOptions -XX:LockingMode=2",
    "monitortable": "-XX:+UnlockDiagnosticVMOptions -XX:+UseObjectMonitorTable",
    "inplace": "-XX:+UnlockDiagnosticVMOptions -XX:+ZStressRelocateInPlace -Xmx32m",
    "c1": "-XX:TieredStopAtLevel=1",
    "xcomp": "-Xcomp",
}
EARLY_JDK = 28
LEFT_TO_FULL_TIER = "left to the full tier"
RETAKES = 12
# For javac and jcmd, which end before C2's work pays off.
SHORT_LIVED = ("-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC")
STAGES = ("damage", "free", "churn", "crash")
VARIABLES = {
    "ask": {"ASK": "1"},
    "gcore": {"HOW": "gcore"},
    "hprof": {"HOW": "hprof"},
    "pid": {"HOW": "pid", "DDRSHELL": shlex.join([sys.executable, "-m", "ddrshell"])},
    "jemalloc": {"PRELOAD": "libjemalloc.so.2"},
    "tcmalloc": {"PRELOAD": "libtcmalloc_minimal.so.4"},
}


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def full_tier():
    """Called by whatever needs more than the repository holds, or takes long."""
    if os.environ.get("DDRSHELL_TIER") == "quick":
        pytest.skip(LEFT_TO_FULL_TIER)


def wide(*cases):
    """Return these cases under `make test-wide`, and otherwise none. Each repeats what its neighbours prove."""
    return list(cases) if os.environ.get("DDRSHELL_TIER") == "wide" else []


def narrowed(cases, repeats):
    """Return the cases, less those that are left to `make test-wide`."""
    assert set(repeats) <= set(cases)
    return [case for case in cases if case not in repeats or wide(case)]


def java_home(version):
    full_tier()
    prefix = JDK_FOLDER / str(version)
    for home in (prefix / "lib" / "jvm", prefix):
        if (home / "bin" / "javac").exists():
            return home
    if str(version) == str(EARLY_JDK):  # It changes from week to week, so CI must not depend on it.
        pytest.skip(f"no early build of JDK {version} in {JDK_FOLDER}; run 'make early-jdk'")
    return missing(f"no JDK {version} in {JDK_FOLDER}; run 'make jdks' or set DDRSHELL_JDKS")


def openj9(name):
    full_tier()
    parent = OPENJ9_BUSY_FOLDER if name in OPENJ9_BUSY else OPENJ9_FOLDER
    if name in OPENJ9_25:
        parent = OPENJ9_FOLDER.with_name("openj9-25")
    if not (parent / name / "core.zst").exists():
        missing(f"no OpenJ9 core {name} in {parent}; set DDRSHELL_OPENJ9_CORES")
    return parent / name


def recipe(home, sources, *settings):
    """A short key for all that decides what a capture holds, so that a change takes a new core."""
    digest = hashlib.sha256(repr((str(home), settings)).encode())
    for file in sorted([*sources, *home.glob("release")]):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:10]


def captured(name, capture):
    """The folder for a core, which `capture(folder)` fills unless an earlier test has."""
    CAPTURED.mkdir(parents=True, exist_ok=True)
    folder = CAPTURED / name
    with (CAPTURED / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            folder.mkdir(exist_ok=True)
            capture(folder)
            for core in (*folder.glob("core"), *folder.glob("*/core")):
                slim(core)
            (folder / "done").touch()
    return folder


def compiled(home, sources, *options):
    """The folder of the classes that a JDK's javac makes of some sources. It runs once for all captures."""

    def compile_into(folder):
        (folder / "classes").mkdir(exist_ok=True)
        javac = [home / "bin" / "javac", *SHORT_LIVED, "-g", "-nowarn", "-encoding", "UTF-8", *options]
        done = subprocess.run([*javac, "-d", folder / "classes", *sources], capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr

    return captured(f"{min(sources).stem}-classes-{recipe(home, sources, options)}", compile_into) / "classes"


def scenario_classes(home):
    return compiled(home, sorted(SCENARIO.glob("scenario/*.java")), "-source", "8", "-target", "8")


def hotspot(name, retake_if=()):
    """A core of the scenario. The word `seed7` picks a seed, and `ask` saves the JVM's own reports.

    `retake_if` holds tests of a core file, for states that depend on the collector's timing.
    """
    version, *words = name.split("-")
    home = java_home(version)
    options, variables = [], {"STAGE": " ".join(word for word in words if word in STAGES)}
    for word in words:
        if word.startswith("seed"):
            variables["SEED"] = word.removeprefix("seed")
        elif word in VARIABLES:
            variables |= VARIABLES[word]
        elif word not in STAGES:
            options += JVM_OPTIONS[word].split()
    if "churn" in words:
        retake_if = (*retake_if, _is_half_moved)

    def capture(folder):
        command = [SCENARIO / "capture", home, folder, *options]
        environment = os.environ | variables | {"CLASSES": str(scenario_classes(home))}
        for _ in range(RETAKES):
            done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
            if done.returncode:
                missing(f"cannot capture {name}: {done.stderr.strip()}")
            flaws = [flaw.__name__ for flaw in retake_if if flaw(folder / "core")]
            if not flaws:
                return
        pytest.fail(f"{name} was taken {RETAKES} times, and each had a flaw: {', '.join(flaws)}")

    sources = [SCENARIO / "capture", SCENARIO / "natives.c", *SCENARIO.rglob("*.java")]
    return captured(f"{name}-{recipe(home, sources, options, variables)}", capture)


def _is_half_moved(core):
    """A pause that is moving objects leaves no whole answer. The tests of the heap's shape take such cores too."""
    found = ddrshell.run(ddrshell.open(core), "!histogram --live")
    return any(record["kind"] == "problem" and "the dump was taken while" in record["message"] for record in found)


def folder_of(name):
    """`j9-8-gencon` is an OpenJ9 core; any other name is a HotSpot one. A path is a folder already."""
    if name == "sample":  # the one that ships with the project
        return ROOT / "sample_dumps" / "jdk25-zgc"
    if isinstance(name, Path):
        return name
    if name.startswith(("arm64-", "ppc64el-", "s390x-")):
        from support.emulated import emulated

        return emulated(name)
    return openj9(name.removeprefix("j9-")) if name.startswith("j9-") else hotspot(name)


def core_of(name):
    folder = folder_of(name)
    return folder / "core" if (folder / "core").exists() else folder / "core.zst"


def truth_of(name):
    return json.loads((folder_of(name) / "truth.json").read_text())


def sources_beside(core):
    """A core from another CPU has a link to the files of its machine."""
    sysroot = Path(core).with_name("sysroot")
    return Sources(sysroot=sysroot if sysroot.exists() else None)


def options_for(name):
    sysroot = sources_beside(core_of(name)).sysroot
    return ["--sysroot", str(sysroot)] if sysroot else []
