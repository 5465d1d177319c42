"""`!shrc`, against jdmpview's answers and the javacores of the same moments."""

import re
import struct

import pytest

from ddrshell.api.session import Session
from support.cores import folder_of, wide
from support.running import session_of
from support.sample import ask
from support.traces import SCENARIO, answer, changed, jdmpview, with_formats


def numbers(pattern, text):
    return [int(word, 0) for word in re.search(pattern, text).groups()]


def header_of(session):
    return session.vm.types.view("J9SharedCacheHeader", session.vm.shared_cache.layers()[0].address)


def test_the_figures_are_jdmpviews():
    text, records = jdmpview("!shrc stats"), answer(with_formats(), "!shrc stats")
    assert numbers(r"size +: (\d+)\nfree bytes +: (\d+)", text) == [records[0]["size"], records[0]["free"]]
    areas = {each["name"]: each for each in records if each["kind"] == "cache_area"}
    for theirs, ours in {"segment": "ROM classes", "metadata": "metadata"}.items():
        edges = [int(areas[ours][edge], 16) for edge in ("address", "end")]
        assert numbers(rf"{theirs} area +: (\w+) - (\w+) size (\d+)", text) == [*edges, areas[ours]["bytes"]]
    tables = [areas[name]["bytes"] for name in ("line number tables", "local variable tables")]
    assert numbers(r"LineNumberTable bytes +: (\d+)\s+LocalVariableTable bytes : (\d+)", text) == tables

    def total(field, *types):
        return sum(each[field] for each in records if each.get("type", "").startswith(types))

    counts = r"(\d+) classes, (\d+) orphans, (\d+) classpaths.*\n"
    counts += r"(\d+) AOT, (\d+) SCOPES, (\d+) BYTE.*\n.*\n(\d+) JITP\w+, (\d+)"
    types = ("ROMCLASS", "ORPHAN", "CLASSPATH", "AOT", "SCOPE", "BYTEDATA", "JITPROFILE", "JITHINT")
    assert numbers(counts, text) == [total("count", each) for each in types]
    assert numbers(r"code length (\d+)", text) == [total("code_bytes", "AOT")]
    for label, *kinds in [
        ("ROMClass", "ROMCLASS", "ORPHAN"),
        ("BYTE", "BYTEDATA"),
        *((each, each) for each in types[3:5] + types[6:]),
    ]:
        theirs = numbers(rf"\n{label} data (?:length )?(\d+) .*metadata (\d+)", text)
        assert theirs == [total("data_bytes", *kinds), total("metadata_bytes", *kinds)]


@pytest.mark.parametrize("name", [SCENARIO, "j9-25-heap-leak", *wide("j9-25-deadlock")])
def test_the_figures_are_the_javacore_s(name):
    text, session = (folder_of(name) / "javacore.txt").read_text(), session_of(name)
    lists = {
        "AOT Methods": "aotstats",
        "JIT Hints": "jithstats",
        "JIT Profiles": "jitpstats",
        "Startup Hint Entries": "startuphint",
    }
    for label, action in lists.items():
        assert numbers(rf"Number {label} += (\d+)", text) == [len(answer(session, f"!shrc {action}", "cached_item"))]
    assert numbers(r"Free bytes += (\d+)", text) == [answer(session, "!shrc")[0]["free"]]
    assert numbers(r"Runtime flags += (\w+)", text) == [answer(session, "!shrc rtflags")[0]["value"]]
    assert answer(session, "!shrc name")[0]["path"] in text


def test_aot_methods_are_jdmpviews():
    pattern = r"(0x\w+) AOT data !j9x (\w+),(\w+) code !j9x (\w+),(\w+) \n"
    pattern += r"\t(\S+) !j9rommethod (\w+)\n\t(\S+) !j9romclass (\w+)"
    theirs = re.findall(pattern, jdmpview("!shrc aotstats"))
    ours = {int(each["item"], 16): each for each in answer(with_formats(), "!shrc aotstats")}
    assert len(theirs) > 30
    for item, data, data_size, code, code_size, name, method, owner, rom_class in theirs:
        own = ours[int(item, 16)]
        addresses = [int(own[field], 16) for field in ("data", "code", "address", "rom_class")]
        assert addresses == [int(word, 16) for word in (data, code, method, rom_class)]
        assert (own["data_bytes"], own["code_bytes"]) == (int(data_size, 16), int(code_size, 16))
        assert (own["name"], own["class"]) == (name, owner.replace("/", "."))


def test_searches_are_jdmpviews():
    session = with_formats()
    expected = numbers(
        r"(0x\w+) ROMCLASS.* (0x\w+) \s+Index 0 in !shrc classpath (\w+)", jdmpview("!shrc findclass java/lang/String")
    )
    for line in (
        "!shrc findclass java/lang/String",
        "!classes java.lang.String --exact | !shrc rcfor",
        f"!shrc rcfor {expected[1]}",
    ):
        (entry,) = answer(session, line)
        assert [int(word, 16) for word in (entry["item"], entry["address"], entry["details"]["classpath"])] == expected
    assert answer(session, f"!shrc classpath {expected[2]}", "cached_path")[0]["path"] == "/opt/j9/jdk25/lib/modules"
    assert answer(session, "!shrc findclass scenario/Order", "cached_item") == []
    places = [
        answer(session, f"!shrc incache {word}")[0] for word in ("0x7f3670072cf0", "0x7F36700D996D", "0x7F3699F10498")
    ]
    assert [each["area"] for each in places] == ["ROM classes", "ROM classes", None]
    hash_code = "0x7f3670077f5c"  # String's, in jdmpview's list of AOT methods
    for line in (
        "findaot java/lang/String.hashCode",
        "findaotp java.lang.String.hashCode(",
        "aotfor java.lang.String.hashCode",
    ):
        assert [each["address"] for each in answer(session, f"!shrc {line}")] == [hash_code]
    assert hash_code in [each["address"] for each in answer(session, "!shrc findaot hashCode()I")]
    assert answer(session, f"!shrc method {hash_code}")[0]["class"] == "java.lang.String"
    assert len(answer(session, f"!shrc allstats layer=0 {expected[0]}..{expected[0]}")) == 1


def test_every_loaded_class_from_the_cache_has_an_entry():
    session = with_formats()
    cache = session.vm.shared_cache
    (area,) = (area for area in cache.layers()[0].areas if area.name == "ROM classes")
    loaded = {cache.stored_form(each) for each in session.classes()}
    shared = {address for address in loaded if area.start <= address < area.end}
    assert len(shared) > 500 and shared <= {entry.address for entry in cache.entries()}


def test_the_walk_goes_on_past_a_damaged_entry_and_sees_a_stale_one():
    session = with_formats()
    whole = answer(session, "!shrc allstats", "cached_item")
    trailers = [int(each["item"], 16) - 4 for each in whole]  # of the entry after each
    stale = struct.pack("<I", session.memory.u32(trailers[200]) | 1)
    with changed(session, {trailers[99]: b"\x40" * 4, trailers[200]: stale}):
        kept = [each["item"] for each in answer(session, "!shrc allstats", "cached_item", status=4)]
        assert [each["item"] for each in answer(session, "!shrc stalestats", "cached_item", 4)] == [whole[201]["item"]]
    assert kept == [each["item"] for each in whole[:100] + whole[101:]]


@pytest.mark.parametrize(
    ("flags", "field", "limit", "words"),
    [
        (15, "softMaxBytes", 0xFFFFFFFF, "is full at 64.0 MiB.*Raise -Xscmx"),
        (14, "softMaxBytes", 4 << 20, "is full at 4.0 MiB.*Raise -Xscmx"),
        (15, "softMaxBytes", 64 << 20, "is full.*Raise -XX:SharedCacheHardLimit"),
        (2, "maxAOT", 1 << 19, "limit for AOT code at 512.0 KiB.*Raise -Xscmaxaot"),
    ],
)
def test_a_full_cache_is_an_observation(flags, field, limit, words):
    session = with_formats()
    header = header_of(session)
    staged = {header.address_of("cacheFullFlags"): bytes([flags]), header.address_of(field): struct.pack("<I", limit)}
    with changed(session, staged):
        (seen,) = (each for each in answer(session, "!analyze") if each.get("cause") == "shared_cache")
    assert seen["kind"] == "observation" and re.search(words, seen["summary"] + seen["remedy"])


def test_a_javacore_tells_of_a_full_cache_too_and_a_cache_with_room_is_not_mentioned(tmp_path):
    javacore = folder_of(SCENARIO) / "javacore.txt"
    (tmp_path / "full.txt").write_text(javacore.read_text().replace("Cache is 14% full", "Cache is 100% soft full"))
    for session, count in ((with_formats(), 0), (Session(javacore), 0), (Session(tmp_path / "full.txt"), 1)):
        assert [each["cause"] for each in answer(session, "!analyze", "observation")].count("shared_cache") == count


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("!shrc findclass", "needs a name"),
        ("!shrc aotstats layer=1", "its top layer is 0"),
        ("!shrc rcstats String", "'String' is not layer=N"),
        ("!shrc classpath 0x10", "no class path is at 0x10"),
        ("!shrc write /tmp", "the nearest is '!shrc name'"),
    ],
)
def test_a_slip_is_named(line, words):
    done = ask(line, session=with_formats())
    assert done.status == 1 and words in done.err


def test_a_vm_with_no_cache_says_so():
    assert "no shared class cache" in answer(session_of("j9-8-gencon"), "!shrc stats")[0]["message"]


def test_hotspot_s_archive_is_where_its_crash_log_says():
    session, log = session_of("25-g1-crash"), next(folder_of("25-g1-crash").glob("hs_err*")).read_text()
    (area,) = answer(session, "!shrc stats", "cache_area")
    assert numbers(r"mapped at: \[(\w+)-\w+-(\w+)\)", log) == [int(area[edge], 16) for edge in ("address", "end")]
    assert len(answer(session, "!shrc findclass java.lang.String", "cached_item")) == 1
    assert answer(session, "!shrc findclass scenario.Order", "cached_item") == []
