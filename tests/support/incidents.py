"""Cores of the staged incidents in sample_dumps/incidents."""

import json
import shutil
import subprocess

import ddrshell
from support.cores import (
    JVM_OPTIONS,
    OPENJ9_FOLDER,
    RETAKES,
    ROOT,
    captured,
    compiled,
    core_of,
    full_tier,
    java_home,
    missing,
    recipe,
)

KIT = ROOT / "sample_dumps" / "incidents"
FOLDERS = (KIT, KIT / "variations", KIT / "faults")
KITS = {name: kit for kit in FOLDERS for name in json.loads((kit / "expected.json").read_text())}
EXPECTED = {name: json.loads((kit / "expected.json").read_text())[name] for name, kit in KITS.items()}
FIELD = KIT / "field"
IN_THE_FIELD = json.loads((FIELD / "expected.json").read_text())
AFTERMATH = KIT / "aftermath"
IN_THE_AFTERMATH = json.loads((AFTERMATH / "expected.json").read_text())
WAITS = json.loads((KIT / "waits" / "expected.json").read_text())
LEDGER = json.loads((KIT / "ledger" / "expected.json").read_text())
SIGNALS = json.loads((KIT / "signals" / "expected.json").read_text())
REPORTED = {KIT / kit: json.loads((KIT / kit / "expected.json").read_text()) for kit in ("servers", "clusters")}
ON_OPENJ9 = "ClassInit DirectMemory Finalizers HugeArray Idle JoinCycle LoaderLeak StarvedPool"

# What else is wrong: these programs run until the heap is exhausted, and those fill the metaspace with loaders.
ALSO = {
    "Backtracking": "bottleneck",
    **dict.fromkeys(("ClassValueLeak", "Events", "Finalizers", "HeapLeak", "QueueBacklog"), "heap_exhausted"),
    **dict.fromkeys(("Metaspace", "Proxies"), "loader_leak"),
}


def causes_of(name):
    """The causes of all of its findings, in order."""
    return list(filter(None, [EXPECTED[name]["cause"], ALSO.get(name)]))


def runs_on(name, jdk):
    return str(jdk) in EXPECTED[name].get("only", str(jdk)).split()


def incident(name, jdk=21, collector="g1", hprof=False):
    """The folder of its core. `jdk` may be "j9"."""
    if jdk == "j9":
        full_tier()
        folder = OPENJ9_FOLDER.with_name("incidents") / "openj9" / name
        return folder if folder.exists() else missing(f"no OpenJ9 core in {folder}; set DDRSHELL_OPENJ9_CORES")
    others = {FIELD: IN_THE_FIELD, AFTERMATH: IN_THE_AFTERMATH}
    others |= {KIT / "waits": WAITS, KIT / "signals": SIGNALS, KIT / "ledger": LEDGER} | REPORTED
    home, kit = java_home(jdk), KITS.get(name) or next(kit for kit, cases in others.items() if name in cases)
    expected = others.get(kit, EXPECTED)[name]
    options = JVM_OPTIONS[collector].replace(" -Xmx128m", "")

    def capture(folder):
        command = [KIT / "capture", home, folder, name, "--kit", kit, f"--options={options}", *["--hprof"] * hprof]
        command += ["--classes", compiled(home, list(kit.glob("*.java")))]
        for _ in range(RETAKES):  # A JVM with a full code cache may die before it is dumped.
            done = subprocess.run(command, capture_output=True, text=True, timeout=300)
            if not done.returncode:
                return
        missing(f"cannot capture {name}: {done.stderr.strip()}")

    key = recipe(home, [KIT / "capture", *kit.glob("*.java")], options, expected, *["hprof"] * hprof)
    return captured(f"{name}-{jdk}-{collector}-{key}", capture) / name


def judged_once(name, command):
    """The records of a command, on a core that only one test reads. It is deleted then, to spare the disk."""
    folder = incident(name)
    records = ddrshell.run(ddrshell.open(core_of(folder)), command)
    shutil.rmtree(folder.parent)
    return records
