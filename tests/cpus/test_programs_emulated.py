"""Running threads, locals and a fatal error on other CPUs."""

import pytest

from support.cores import ROOT
from support.emulated import CPUS, emulated, more
from support.frames import BUSY_OPTIONS, LOCALS_OPTIONS, check_busy_threads, check_locals
from support.running import records, session_of

NAMES = [f"{cpu}-17-serial" for cpu in CPUS]
HOTSPOT = ROOT / "tests" / "hotspot"


@pytest.mark.parametrize("name", more(*(f"{cpu}-17" for cpu in CPUS), "arm64-25"))
def test_running_threads_walk_to_their_first_frame(name):
    """With a collector, so many emulated threads would nearly always be at a safepoint."""
    options = [*BUSY_OPTIONS, "-XX:+UnlockExperimentalVMOptions", "-XX:+UseEpsilonGC", "-Xmx1g"]
    vm = session_of(emulated(name, *options, source=HOTSPOT / "Busy.java", arguments=("1", "50"))).vm
    assert sum(thread.activity == "in Java" for thread in vm.threads.platform()) >= 10
    check_busy_threads(vm, 50)


@pytest.mark.parametrize("name", more(*NAMES))
def test_locals_have_their_names_and_values(name):
    vm = session_of(emulated(name, *LOCALS_OPTIONS, source=HOTSPOT / "Locals.java")).vm
    for thread in ("cold", "hot", "deoptimised"):
        check_locals(vm, thread)


@pytest.mark.parametrize("name", more(*NAMES))
def test_the_vms_own_fatal_error(name):
    source, options = ROOT / "tests" / "heap" / "Leaky.java", ("-Xmx16m", "-XX:+CrashOnOutOfMemoryError")
    folder = emulated(name, *options, source=source, arguments=("1000000",))
    first, *_ = records(folder, "!analyze", kind="finding")
    assert first["cause"] == "heap_exhausted" and first["summary"].startswith('"main" was refused 1,016 bytes')
