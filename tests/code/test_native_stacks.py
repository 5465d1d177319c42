"""Native stacks against gdb, the crash log and the Java stacks."""

import re

import pytest

from ddrshell.analysis.native.unwinder import Unwinder
from ddrshell.api.session import Session
from support.altered import altered
from support.cores import core_of, folder_of, java_home
from support.gdb import gdb_stacks
from support.running import records, session_of, text

CRASHES = ["25-g1-crash", "8-g1-crash"]


@pytest.mark.parametrize("name", CRASHES)
def test_every_thread_agrees_with_gdb_as_far_as_gdb_can_go(name):
    session, expected = session_of(name), gdb_stacks(java_home(name.split("-")[0]) / "bin" / "java", core_of(name))
    assert expected.keys() == session.core.threads.keys()
    for number, theirs in expected.items():
        frames = session.service(Unwinder).stack(number).frames
        pcs = [None if frame.signal else frame.pc for frame in frames]
        # gdb is lost after the first frame of generated code.
        generated = next((at for at, frame in enumerate(frames) if frame.java or not frame.name.module), None)
        assert pcs == theirs if generated is None else pcs[: generated + 1] == theirs[: generated + 1]
    assert not session.problems.drain()


def test_frames_beyond_java_agree_with_the_crash_log():
    log = next(folder_of("25-g1-crash").glob("hs_err*.log")).read_text().partition("Java frames:")[0]
    expected = re.findall(r"^[CV]  \[(\S+)\+\w+\]  ([\w:]+).*\+(0x\w+)$", log, re.MULTILINE)
    frames = records("25-g1-crash", "!nativestack", kind="native_frame")
    (signal,) = [frame for frame in frames if frame["frame_kind"] == "signal"]
    assert (signal["signal"], signal["fault_address"]) == ("SIGSEGV", "0x1230")
    named = [frame for frame in frames[signal["depth"] :] if frame["module"] and frame["symbol"]]
    ours = [(frame["module"], frame["symbol"].partition("(")[0], hex(frame["offset"])) for frame in named]
    assert len(expected) > 4 and ours[: len(expected)] == expected


@pytest.mark.parametrize("name", [*CRASHES, "11-g1-ask", "17-zgc", "21-g1-ask", "21-g1-gcore"])
def test_each_stack_has_its_java_frames_and_ends_where_the_thread_began(name):
    session = session_of(name)
    unwinder, ends = session.service(Unwinder), set()
    for thread in unwinder.threads():
        stack = unwinder.stack(thread)
        assert stack.gap is None and not any(frame.guessed or frame.gap for frame in stack.frames), thread
        ends.add(stack.frames[-1].pc)
        if not isinstance(thread, int):
            mounted = [each for each in session.vm.threads.virtual() if each.carrier is thread]
            java = [frame.method for each in (*mounted, thread) for frame in session.vm.threads.frames(each)]
            assert [frame.java.method for frame in stack.frames if frame.java] == java
    assert len(ends) == 2  # The program's entry, and clone.
    assert not session.problems.drain()


def test_native_frames_lie_between_two_runs_of_java_frames():
    frames = records("25-g1-crash", "!nativestack hot-holder", kind="native_frame")
    names = [frame["method"] or frame["symbol"] or "" for frame in frames]
    between = names[names.index("scenario.Locks.rest") : names.index("scenario.Natives.passOrCall")]
    assert "call_stub" in between and between[-1] == "Java_scenario_Natives_passOrCall"


def test_a_thread_that_is_not_javas_is_given_by_kernel_id():
    frames = records("25-g1-crash", "!nativestack --all", kind="native_frame")
    (frame,) = [frame for frame in frames if frame["symbol"] == "VMThread::run()"]
    shown = text("25-g1-crash", f"!nativestack {frame['native_id']}")
    assert "not a Java thread" in shown and "VMThread::run+" in shown
    assert "no thread has" in records("25-g1-crash", "!nativestack 999999999", status=1)[0]["message"]


def test_openj9_gives_the_saved_context_and_says_what_is_missing():
    found = records("j9-8-crash", "!nativestack")
    frames = [each for each in found if each["kind"] == "native_frame" and not each["guessed"]]
    names = [frame["signal"] or frame["method"] or frame["symbol"] or frame["module"] for frame in frames]
    assert names[1:] == [
        *("SIGSEGV", "Java_scenario_Natives_writeTo", "libj9vm29.so"),
        *("scenario.Natives.writeTo", "scenario.Stage.main"),
    ]
    assert any("unwind tables of libj9vm29.so" in each["message"] for each in found if each["kind"] == "native_gap")
    assert "does not have this thread's registers" in text("j9-8-crash", "!nativestack hot-holder")


def test_without_unwind_tables_frames_are_guessed_and_marked(monkeypatch):
    true = session_of("25-g1-crash").service(Unwinder).stack(next(iter(session_of("25-g1-crash").core.threads)))
    monkeypatch.setattr("ddrshell.target.unwinding.lookup.fde_at", lambda *_: None)
    session = Session(core_of("25-g1-crash"))
    frames = session.service(Unwinder).stack(next(iter(session.core.threads))).frames
    # The caller of the call stub is known without tables.
    certain = [frame.name.brief for frame in frames[1:] if frame.name and frame.name.module and not frame.guessed]
    assert [name.partition("+")[0] for name in certain] == ["JavaCalls::call_helper"]
    assert [frame.signal.info.fault_address for frame in frames if frame.signal] == [0x1230]
    in_jvm = [
        frame.pc for frame in true.frames if frame.java or str(frame.name).startswith(("Java", "VMError", "jni_"))
    ]
    assert set(in_jvm) <= {frame.pc for frame in frames}


def test_a_smashed_return_address_does_not_hide_the_java_frames(tmp_path):
    session = session_of("25-g1-crash")
    frames = session.service(Unwinder).stack(next(iter(session.core.threads))).frames
    (context,) = [frame.signal for frame in frames if frame.signal]
    folder = altered("25-g1-crash", tmp_path, {context.registers["rsp"]: b"AAAAAAAA"})
    shown = text(folder, "!nativestack")
    assert re.search(r"0x4141414141414141 +not in any code.*Stage\.main.*JavaMain", shown, re.DOTALL)
    (folder / "core").unlink()
