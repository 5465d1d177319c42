"""Running threads, locals, a fatal error and G1's bitmaps on other CPUs."""

import pytest

from support.cores import ROOT, wide
from support.emulated import CPUS, emulated
from support.frames import BUSY_OPTIONS, LOCALS_OPTIONS, check_busy_threads, check_locals
from support.programs import printed
from support.running import records, session_of

NAMES = [f"{cpu}-17-serial" for cpu in CPUS]
HOTSPOT, HEAP = ROOT / "tests" / "hotspot", ROOT / "tests" / "heap"


@pytest.mark.parametrize("name", wide(*(f"{cpu}-17" for cpu in CPUS), "arm64-25"))
def test_running_threads_walk_to_their_first_frame(name):
    """With a collector, so many emulated threads would nearly always be at a safepoint."""
    options = [*BUSY_OPTIONS, "-XX:+UnlockExperimentalVMOptions", "-XX:+UseEpsilonGC", "-Xmx1g"]
    vm = session_of(emulated(name, *options, source=HOTSPOT / "Busy.java", arguments=("1", "50"))).vm
    assert sum(thread.activity == "in Java" for thread in vm.threads.platform()) >= 10
    check_busy_threads(vm, 50)


@pytest.mark.parametrize("name", wide(*NAMES))
def test_locals_have_their_names_and_values(name):
    vm = session_of(emulated(name, *LOCALS_OPTIONS, source=HOTSPOT / "Locals.java")).vm
    for thread in ("cold", "hot", "deoptimised"):
        check_locals(vm, thread)


@pytest.mark.parametrize("name", wide(*NAMES))
def test_the_vms_own_fatal_error(name):
    source, options = HEAP / "Leaky.java", ("-Xmx16m", "-XX:+CrashOnOutOfMemoryError")
    folder = emulated(name, *options, source=source, arguments=("1000000",))
    first, *_ = records(folder, "!analyze", kind="finding")
    assert first["cause"] == "heap_exhausted" and first["summary"].startswith('"main" ran out of heap for 1,016 bytes')


@pytest.mark.parametrize("name", wide("s390x-17-g1"))
def test_a_big_endian_map_of_committed_regions_that_is_longer_than_a_word(name):
    folder = emulated(name, "-Xms4m", "-Xmx200m", source=HEAP / "Shrinking.java")
    figures, found = printed(folder, "threads.txt"), records(folder, "!heap")
    assert int(figures["committed"]) < int(figures["peak"])
    assert [record for record in found if record["kind"] == "problem"] == []
    assert [record["committed"] for record in found if record["kind"] == "heap_total"] == [int(figures["committed"])]


@pytest.mark.parametrize("name", wide("s390x-17-g1"))
def test_a_big_endian_mark_bitmap_tells_objects_from_dead_remains(name):
    options = ("-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxTenuringThreshold=0")
    folder = emulated(name, *options, source=HEAP / "Unloading.java")
    figures, found = printed(folder, "threads.txt"), records(folder, "!histogram --all")
    assert int(figures["unloaded"]) > 0
    assert [record for record in found if record["kind"] == "problem"] == []
    counts = {record["class"]: record["count"] for record in found if record["kind"] == "class_count"}
    assert counts["Unloading$Kept"] == int(figures["kept"]) and "Unloading$Doomed" not in counts
