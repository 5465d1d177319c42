"""!jitstack, !findstackvalue, the commands on a pc, continuations' stacks and !compilequeue."""

import re
from pathlib import Path

import pytest

from ddrshell.model.classes import NATIVE
from support.altered import altered
from support.cores import compiled, java_home, wide
from support.openj9_model import javacore
from support.programs import program
from support.running import session_of
from support.sample import ask, refusal
from support.transcript import RECORDED, answer, dotted, pointer, recorded

HERE = Path(__file__).parent
WITH_COMPILED_FRAMES = ["j9-8-jit", "j9-11-tomcat-aot", RECORDED, "sample", "8-g1-ask"]
WITH_COMPILED_FRAMES += wide(
    "j9-11-code-caches", "j9-11-compiled-locks", "j9-17-fullrefs-jit", "j9-8-crash", "27-g1-ask"
)
WALKED = re.compile(r"JIT frame: .* pc = (\w+), unwindSP = (\w+),.* jitInfo = (\w+)\n.*Method: (\S+)")


def names(frames):
    return [frame["method"] + frame["signature"] for frame in frames]


def test_a_continuation_has_jdmpviews_frames_and_slots():
    ((line, theirs),) = recorded("!continuationstack ")
    methods = [dotted(name) for name in re.findall(r"!j9method \w+ +(\S+)", theirs)]
    assert names(answer(line, "frame")) == methods
    ((line, theirs),) = recorded("!continuationstackslots")
    slots = {pointer(at): pointer(word) for at, word in re.findall(r"-Slot: [at]\d+\[(\w+)\] = (\w+)", theirs)}
    ours = {slot["slot"]: slot["word"] for slot in answer(line, "slot")}
    assert len(slots) > 20 and slots.items() <= ours.items()


def test_each_of_jdmpviews_links_to_a_continuation_names_its_thread():
    ((_, theirs),) = recorded("!vthreads")
    for structure, obj, name in re.findall(r"!j9vmcontinuation (\w+) !j9object (\w+) .* - (\S+)", theirs):
        for address in (structure, obj):
            assert {frame["thread"] for frame in answer(f"!continuationstack {address}", "frame")} == {name}


def test_a_continuation_names_its_thread_on_hotspot():
    session = session_of("sample")
    thread = session.threads(virtual=True)[0]
    line = f"!continuationstack {session.wrap(thread.object).cont.address:#x}"
    assert ask(line, session=session) == ask(f"!stack {thread.name}", session=session)


def test_a_stack_from_the_sp_and_pc_that_jdmpview_shows():
    walk = dict(recorded("!stackslots"))["!stackslots 0x1c5600"]
    pc, sp, metadata, _ = list(WALKED.finditer(walk))[-1].groups()
    rest = walk[walk.index("JIT inline frame") :]
    storage = re.findall(r"New ELS = (\w+)", walk)[0]
    for places in (f"{sp},{pc}", f"{sp},{pc},{storage}"):
        records = answer(f"!jitstackslots 0x1c5600,{places}")
        frames = [record for record in records if record["kind"] == "frame"]
        assert names(frames) == [dotted(name) for name in re.findall(r"Method: (\S+)", rest)]
        typed = {record["slot"]: record["word"] for record in records if record["kind"] == "slot" and record["type"]}
        assert {
            (pointer(at), pointer(word)) for at, word in re.findall(r"O-Slot.*\[(\w+)\] = (\w+)", rest)
        } <= typed.items()
    piped = answer("!jitstack hot-holder | !jitmetadatafrompc --brief", "compiled_method")
    assert piped[-1]["address"] == pointer(metadata)
    assert [each["address"] for each in piped].count(pointer(metadata)) == 1  # Its inlined frames have the same pc.


@pytest.mark.parametrize("core", WITH_COMPILED_FRAMES)
def test_a_walk_from_any_compiled_frame_is_the_rest_of_its_stack(core):
    session, walks = session_of(core), 0
    for thread in session.threads(virtual=False):
        frames = session.frames(thread)
        places = [(frame.method, frame.bci, frame.sp) for frame in frames]
        for depth, frame in enumerate(frames):
            if frame.kind == "compiled" and not frame.approximate:
                first = next(at for at, other in enumerate(frames) if (other.sp, other.pc) == (frame.sp, frame.pc))
                again = session.vm.threads.frames_from(thread, frame.sp, frame.pc, None)
                assert [(each.method, each.bci, each.sp) for each in again] == places[first:], (thread, depth)
                walks += 1
    assert walks and not session.problems.drain()


def test_it_walks_what_a_damaged_thread_hides(tmp_path):
    session = session_of("j9-8-jit")
    thread = session.thread("hot-holder")
    whole = answer("!jitstack hot-holder", "frame", session)
    first = next(depth for depth, frame in enumerate(whole) if frame["method"].endswith("hotInner"))
    saved = session.vm.types.view("J9VMThread", thread.address)
    core = altered(
        "j9-8-jit", tmp_path, {saved.address_of("pc"): b"\x41" * 8, saved.address_of("literals"): b"\x41" * 8}
    )
    assert answer("!stack hot-holder", "frame", core, status=4) == []
    start = whole[first]
    assert names(answer(f"!jitstack hot-holder,{start['sp']},{start['pc']}", "frame", core)) == names(whole[first:])


@pytest.mark.parametrize("core", [RECORDED, "sample"])
def test_a_pc_that_is_no_return_address_gives_an_approximate_frame(core):
    whole = answer("!jitstack hot-holder", "frame", core)
    depth, frame = next((depth, frame) for depth, frame in enumerate(whole) if frame["frame_kind"] == "compiled")
    code = session_of(core).vm.code
    listing = answer(f"!disassemble {frame['pc']} --limit 40", "instruction", core)
    later = next(at for each in listing if (at := int(each["address"], 16)) > int(frame["pc"], 16))
    assert code.at(later).method.full_name == frame["method"]
    frames = answer(f"!jitstack hot-holder,{frame['sp']},{later:#x}", "frame", core)
    assert frames[0]["approximate"] and names(frames)[depth - len(whole) :] == names(whole[depth:])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("!jitstack main,0x10", "Usage: !jitstack THREAD,SP,PC[,ELS]"),
        ("!jitstack main --sp 0x10", "go together"),
        ("!jitstack main,0x10,0x20", "0x10 is not in the stack of main"),
        ("!findstackvalue 0x1ffffffffffffffff", "0x1ffffffffffffffff"),
        ("!continuationstack 0x1238", "no thread has"),
    ],
)
def test_misuse_is_named(line, words):
    assert words in refusal(line)


def test_a_value_is_where_jdmpview_finds_it():
    session = session_of(RECORDED)
    for line, theirs in recorded("!findstackvalue"):
        expected = {
            (session.thread(f"0x{part.split()[0]}").name, pointer(slot))
            for part in theirs.split("!j9vmthread ")[1:]
            for slot in re.findall(r"Found at (\w+)", part)
        }
        assert {(place["thread"], place["address"]) for place in answer(line, "stack_value")} == expected


@pytest.mark.parametrize("core", ["j9-8-jit", RECORDED, "sample", "25-g1-ask"])
def test_a_value_is_found_in_every_slot_that_holds_it(core):
    """That includes the frames of unmounted virtual threads, which jdmpview does not search."""
    session = session_of(core)
    for thread in [session.thread("holder"), *session.threads(virtual=True)[:1]]:
        slots = [slot for slot in answer(f"!stackslots {thread.name}", "slot", core) if slot["object"]]
        wanted = slots[-1]["object"]
        places = {place["address"] for place in answer(f"!findstackvalue {wanted}", "stack_value", core)}
        assert {slot["slot"] for slot in slots if slot["object"] == wanted} <= places
    assert "No stack holds" in answer("!findstackvalue 0x1234567812345678", "note", core)[0]["message"]


def test_the_metadata_is_jdmpviews():
    ((line, theirs),) = recorded("!jitmetadatafrompc")
    records = answer(line)
    assert records[0]["address"] == pointer(re.search(r"Table at (\w+)", theirs)[1])
    ours = {record["name"]: record["value"] for record in records if record["kind"] == "field"}
    fields = re.findall(r"(\w+) = (?:!\w+ )?(0x\w+)", theirs)
    assert len(fields) > 25
    for name, value in fields:
        assert ours[name] in (int(value, 16), pointer(value)), name


def test_a_bytecode_pc_has_jdmpviews_method():
    for line, theirs in recorded("!findmethodfrompc"):
        ours = answer(line, "position")
        if found := re.search(r"!j9method (\w+) .*\n.* = (\w+)", theirs):
            assert [(each["address"], each["bci"]) for each in ours] == [(pointer(found[1]), int(found[2], 16))]
        else:  # jdmpview does not know compiled code.
            assert [each["method"].split(".")[-1] for each in ours] == ["hotInner", "hotOuter", "access$300"]
    assert "No loaded method" in answer("!findmethodfrompc 0x1230", "note")[0]["message"]


@pytest.mark.parametrize("core", ["j9-8-jit", "j9-11-tomcat-aot", "sample", "8-g1-ask"])
def test_a_pc_stands_for_what_its_frame_shows(core):
    session = session_of(core)
    frames = [frame for thread in session.threads(virtual=False) for frame in session.frames(thread)]
    compiled_frames = {frame.pc: frame for frame in frames if frame.kind == "compiled" and not frame.approximate}
    assert compiled_frames
    for pc, frame in compiled_frames.items():
        last = answer(f"!findmethodfrompc {pc:#x}", "position", core)[-1]
        assert (last["method"], last["bci"], last["inlined"]) == (frame.method.full_name, frame.bci, False)
    frame = next(frame for frame in frames if frame.kind == "interpreted" and frame.bci)
    (position,) = answer(f"!findmethodfrompc {frame.method.bytecode_start + frame.bci:#x}", "position", core)
    assert (position["method"], position["line"]) == (frame.method.full_name, frame.line)


def test_the_crashed_compilation_is_the_javacores():
    work, *waiting = answer("!compilequeue", "compile_task", "j9-25-jit-crash")
    assert names([work]) == [dotted(re.search(r"Compiling method: (\S+)", javacore("25-jit-crash"))[1])]
    assert (work["state"], work["level"], work["thread"]) == ("compiling", "cold", "JIT Compilation Thread-000")
    assert [request["state"] for request in waiting] == ["queued"]


@pytest.mark.parametrize("core", ["j9-8-jit", "j9-11-tomcat-aot", "j9-25-jit-crash", *wide("j9-11-redefined")])
def test_the_queue_has_the_methods_that_are_marked_as_queued(core):
    """The VM marks each method that waits for its first compilation in its J9Method too."""
    vm = session_of(core).vm
    mark = vm.types.constant("J9Consts", "J9_JIT_QUEUED_FOR_COMPILATION")
    methods = (address for each in vm.classes.all() for address in each.method_addresses)
    marked = {hex(address) for address in methods if vm.types.view("J9Method", address)["extra"] == mark}
    records = answer("!compilequeue --all", "compile_task", core)
    waiting = [each for each in records if each["state"] == "queued" and not each["recompilation"]]
    # The VM marks neither a native method, nor the template from which it compiles a method handle's thunk.
    plain = [each for each in waiting if not vm.classes.method_at(int(each["address"], 16)).modifiers & NATIVE]
    first_time = {each["address"] for each in plain if "_thunkArchetype_" not in each["method"]}
    assert first_time <= marked <= {each["address"] for each in records}


def test_a_broken_queue_keeps_its_start(tmp_path):
    requests = [each for each in answer("!compilequeue --all", "compile_task", "j9-11-tomcat-aot") if each["request"]]
    wrong_method, wrong_link = (int(requests[at]["request"], 16) for at in (1, 5))
    core = altered("j9-11-tomcat-aot", tmp_path, {wrong_method + 24: b"\x48" * 8, wrong_link: b"\x48" * 8})
    kept = [each for each in answer("!compilequeue --all", "compile_task", core, status=4) if each["request"]]
    assert kept == [requests[0], *requests[2:6]]


@pytest.mark.parametrize("jdk", [25, *wide(17, 21, 27)])
def test_hotspots_queues_are_what_jcmd_prints(jdk):
    boot = compiled(java_home(jdk), [HERE / "whitebox" / "WhiteBox.java"])
    options = (f"-Xbootclasspath/a:{boot}", "-XX:+UnlockDiagnosticVMOptions", "-XX:+WhiteBoxAPI", "-XX:+UseSerialGC")
    core = program(HERE / "Queued.java", jdk, *options, ask=["Compiler.queue"])
    current, _, waiting = (core / "Compiler.queue.txt").read_text().partition("C1 compile queue")
    records = answer("!compilequeue --all", "compile_task", core)
    for state, text in (("compiling", current), ("queued", waiting)):
        theirs = [(f"{owner}.{name}", tier) for tier, owner, name in re.findall(r"(\d) +(\S+)::(\S+)", text)]
        ours = [(each["method"], each["level"][5]) for each in records if each["state"] == state]
        # Answering jcmd may have made more methods hot.
        assert theirs and ours[: len(theirs)] == theirs
