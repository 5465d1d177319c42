"""Trace buffers and Snap files, against the JDK's trace formatter, jdmpview, and the VM's own javacores."""

import re
import shutil
import struct
import tarfile
from itertools import pairwise

import pytest

from ddrshell.api.session import Session
from ddrshell.arch.byte_order import BIG, LITTLE
from ddrshell.backends.tracing.header import Processor, TraceHeader, encoded
from ddrshell.target.sources import Sources
from support.cores import OPENJ9, OPENJ9_25, OPENJ9_BUSY, folder_of, narrowed
from support.running import session_of
from support.sample import ask, refusal
from support.traces import SCENARIO, answer, changed, formats, formatted, jdmpview, with_formats

JIT_CRASH, ABORT = "j9-25-jit-crash", "j9-8-memtag-abort"
IN_CI = ("8-gencon", "8-memtag-abort", "11-concurrent-scavenge", "17-gencon", "21-gencon", "25-heap-leak")
EVERY = [*OPENJ9, *OPENJ9_BUSY, *OPENJ9_25]


def snap(name, with_dat=True):
    return Session(folder_of(name) / "Snap.trc", Sources(java_home=formats() if with_dat else None))


def text_of(session, line):
    done = ask(line, session=session)
    assert done.status == 0, done.err
    return done.out


@pytest.mark.parametrize("name", OPENJ9_25)
def test_a_snap_file_reads_as_the_formatter_has_it(name):
    text = (folder_of(f"j9-{name}") / "Snap.txt").read_text()
    theirs, ours = formatted(text), formatted(text_of(snap(f"j9-{name}"), "!snapformat"))
    assert len(theirs) > 200 and ours[: len(theirs)] == theirs
    assert ours == theirs or len(text.splitlines()) >= 400  # A longer text is cut off there.
    assert {each[1] for each in ours} == {int(word, 16) for word in re.findall(r"^ {8}(0x\w{16}) ", text, re.MULTILINE)}


def test_a_core_reads_as_jdmpview_has_it():
    session = session_of(SCENARIO)
    theirs = formatted(jdmpview("!snapformat -d /opt/j9/jdk25/lib"))
    ours = formatted(text_of(session, f"!snapformat -d {formats()}"))
    head = sum(each in ours[:100] for each in theirs)  # The middle of the answer is cut out.
    assert 0 < head < len(theirs) and theirs == ours[:head] + ours[head - len(theirs) :]
    theirs = formatted(jdmpview("!snapformat -d /opt/j9/jdk25/lib -t 0x1c5600"))
    assert theirs == formatted(text_of(session, f"!snapformat -d {formats()} -t 0x1c5600"))
    for line in ("!trace hot-holder", "!threads hot-holder | !snapformat"):
        assert theirs == formatted(text_of(with_formats(), line))


@pytest.mark.parametrize("name", narrowed(EVERY, set(EVERY) - set(IN_CI)))
def test_every_release_holds_together(name, tmp_path):
    session = session_of(f"j9-{name}")
    tracepoints = answer(session, "!trace --all", "tracepoint")
    assert all(earlier["time"] <= later["time"] for earlier, later in pairwise(tracepoints))
    assert 0 < tracepoints[-1]["uptime"] <= session.vm.vitals.clock().uptime + 0.05
    living = {hex(thread.address): thread.name for thread in session.threads(virtual=False)}
    assert all(living[each["address"]] == each["thread"] for each in tracepoints if each["address"])
    assert len(answer(session, "!events --all", "event")) == len(tracepoints)
    # The javacore was written later, and has the collector's history with the newest first.
    history = re.findall(r"^3STHSTTYPE .* GMT (\S+)", (folder_of(f"j9-{name}") / "javacore.txt").read_text(), re.M)
    ours = [each["tracepoint"] for each in tracepoints if each["thread_id"] == "0x0" and each["component"] != "dg"]
    assert not history or history[::-1] == ours[-len(history) :]
    answer(session, f"!snaptrace {tmp_path / 'Snap.trc'}")
    again = answer(Session(tmp_path / "Snap.trc"), "!trace --all", "tracepoint")
    assert [(each["time"], each["raw"]) for each in again] == [(each["time"], each["raw"]) for each in tracepoints]
    for line in ("!tpconfig all", "!runtimesettings", "!buildflags", "!threads flags"):
        assert answer(session, line)
    assert {"system", "java", "snap"} <= {each["type"] for each in answer(session, "!showdumpagents")}


def test_an_extracted_file_has_the_header_that_the_vm_writes(tmp_path):
    (wrote,) = answer(session_of(SCENARIO), f"!snaptrace {tmp_path / 'x.trc'}")
    ours, theirs = (
        (folder / name).read_bytes() for folder, name in [(tmp_path, "x.trc"), (folder_of(SCENARIO), "Snap.trc")]
    )
    assert f"{wrote['buffers']} trace buffers extracted" in jdmpview("!snaptrace extracted.trc")
    assert (len(ours), ours[: -34 * 8192]) == (len(theirs), theirs[: -34 * 8192])
    assert "is a dump" in ask(f"!trace > {tmp_path / 'x.trc'}", session=session_of(SCENARIO)).err


def test_components_and_tracepoints_are_jdmpviews():
    session = with_formats()
    assert [each["name"] for each in answer(session, "!tpconfig", "trace_component")] == jdmpview("!tpconfig").split()
    enabled = answer(session, "!tpconfig j9jit")
    lines = [f"{each['component']}.{each['number']} = {' '.join(each['destinations'])}" for each in enabled]
    assert lines == jdmpview("!tpconfig j9jit").splitlines()
    assert enabled[2]["format"] == "(%s) Compiling %s"


def test_without_formats_it_gives_ids_and_raw_arguments():
    text = text_of(snap(JIT_CRASH, with_dat=False), "!trace -s j9jit.2,j9vm.682")
    assert re.search(r'j9jit\.2 +- +"cold" "scenario/Pricing.margin\(JI\)J"', text)
    assert "0x14a00 0x41c0000 0x1b8900 0x1b8918 0x1 0x0 0x7fbdcf57bb70 0x0" in text  # as Snap.txt has them
    assert "--java-home" in text


def test_formats_as_windows_saves_them_serve_and_those_that_do_not_fit_are_not_used(tmp_path):
    text = (formats() / "J9TraceFormat.dat").read_text().replace("while compiling %s", "while compiling %s at %p")
    (tmp_path / "J9TraceFormat.dat").write_text(f"\n{text}\n", encoding="utf-8-sig", newline="\r\n")
    *_, started, crashed, remark = answer(snap(JIT_CRASH, False), f"!trace -d {tmp_path} -s j9jit")
    assert (started["message"], crashed["message"]) == ("(cold) Compiling scenario/Pricing.margin(JI)J", None)
    assert "do not fit 1 of them" in remark["message"]


@pytest.mark.parametrize(
    ("selection", "test"),
    [
        ("j9mm.50-64,j9trc", lambda name, _: re.fullmatch(r"j9mm\.(5\d|6[0-4])|j9trc\.\d+", name)),
        ("'!(j9jit|j9shr)&all{exit}'", lambda name, kind: kind == "Exit" and not name.startswith(("j9jit", "j9shr"))),
        ("j9vm{entry}", lambda name, kind: kind == "Entry" and name.startswith("j9vm.")),
    ],
)
def test_a_filter(selection, test):
    expected = [each for each in formatted(text_of(with_formats(), "!snapformat")) if test(each[2], each[3])]
    assert formatted(text_of(with_formats(), f"!snapformat -s {selection}")) == expected != []


def test_a_lone_word_is_a_file_to_write(tmp_path):
    text_of(with_formats(), f"!snapformat {tmp_path / 'trace.txt'}")
    assert formatted((tmp_path / "trace.txt").read_text()) == formatted(text_of(with_formats(), "!snapformat"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("!trace -s (j9vm", "a bracket is not closed"),
        ("!trace -s j9vm{level1}", "'level1' is not one of event"),
        ("!trace -d /nonexistent", "/nonexistent is not a folder"),
        ("!trace nobody", "no thread"),
        ("!snapformat -t", "needs a value after -t"),
        ("!tpconfig j9jt", "did you mean j9jit"),
    ],
)
def test_a_slip_is_named(line, words):
    done = ask(line, session=with_formats())
    assert done.status == 1 and words in done.err


def test_a_vm_with_no_trace_says_so():
    assert "!events" in refusal("!snapformat")
    session = with_formats(JIT_CRASH)
    with changed(session, {session.vm.java_vm.address_of("j9rasGlobalStorage"): bytes(8)}):
        assert "-Xtrace:none" in ask("!trace", session=session).err
        assert answer(session, "!analyze", "tracepoint") == []


def test_a_crash_shows_its_last_tracepoints():
    session = with_formats(JIT_CRASH)
    shown = answer(session, "!analyze", "tracepoint")
    assert {each["thread"] for each in shown} == {"JIT Compilation Thread-000"}
    assert "JIT: Fatal Crash in the JIT while compiling scenario/Pricing.margin(JI)J" in [e["message"] for e in shown]
    withheld = answer(session, "!analyze --no-data", "tracepoint")
    assert len(withheld) == len(shown) and not re.search("Pricing|/srv|Thread-000|2f737276", str(withheld))
    assert answer(with_formats(), "!analyze", "tracepoint") == []


def test_a_failed_assertion_shows_them_in_its_core_and_in_its_snap_file(tmp_path):
    history = re.findall(r"^3XEHSTTYPE .* GMT (\S+)", (folder_of(ABORT) / "javacore.txt").read_text(), re.MULTILINE)
    answer(session_of(ABORT), f"!snaptrace {tmp_path / 'Snap.trc'}")
    for session in (session_of(ABORT), Session(tmp_path / "Snap.trc")):
        records = answer(session, "!analyze")
        assert [each["tracepoint"] for each in records if each["kind"] == "tracepoint"] == history[:10][::-1]
        assert records[0]["cause"] == "memory_tag" and "omrmemtag.c:145" in records[0]["summary"]


def test_a_snap_file_joins_its_case_and_its_formats_go_into_a_pack(tmp_path):
    ticket = tmp_path / "ticket"
    (ticket / "lib").mkdir(parents=True)
    for name in ("javacore.txt", "Snap.trc"):
        shutil.copy(folder_of(JIT_CRASH) / name, ticket)
    shutil.copy(folder_of("j9-25-deadlock") / "Snap.trc", ticket / "other.trc")
    for file in formats().glob("*.dat"):
        shutil.copy(file, ticket / "lib")
    with tarfile.open(tmp_path / "ticket.tgz", "w:gz") as archive:
        archive.add(ticket, ".")
    answer(Session(ticket), f"!pack {tmp_path / 'pack.tar.zst'}")
    expected = formatted((folder_of(JIT_CRASH) / "Snap.txt").read_text())
    for session in map(Session, (ticket, tmp_path / "ticket.tgz", tmp_path / "pack.tar.zst")):
        process = {each["file"]: each["process"] for each in answer(session, "!case", "case_dump")}
        assert process["javacore.txt"] == process["Snap.trc"] != process["other.trc"]
        assert formatted(text_of(session, "!snapformat")) == expected
        assert "Fatal Crash in the JIT" in str(answer(session, "!analyze", "tracepoint"))


def test_the_walk_goes_on_past_a_damaged_entry_and_a_broken_list():
    session = with_formats()
    whole = answer(session, "!trace --all", "tracepoint")
    own = list(session.vm.trace.tracepoints(lambda thread: thread.name == "hot-holder"))
    with changed(session, {own[3].address - 1: b"\x07"}):  # the size of the third
        kept = answer(session, "!trace --all", "tracepoint", status=4)
    lost = [each["tracepoint"] for each in whole if each | {"altered": True} not in kept]
    assert lost == [own[2].name] and len(kept) == len(whole) - 1
    with changed(session, {session.vm.trace._engine.address_of("traceGlobal"): struct.pack("<Q", 0x4040)}):
        kept = answer(session, "!trace hot-holder", "tracepoint", status=4)
    assert [each["raw"] for each in kept] == [each.arguments.hex() for each in own]


def test_a_cut_off_file_gives_the_buffers_that_it_has(tmp_path):
    (tmp_path / "Snap.trc").write_bytes((folder_of(JIT_CRASH) / "Snap.trc").read_bytes()[:-100])
    records = answer(Session(tmp_path / "Snap.trc"), "!trace --all", status=4)
    assert any("cut off" in each["message"] for each in records if each["kind"] == "problem")
    assert any(each["kind"] == "tracepoint" for each in records)


def made_up_file(order, pointer_size, is_external, texts):
    """Return a trace file in which one thread wrote some texts, a millisecond apart, to buffers of 512 bytes."""
    stream, ends, first, room, high = b"\0", [], 66, 512 - 66, 1
    for number, text in enumerate(texts):
        ticks = (2 << 32) + (number - len(texts) + 3) * 10**6  # The high half changes three from the end.
        if ticks >> 32 != high:
            stream, high = stream + b"\0\0\0" + order.bytes_of(high, 4) + b"\x08", ticks >> 32
        entry = (
            b"\0\1\1" + order.bytes_of(ticks & 0xFFFFFFFF, 4) + order.bytes_of(3, 4) + b"app" + text.encode() + b"\0"
        )
        entry += order.bytes_of(number, pointer_size)
        size = len(entry) + 1
        stream += entry + bytes([size & 255]) + (bytes([0, 0, size >> 8, 4]) if size > 255 else b"")
        ends.append((len(stream) - 1, ticks))
    start, records = (2 << 32) - 10**9, []
    for index, at in enumerate(range(0, len(stream), room)):
        last, ticks = max(((end - at + first, t) for end, t in ends if at <= end < at + room), default=(-1, 0))
        body = stream[at : at + room] + (records[-1][first:] if records else bytes(room))[len(stream) - at :]
        times = ticks, start + index, start + 10**9, 1000
        records.append(order.layout("7Qii").pack(*times, 0x100, 0, 0, first, last) + b"t\0" + body[:room])
    header = TraceHeader(order, 512, start, 0, is_external, pointer_size, "JRE", [], [])
    return encoded(header, Processor(0, 0, 1)) + b"".join(records if is_external else records[-1:])


@pytest.mark.parametrize(("order", "pointer_size"), [(LITTLE, 8), (BIG, 4)])
@pytest.mark.parametrize("is_external", [False, True])
def test_entries_that_are_long_or_cross_a_buffer_s_end(order, pointer_size, is_external, tmp_path):
    texts = ["x" * size for size in (5, 300, 90, 1000, 7, 30, 60, 270, 1, 2, 3, 4)]
    (tmp_path / "trace").write_bytes(made_up_file(order, pointer_size, is_external, texts))
    (tmp_path / "TraceFormat.dat").write_text('5.1\napp.0 0 1 1 N Symbol "%s %p"\n')
    tracepoints = answer(Session(tmp_path), "!trace", "tracepoint")
    expected = [([text, number], (1003 + number - len(texts)) / 1000) for number, text in enumerate(texts)]
    assert [(each["arguments"], each["uptime"]) for each in tracepoints] == (expected if is_external else expected[-5:])
