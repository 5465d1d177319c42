"""The JDKs' own HPROF files, against the scenario's truth, a core of the same moment, and VisualVM."""

import gzip
import re
from collections import Counter
from pathlib import Path

import pytest

import ddrshell
from ddrshell.api import entries_of, items_of
from ddrshell.model.signatures import class_name
from support.cores import OPENJ9_FOLDER, core_of, folder_of, full_tier, missing, narrowed, truth_of, wide
from support.incidents import EXPECTED, causes_of, incident
from support.programs import program
from support.running import records, shell, text
from support.scenario import check_scenario
from support.visualvm import visualvm_reader

TOPICS = ["values", "stacks", "histogram", "graph"]
LAYOUTS = {
    **dict.fromkeys(("8-g1", "11-g1", "17-g1", "25-g1", "21-g1-align16"), "12,4,16"),
    **dict.fromkeys(("25-zgc", "17-g1-wide"), "12,8,16"),
    "8-parallel-wide": "16,8,24",
    "25-g1-compact": "8,4,12",
}
PUBLIC = ["sun_jdk5_13_x32.hprof", "sun_jdk6_18_x64.hprof", "openjdk_jdk11_04_x64.hprof.gz", "hprof-64.bin"]
LEAKY = Path(__file__).parents[1] / "heap" / "Leaky.java"
SPECIMEN = "scenario.Stage.specimen"


def public(name):
    full_tier()
    file = OPENJ9_FOLDER.with_name("public-hprof") / name
    return file if file.exists() else missing(f"no {file}; set DDRSHELL_OPENJ9_CORES")


def histogram(file, options=""):
    rows = ddrshell.run(ddrshell.open(file), f"!histogram --all {options}")
    counts, sizes = Counter(), Counter()
    for row in (row for row in rows if row["kind"] == "class_count"):
        counts[row["class"]] += row["count"]
        sizes[row["class"]] += row["bytes"]
    return counts, sizes


@pytest.mark.parametrize("name", ["8-g1", "17-g1", "25-zgc", "27-g1", *wide("25-g1")])
def test_answers_match_the_truth(name):
    check_scenario(folder_of(f"{name}-hprof"), TOPICS + ["virtual"] * name.startswith(("25", "27")))
    assert records(f"{name}-hprof", "!analyze --heap", "!leaks", "!stack --all", "!heapcheck", kind="problem") == []


@pytest.mark.parametrize("name", narrowed(LAYOUTS, ["11-g1", "17-g1", "17-g1-wide"]))
def test_inferred_sizes_are_the_jvms_own(name):
    folder = folder_of(f"{name}-ask-hprof")
    assert ddrshell.open(core_of(folder)).vm.info().details["object layout"].startswith(LAYOUTS[name])
    counts, sizes = histogram(core_of(folder))
    rows = re.findall(r"(\d+) +(\d+) +(scenario\.[\w$]+|java\.util\.[\w$]+)\s", (folder / "histogram.txt").read_text())
    theirs = {found: int(size) // int(count) for count, size, found in rows if counts[found] and "Locks$" not in found}
    assert len(theirs) > 20 and {found: sizes[found] // counts[found] for found in theirs} == theirs


def test_the_layout_can_be_given():
    core = core_of("17-g1-hprof")
    done = shell(core, "--object-layout", "16, 8, 24", "-c", "!histogram | grep scenario.Order", "-c", "!coreinfo")
    assert "200,000" in done.stdout and "16,8,24 (from --object-layout)" in done.stdout
    refused = shell(core, "--object-layout", "13,4,16")
    assert refused.returncode == 2 and "'13,4,16'" in refused.stderr


@pytest.mark.parametrize("name", PUBLIC)
def test_every_count_of_a_public_file_is_visualvms(name, tmp_path):
    data = public(name).read_bytes()
    (tmp_path / "copy.hprof").write_bytes(gzip.decompress(data) if name.endswith(".gz") else data)
    found, theirs = visualvm_reader(tmp_path)(tmp_path / "copy.hprof"), Counter()
    for each, count in found["class"]:
        theirs[each] += int(count)
    theirs["java.lang.Class"] += len(found["class"])  # It does not count a class as an object.
    assert histogram(public(name))[0] == +theirs
    session = ddrshell.open(public(name))
    answers = [ddrshell.run(session, line) for line in ("!analyze --heap", "!leaks", "!stack --all", "!strings")]
    problems = {record["message"] for answer in answers for record in answer if record["kind"] == "problem"}
    assert [message.partition(",")[0] for message in problems] == ["the file has no stacks"] * ("jdk5" in name)


@pytest.mark.parametrize("name", PUBLIC[:2])
def test_old_sizes_and_strings(name):
    """The JVM's own histogram is of another moment, so only the size of an instance can be compared."""
    published = public(f"histogram_{name.replace('.hprof', '.txt')}").read_text()
    counts, sizes = histogram(public(name))
    rows = [
        (class_name(found), int(size) // int(count))
        for count, size, found in re.findall(r"(\d+) +(\d+) +(java\.util\S+)", published)
    ]
    theirs = {found: size for found, size in rows if counts[found]}
    assert len(theirs) > 10 and {found: sizes[found] // counts[found] for found in theirs} == theirs
    session = ddrshell.open(public(name))
    assert f"1.{name[7]}.0_1" in f"{session.vm.info().version} {session.vm.info().java_version}"
    shared = [found for found in session.instances("java.lang.String") if found.offset]
    for string in shared:
        assert session.plain(string) == "".join(list(string.value)[string.offset :][: string.count])
    matched = session.heap.instances(shared[0].java_class, where=[f'this=="{session.plain(shared[0])}"'])
    assert shared[0] in list(matched)
    for kind in ("LinkedList", "LinkedHashMap", "concurrent.ConcurrentHashMap"):
        for found in session.instances(f"java.util.{kind}") if counts[f"java.util.{kind}"] else ():
            parts = filter(None, found.segments) if found.has_field("segments") else ()
            assert len(list(entries_of(found) or items_of(found))) == (
                found.size if found.has_field("size") else sum(p.count for p in parts)
            )


@pytest.mark.parametrize("jdk", [8, 25])
def test_a_core_of_the_same_moment_agrees(jdk):
    folder = program(LEAKY, jdk, "-XX:+UseG1GC", "-Xmx128m", arguments=["10000"], ask=["GC.heap_dump heap.hprof"])
    both = [ddrshell.open(file) for file in (core_of(folder), folder / "heap.hprof")]
    core, file = ([r for r in ddrshell.run(session, "!leaks") if r["kind"] == "leak"][:2] for session in both)
    assert core
    for name in ("accumulation_point", "class"):
        assert [leak[name] for leak in file] == [leak[name] for leak in core]
    buildups = [[s.heap.retained(s.object_at(int(leak["accumulation_point"], 16))) for leak in core] for s in both]
    assert buildups[0] == buildups[1]
    changes = records(folder, f"!histogram --live --all --diff {folder / 'heap.hprof'}")
    assert changes and not [change for change in changes if change.get("class", "").startswith("Leaky")]


def test_the_jdks_chunked_gzip():
    folder = program(LEAKY, 17, "-Xmx128m", arguments=["10000"], ask=["GC.heap_dump -gz=1 heap.hprof.gz"])
    assert (folder / "heap.hprof.gz").read_bytes().count(b"\x1f\x8b\x08") > 3
    assert histogram(folder / "heap.hprof.gz")[0]["Leaky$Session"] == histogram(core_of(folder))[0]["Leaky$Session"] > 0


@pytest.mark.parametrize("name", ["sample", "j9-8-balanced", "j9-17-balanced-jit"])
def test_our_own_heapdump_reads_back(name, tmp_path):
    """OpenJ9's balanced policy keeps a large array in pieces, so there its ids leave no room for it."""
    records(name, f"!heapdump {tmp_path / 'core'}")
    (tmp_path / "truth.json").write_bytes((folder_of(name) / "truth.json").read_bytes())
    check_scenario(tmp_path, ["values", "stacks", "histogram"])
    counts = histogram(tmp_path / "core")[0]
    del counts["ddrshell.HeldByVm[]"]
    counts["java.lang.Class"] -= 1  # of those arrays
    assert counts == histogram(core_of(name))[0]


@pytest.mark.parametrize(
    ("name", "jdk"),
    [
        *(
            (name, 21)
            for name in [
                "HeapLeak",
                "HugeArray",
                "LoaderLeak",
                "Metaspace",
                "QueueBacklog",
                "Finalizers",
                "Idle",
                "Busy",
            ]
        ),
        *((name, 8) for name in ["Events", "Listeners", "ClosedLoaders", "BlockedFinalizer"]),
        *((name, 25) for name in ["Proxies", "StarvedPool", "ThreadLeak"]),
    ],
)
def test_the_findings_are_the_cause_and_its_effects(name, jdk):
    found, expected = records(incident(name, jdk, hprof=True), "!analyze --heap", kind="finding"), EXPECTED[name]
    assert [record["cause"] for record in found] == causes_of(name), found
    names = set(expected["names"]) - {"driver"}  # It owns a monitor, which the file does not tell.
    assert not found or names <= {*found[0]["threads"], *found[0]["classes"]}


def test_what_it_cannot_tell_is_said():
    name = "17-g1-hprof"
    (cycle,) = records(name, "!deadlock", kind="deadlock")
    assert sorted(cycle["threads"]) == ["juc-0", "juc-1"]
    blocked = sum(thread["relation"] == "blocked" for thread in truth_of(name)["threads"].values())
    for line in ("!deadlock", "!analyze", "!threadmonitors holder"):
        assert f"were not examined, and {blocked} threads BLOCKED" in text(name, line)
    (element,) = records(name, f"!elementinfo {SPECIMEN}", kind="element")
    assert (element["unrecorded"], element["immutable"]) == (["identity hash", "monitor"], None)
    assert "records no interfaces" in text(name, "!instances java.util.Map")
    lines = [f"!hexdump {SPECIMEN}", f"!print *{SPECIMEN}", "!monitors", "!heap", "!nativestack", "!flags", "!memtag"]
    errors = records(name, *lines, kind="error", status=1)
    assert len(errors) == len(lines) and all("--pid" in error["message"] for error in errors)


def test_unmounted_threads_that_jdk_21_leaves_out_are_reported():
    (problem,) = records("21-g1-align16-ask-hprof", "!threads --virtual", kind="problem", status=4)
    assert "no unmounted virtual thread" in problem["message"]


def test_set_notes_and_pack(tmp_path, monkeypatch):
    monkeypatch.setenv("DDRSHELL_NOTES", str(tmp_path / "notes"))
    lines = [f"!note {SPECIMEN}.count odd", f"!pack {tmp_path}/case", "!set scenario.Stage.leak null"]
    assert records("17-g1-hprof", *lines, "!instances scenario.Order --live --count", kind="total")[0]["count"] == 0
    monkeypatch.setenv("DDRSHELL_NOTES", str(tmp_path / "other"))
    assert "odd" in shell(tmp_path / "case", "-c", f"!elementinfo {SPECIMEN}").stdout
