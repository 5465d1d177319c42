"""What is often assumed of a process, and need not hold: its thread ids, its launcher, its release."""

import copy
from pathlib import Path

from ddrshell.layout.vmstructs import VmStructsTypes
from support.altered import altered
from support.cores import core_of
from support.programs import program
from support.running import records, session_of, shell
from support.sample import SAMPLE, sample_session

SOURCE = Path(__file__).with_name("Contained.java")


def contained():
    variables = {"JAVA_TOOL_OPTIONS": "-Djdk.trackAllThreads=false"}
    return program(SOURCE, 21, "-Xshare:off", arguments=("two words",), variables=variables, contained=True)


def test_threads_are_paired_by_their_stacks_when_the_ids_differ():
    session = session_of(contained())
    assert session.thread("spinner").native_id not in session.core.threads
    found = records(contained(), "!stack spinner", "!threadmonitors spinner", "!registers spinner", "!nativestack main")
    assert next(record["method"] for record in found if record["kind"] == "frame") == "Contained.spin"
    assert [record["relation"] for record in found if record["kind"] == "thread_monitor"] == ["holds"]
    assert any(record["kind"] == "register" for record in found)
    assert not any(record["kind"] == "native_gap" for record in found)


def test_virtual_threads_that_nothing_tracks_are_found_in_the_heap():
    found = records(contained(), "!threads", "!stack virtual-2", "!leaks")
    assert [r["name"] for r in found if r["kind"] == "thread" and r["virtual"]] == [f"virtual-{n}" for n in range(3)]
    assert "Contained.rest" in [record["method"] for record in found if record["kind"] == "frame"]


def test_the_command_line_is_the_one_that_ran():
    (info,) = records(contained(), "!coreinfo")
    assert info["command_line"].endswith("/java -Xmx64m -Xss256k -cp app -Xshare:off Contained two words")
    assert info["vm_options"] == "-Djdk.trackAllThreads=false -Xmx64m -Xss256k -Xshare:off"


def test_a_release_that_was_not_checked_gets_a_warning(tmp_path):
    version = sample_session().vm.types.view("Abstract_VM_Version").address_of("_vm_major_version")
    later = core_of(altered("sample", tmp_path, {version: (29).to_bytes(4, "little")}))
    assert "JDK 29 has not been checked" in shell(later, "-c", "!threads").stderr
    assert shell(SAMPLE, "-c", "!threads").stderr == ""


def test_an_atomic_field_reads_as_its_value():
    vm = sample_session().vm
    tables = copy.deepcopy(vm.target.facts.get("hotspot.vmstructs", dict))
    for row in tables["fields"]:
        if row[:2] in (["Universe", "_collectedHeap"], ["ThreadsList", "_length"]):
            row[2] = f"Atomic<{row[2]}>"
    later = VmStructsTypes(vm.memory, tables)
    assert later.view("Universe").follow("_collectedHeap").type == "CollectedHeap"
    assert later.view("ThreadsSMRSupport").follow("_java_thread_list")["_length"] == len(vm.threads.platform())
