"""Dump agents, build flags, run-time settings and threads' flags, against jdmpview and the options that were given."""

import re
import struct

from support.running import session_of
from support.sample import ask, sample_session
from support.traces import SCENARIO, answer, changed, jdmpview, with_formats


def test_dump_agents_are_jdmpviews():
    theirs = [
        dict(re.findall(r"(\w+)=(\S+?),?(?: |$)", text, re.M)) for text in jdmpview("!showdumpagents").split("-Xdump:")
    ]
    ours = answer(with_formats(), "!showdumpagents")
    assert [int(each.pop("dumpFn"), 16) for each in theirs[1:]] == [int(each["function"], 16) for each in ours]
    assert theirs[1:] == [dict(part.split("=") for part in each["option"].split(":", 2)[2].split(",")) for each in ours]
    types = {"core": "system", "heapdump": "heap", "javacore": "java", "Snap": "snap", "jitdump": "jit"}
    assert all(each["type"] == types[re.search(r"/(\w+)\.%Y", each["label"])[1]] for each in ours)


def test_build_flags_are_jdmpviews():
    theirs = {name: word == "true" for name, word in re.findall(r"^(\w+) = (\w+)", jdmpview("!buildflags"), re.M)}
    ours = {each["name"]: each["enabled"] for each in answer(with_formats(), "!buildflags")}
    theirs = {name: on for name, on in theirs.items() if not name.startswith("J9VM_ES_")}  # It respells two names.
    assert len(theirs) > 100 and {name: ours[name] for name in theirs} == theirs
    assert [each["value"] for each in answer(with_formats(), "!buildflags ^java_spec_version$")] == [25]


def test_the_soft_limit():
    session = with_formats()
    assert re.search(r"-Xsoftmx +\| +not set +\| +0 ", jdmpview("!runtimesettings"))
    assert [(each["initial"], each["current"]) for each in answer(session, "!runtimesettings")] == [(None, 0)]
    with changed(session, {session.vm.gc_extensions.address_of("softMx"): struct.pack("<Q", 32 << 20)}):
        assert answer(session, "!runtimesettings")[0]["current"] == 32 << 20


def test_flags_are_named_and_so_is_who_holds_exclusive_access():
    stop, *threads = answer(session_of(SCENARIO), "!threads flags")
    assert (stop["kind"], stop["reached"], stop["requester"]) == ("world_stop", True, "SIGQUIT Thread")
    flags = {each["name"]: each["flags"]["publicFlags"] for each in threads}
    assert [name for name in flags if "HALT_THREAD_EXCLUSIVE" not in flags[name]] == ["SIGQUIT Thread"]
    assert "THREAD_BLOCKED" in flags["blocked-0"] and "THREAD_WAITING" in flags["waiter-0"]
    assert "VM_ACCESS" in flags["SIGQUIT Thread"]


def test_a_thread_that_has_not_answered_is_named():
    session = with_formats()
    vm, main = session.vm, session.vm.types.view("J9VMThread", session.thread("main").address)
    state, access = (
        vm.types.constant("J9Consts", name) for name in ("J9_XACCESS_PENDING", "J9_PUBLIC_FLAGS_VM_ACCESS")
    )
    words = {vm.java_vm.address_of("exclusiveAccessState"): state, main.address_of("publicFlags"): access | 1}
    with changed(session, {address: struct.pack("<Q", word) for address, word in words.items()}):
        (stop,) = answer(session, "!threads flags", "world_stop")
    assert (stop["reached"], stop["unanswered"]) == (False, ["main"])


def test_hotspot_has_the_like():
    session = sample_session()
    threads = {each["name"]: each["flags"] for each in answer(session, "!threads flags", "thread_fields")}
    assert threads["blocked-0"]["_thread_state"] == ["_thread_blocked"]
    assert answer(session, "!buildflags assert")[0]["enabled"] is False
    assert [each["name"] for each in answer(session, "!runtimesettings")] == ["-XX:SoftMaxHeapSize"]
    assert [each["type"] for each in answer(session, "!showdumpagents")][:2] == ["log", "system"]
    flag = session.vm.types.view("JVMFlag", session.vm.flag_table._entries["HeapDumpOnOutOfMemoryError"])
    by_jcmd = {session.memory.u64(flag.address_of("_addr")): b"\1", flag.address_of("_flags"): b"\6"}
    with changed(session, by_jcmd):
        assert "heap on systhrow" in ask("!showdumpagents").out
        assert re.search("-XX:HeapDumpOnOutOfMemoryError +not set +true", ask("!runtimesettings").out)
