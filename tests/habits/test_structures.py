"""C structures, against jdmpview's answers and the JVM's own reports."""

import re
import struct

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from ddrshell.api.session import Session
from ddrshell.layout.conventions import NAMED, TAGGED
from ddrshell.layout.ddr import CONSTANT, FIELD, HEADER, NO_NAME, STRUCTURE, DdrTypes
from ddrshell.layout.shapes import Shapes
from ddrshell.layout.variables import Variable
from ddrshell.shell.completion import ShellCompleter
from ddrshell.target.memory import Extent, Memory
from support.cores import folder_of, truth_of
from support.openj9_model import DETAILED, jdmpview, poke, writable_vm
from support.running import session_of
from support.sample import ask, dispatcher_for, field_of, refusal
from support.thread_dump import reported_threads

J9 = "j9-17-gencon"
THEIR_FIELD = re.compile(r"^\t(0x\w+): (.*) (\w+) = (?:!(\w+) )?(0x\w+)(?: \(-?\d+\))?(?: // (.*))?$", re.MULTILINE)
LINK = re.compile(r"(!\w+(?: --as \S+)? 0x[0-9a-f]+)$", re.MULTILINE)
HOTSPOT = ["8-parallel-wide-ask", "11-g1-ask", "17-shenandoah-ask", "21-g1-align16-based-ask", "25-g1-compact-ask"]


def on(name, line, **options):
    answer = ask(line, session=session_of(name), **options)
    assert answer.status == 0, (line, answer.err or answer.out)
    return answer


def fields(name, line):
    return {found["name"]: found for found in on(name, line, as_json=True).records if found["kind"] == "field"}


def value(name, expression):
    return on(name, f"!print {expression}", as_json=True).records[0]


def holder(name=J9):
    return jdmpview(name.removeprefix("j9-"), "!j9vmthread").split()[1]


@pytest.mark.parametrize("name", DETAILED)
def test_a_thread_has_the_fields_that_jdmpview_shows(name):
    answer = jdmpview(name, "!j9vmthread")
    theirs, ours = THEIR_FIELD.findall(answer), fields(f"j9-{name}", answer.splitlines()[0])
    assert len(theirs) == answer.count("\n\t0x") > 100
    assert sorted(ours) == sorted(field for _, _, field, *_ in theirs)
    for offset, _, field, command, number, comment in theirs:
        found = ours[field]
        stored = int(found["value"], 16) if isinstance(found["value"], str) else found["value"] % (1 << 64)
        assert (found["offset"], stored) == (int(offset, 16), int(number, 16)), field
        if command == "j9object" and stored:
            link = on(f"j9-{name}", found["link"], as_json=True).records[0]
            assert (int(link["address"], 16), link["class"]) == (stored, comment.replace("/", "."))
        elif found["link"] and not found["link"].startswith("!hexdump"):
            assert found["link"].replace("_struct", "_") == f"!{command} {stored:#x}"


@pytest.mark.parametrize("name", ["j9-8-balanced", "j9-17-fullrefs-jit", "j9-21-gencon", *HOTSPOT, "25-zgc"])
def test_every_link_pastes_back(name):
    """All links of a thread and of the VM, and from there on two structures of each type that is reached."""
    session = session_of(name)
    thread = session.vm.threads.platform()[0].address
    starts = [f"!j9vmthread {thread:#x} --expand", "!j9class String"]
    if not name.startswith("j9-"):
        statics = (n for n in session.vm.types.names() if any(f.static for f in session.vm.types[n].fields.values()))
        starts = [f"!javathread {thread:#x} --expand", "!instanceklass String", *(f"!struct --as {n}" for n in statics)]
    pending, seen, followed = ["!findvm", *starts], set(), {}
    while pending:
        line = pending.pop(0)
        out = on(name, line).out
        command = line.rpartition(" 0x")[0] or line
        followed[command] = followed.get(command, 0) + 1
        if command not in ("!hexdump", "!elementinfo") and followed[command] <= 2:
            links = [link for link in LINK.findall(out) if link not in seen]
            assert len(LINK.findall(out)) == len(re.findall(r"  !\w+ ", out)), out
            seen.update(links)
            pending += links
    assert len(seen) > 100 and len(followed) > 50


@pytest.mark.parametrize("name", [J9, "8-parallel-wide-ask", "25-g1-compact-ask"])
def test_every_type_is_a_command_that_survives_any_bytes(name):
    session = session_of(name)
    junk = session.evaluate("scenario.Stage.specimen").as_address()
    types = field_of("!type", "name", session=session)
    assert len(types) > 200
    for ctype in filter(session.vm.types.fields, types):
        answer = ask(f"!struct --as {ctype} {junk:#x}", session=session)
        assert answer.status in (0, 4) and answer.out.startswith(ctype), answer.err


@pytest.mark.parametrize("name", HOTSPOT)
def test_hotspot_threads_agree_with_the_thread_dump(name):
    threads = reported_threads((folder_of(name) / "threads.txt").read_text())
    for thread in (thread for thread in threads if thread.name in ("holder", "blocked-0", "waiter-0")):
        found = fields(name, f"!JavaThread {thread.address:#x}")
        assert found["_thread_state"]["names"] == ["_thread_blocked"]
        assert found["_pending_exception"]["declared_in"] == "ThreadShadow"
        assert fields(name, found["_osthread"]["link"])["_thread_id"]["value"] == thread.native_id
        assert value(name, f"JavaThread({thread.address:#x})->_threadObj.name")["value"] == thread.name
        threads = []
    assert not threads


@pytest.mark.parametrize("name", [*HOTSPOT, "25-zgc"])
def test_hotspot_classes_symbols_and_arrays(name):
    found = fields(name, "!instanceklass scenario.Specimen")
    assert (found["_name"]["text"], found["_super"]["text"]) == ("scenario/Specimen", "scenario.Ancestor")
    assert found["_init_state"]["names"] == ["fully_initialized"]
    assert on(name, found["_java_mirror"]["link"]).out == on(name, "!elementinfo scenario.Specimen").out
    assert value(name, "Klass(scenario.Specimen)->_primary_supers[1]->_name")["text"] == "scenario/Ancestor"
    assert value(name, "InstanceKlass(String)->_local_interfaces->_data[0]")["text"] == "java.io.Serializable"
    assert "is outside the" in ask("!print InstanceKlass(String)->_methods->_data[9999]", session=session_of(name)).err
    header = on(name, "!oopdesc scenario.Stage.specimen").out
    assert "scenario.Specimen  !klass" in header


def test_flags_enums_and_relative_pointers():
    assert fields(J9, f"!j9vmthread {holder()}")["publicFlags"]["names"] == ["J9_PUBLIC_FLAGS_THREAD_PARKED"]
    rom = fields(J9, "!struct J9Class(String)->romClass")
    assert (rom["className"]["text"], rom["superclassName"]["text"]) == ("java/lang/String", "java/lang/Object")
    assert {"J9AccPublic", "J9AccFinal"} < set(rom["modifiers"]["names"])
    collector = f"MM_GCExtensionsBase(J9VMThread({holder()})->javaVM->gcExtensions)"
    assert value(J9, f"{collector}->gcModeString")["text"] == "-Xgcpolicy:gencon"
    assert value(J9, f"{collector}->configurationOptions._gcPolicy")["names"] == ["gc_policy_gencon"]


def test_each_convention_names_something_in_a_real_dump():
    unused = set(NAMED)
    for name in (J9, "25-g1-compact-ask", "8-parallel-wide-ask"):
        types = session_of(name).vm.types
        shapes = Shapes(types, 4)
        for field in (field for ctype in types.names() for field in types[ctype].fields.values()):
            if shapes.constants_for(field)[0]:
                unused -= {f"{field.owner}.{field.name}", field.type.replace("volatile", "").strip()}
    assert not unused
    constants = session_of(J9).vm.types.constants("J9Consts")
    assert list(TAGGED.values()) == [constants["J9_STARTPC_STATUS"] + 1, constants["J9_REQUIRED_CLASS_ALIGNMENT"]]


def test_tag_bits_are_removed_from_a_link():
    session = Session()
    vm = session._vm = writable_vm("17-gencon")
    method = vm.classes.named("scenario.Locks")[0].methods[0].address
    at = vm.types.view("J9Method", method).address_of("constantPool")
    pool = vm.memory.u64(at) & -16
    poke(vm.memory, at, pool | 2)
    assert f"(tag 0x2)  !j9constantpool {pool:#x}" in ask(f"!j9method {method:#x}", session=session).out
    header = ask("!struct --as J9Object scenario.Stage.specimen", session=session).out
    assert f"!j9class {vm.classes.named('scenario.Specimen')[0].address:#x}" in header


def test_bit_fields_and_floats():
    strings, offsets = b"", []
    for word in ("Packed", "low", "I32:13", "high", "I32:17", "flag", "U32:1", "ratio", "float", "LIMIT"):
        offsets.append(len(strings))
        strings += struct.pack("<H", len(word)) + word.encode()
    body = STRUCTURE.pack(offsets[0], NO_NAME, 8, 4, 1)
    body += b"".join(FIELD.pack(offsets[at], offsets[at + 1], 4 * (at == 7)) for at in (1, 3, 5, 7))
    body += CONSTANT.pack(offsets[9], 1)
    data = struct.pack("<If", -3 & 0x1FFF | 77 << 13 | 1 << 30, 1.5)
    shapes = Shapes(
        DdrTypes(Memory([Extent(64, 72, data, 0)]), HEADER.pack(1, len(body), len(strings), 1) + body + strings), 4
    )
    assert [member.value() for member in Variable(shapes, shapes.structure("Packed"), 64).members()] == [-3, 77, 1, 1.5]


def test_expressions_follow_c_fields_into_java_and_back():
    thread = f"j9vmthread({holder()})"
    assert value(J9, f"{thread}->threadObject.name")["value"] == "holder"
    assert value(J9, f"{thread}->javaVM->mainThread->omrVMThread->threadName")["text"] == "main"
    assert int(value(J9, f"{thread}->linkNext->linkPrevious")["value"], 16) == int(holder(), 16)
    assert value(J9, f"&{thread}->javaVM - {thread}")["value"] == 8
    assert value(J9, "J9Consts::J9_PUBLIC_FLAGS_VM_ACCESS")["value"] == 0x20
    count = truth_of(J9)["scenario.Stage.specimen"]["values"][".count"]
    assert field_of(
        "!hexdump &scenario.Stage.specimen.count 4 --unit 4 --format signed", "values", session=session_of(J9)
    ) == [[count]]


def test_a_pipeline_gives_the_thread_and_not_its_object():
    titles = [r["text"] for r in on(J9, "!threads ring | !j9vmthread", as_json=True).records if r["kind"] == "struct"]
    assert sorted(titles) == ["ring-0", "ring-1", "ring-2"]


def test_a_command_wins_over_a_type_and_links_go_round_it(tmp_path):
    (tmp_path / "osthread.py").write_text("from ddrshell.api import note\ndef run(session):\n    yield note('mine')")
    assert ask("!OSThread", plugins=(tmp_path,)).out == "mine\n"
    (link,) = LINK.findall(ask("!threads main | !javathread | grep _osthread", plugins=(tmp_path,)).out)
    assert ask(link, plugins=(tmp_path,)).out.startswith("OSThread at 0x")


def test_spellings_of_cpp_names():
    methods = "InstanceKlass(String)->_methods"
    assert ask(f"!Array<Method*> {methods}") == ask(f"!array_method {methods}") == ask(f"!struct {methods}")
    assert ask("!type HeapBlock::Header") == ask("!type heapblock__header")
    assert "_used" in ask("!type heapblock__header").out


def test_a_structure_that_runs_off_the_dump_says_which_fields_are_missing():
    memory = session_of(J9).memory
    end = next(extent.end for extent in memory.extents if not memory.readable(extent.end))
    answer = ask(f"!j9method {end - 16:#x}", session=session_of(J9))
    assert (answer.status, answer.out.count("<unreadable>"), answer.err.count("problem: J9Method.")) == (4, 2, 2)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("!JavaFra", ["!javaframeanchor"]),
        ("!type osthr", ["osthread"]),
        ("!javathread --ex", ["--expand"]),
        ("!print Klass(String)->_subk", ["Klass(String)->_subklass"]),
        ("info mm", ["mmap"]),
        ("!j9obj", ["!j9object"]),
        ("info thread hold", ["holder"]),
    ],
)
def test_completion(typed, offered):
    found = ShellCompleter(dispatcher_for()).get_completions(Document(typed), CompleteEvent())
    assert [completion.text for completion in found] == offered


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("!javathred 0x10", "did you mean !javathread"),
        ("!javathread", "needs an address"),
        ("!javathread 0", "is null"),
        ("!javathread 0x10", "cannot read 0x10: not mapped"),
        ("!struct 0x10", "needs a type"),
        ("!type JavaThred", "did you mean JavaThread"),
        ("!print Klass(String)->_nam", "did you mean _name"),
        ("!print Klass(Object)->_super->_name", "Klass(Object)->_super is null"),
        ("!print Klass(String)->_layout_helper[0]", "has no elements"),
        ("!print Klass::_name", "has no static field or constant"),
        ("!print Nothing(1)", "has no type Nothing"),
        ("!print &1", "is not a field"),
    ],
)
def test_a_slip_gets_one_line(line, words):
    assert words in refusal(line)
