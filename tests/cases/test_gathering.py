"""Folders and archives as tickets have them. The thread dumps here are made up, so that no JDK is needed."""

import gzip
import io
import json
import lzma
import os
import shutil
import tarfile
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ddrshell
from ddrshell.api import Session, ShellError
from ddrshell.case import gathering
from support.running import shell
from support.sample import SAMPLE, SPECIMEN, ask, sample_session

HEADING = "Full thread dump OpenJDK 64-Bit Server VM (17.0.9+9 mixed mode):"
NOISE = b"2024-03-01 09:00:00 INFO a request was served\n"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4
STUCK = """
"{name}" #{id} prio=5 os_prio=0 tid={address:#018x} nid={id:#x} waiting for monitor entry  [0x00007f0000001000]
   java.lang.Thread.State: BLOCKED (on object monitor)
\tat bank.Teller.pay(Teller.java:20)
\t- waiting to lock <{wanted:#018x}> (a bank.Account)
\t- locked <{held:#018x}> (a bank.Account)
\tat java.lang.Thread.run(Thread.java:840)
"""


def dump(run=1, second=0, stuck=False):
    """Each run of a JVM has its threads at other addresses. The objects move with each second."""
    base, lock = 0x7F0000000000 + (run << 24), 0xC0000000 + 64 * second
    text = f"""{datetime(2024, 3, 1, 10) + timedelta(seconds=second)}\n{HEADING}

"main" #1 prio=5 os_prio=0 tid={base:#018x} nid=0x7 runnable  [0x00007f0000002000]
   java.lang.Thread.State: RUNNABLE
\tat bank.Main.main(Main.java:{second + 1})
"""
    if stuck:
        text += STUCK.format(name="payer", id=20, address=base + 0x1000, wanted=lock, held=lock + 16)
        text += STUCK.format(name="auditor", id=21, address=base + 0x2000, wanted=lock + 16, held=lock)
    return (
        f'{text}\n"VM Thread" os_prio=0 tid={base + 0x9000:#018x} nid=0x8 runnable\n\nJNI global refs: 5\n\n'.encode()
    )


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def tarred(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


def written(files, folder="case"):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)
    return Path(folder)


def found(path, line, kind, **options):
    answer = ask(line, session=Session(Path(path), **options), as_json=True)
    assert answer.status == 0, answer.out
    return [record for record in answer.records if record["kind"] == kind]


def processes(path):
    """The names of each process's snapshots, in the order of the listing."""
    listed = {}
    for record in found(path, "!case --all", "case_dump"):
        listed.setdefault(record["process"], []).append(record["file"])
    return list(listed.values())


def passed_over(path):
    return {record["file"]: record["reason"] for record in found(path, "!case --all", "passed_over")}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    sample_session()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DDRSHELL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DDRSHELL_NOTES", str(tmp_path / "notes"))
    yield
    shutil.rmtree(tmp_path, ignore_errors=True)


SERIES = {"b.txt": dump(stuck=True), "c.txt": dump(second=10, stuck=True), "a.txt": dump(second=20, stuck=True)}
WRAPPERS = {
    "gzip": gzip.compress,
    "xz": lzma.compress,
    "zstd": zstandard.compress,
    "zip": lambda data: zipped({"logs/out.log": data, "shot.png": PNG}),
    "tar.gz": lambda data: gzip.compress(tarred({"./gc.log": NOISE * 5000, "./out.log": data})),
    "gzip in zip in tar": lambda data: tarred({"a.zip": zipped({"out.log.gz": gzip.compress(data)})}),
}


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_dump_deep_in_a_log_is_found_in_every_container(wrap):
    Path("file").write_bytes(WRAPPERS[wrap](NOISE * 5000 + dump(stuck=True) + NOISE))
    (finding,) = found("file", "!analyze", "finding")
    assert sorted(finding["threads"]) == ["auditor", "payer"]
    assert sorted(source["line"] for source in finding["sources"]) == [5008, 5015]


@pytest.mark.parametrize("start", [b"MDMP" + bytes(range(256)), bytes(100_000)], ids=["binary", "zeros"])
def test_the_words_of_a_dump_in_a_binary_file_make_no_dump(start):
    Path("file").write_bytes(start + b"Full thread dump %s (%s %s):\0\0" + bytes(range(256)))
    with pytest.raises(ShellError, match=r"minidump|not an ELF core"):
        Session(Path("file"))


def test_a_core_with_a_thread_dump_in_it_is_a_core():
    start = bytearray(sample_session().core.image[: 3 << 20])
    start[60_000 : 60_000 + len(dump())] = dump()
    assert Session(written({"core": start})).case_file.kind.name == "core"


def test_a_series_is_ordered_by_its_times_and_its_finding_is_said_once():
    case = written(SERIES)
    assert processes(case) == [["b.txt", "c.txt", "a.txt"]]
    (finding,) = found(case, "!analyze", "finding")
    assert finding["evidence"][-1] == "it is in all 3 snapshots, over 20 s, with 2 threads at the same place in each"
    assert [source["file"] for source in finding["sources"]] == ["a.txt", "a.txt", "b.txt"]
    for evidence, source in zip(finding["evidence"][:2], finding["sources"], strict=False):
        assert SERIES["a.txt"].decode().splitlines()[source["line"] - 1].split()[0] == evidence.split()[0]


def test_a_healthy_series_has_no_finding():
    assert found(written({"1.txt": dump(), "2.txt": dump(second=5)}), "!analyze", "finding") == []


@pytest.mark.parametrize("in_one_file", [False, True])
def test_snapshot_picks_from_a_series(in_one_file):
    path = written({"log": b"".join(SERIES.values())}) / "log" if in_one_file else written(SERIES)
    lines = [found(path, "!stack main", "frame", snapshot=number)[0]["line"] for number in (1, 2, 3, None)]
    assert lines == [1, 11, 21, 21]
    session = ddrshell.open(path, snapshot=2)
    assert session.frames(session.thread("main"))[0].line == 11
    assert "Main.java:11" in shell(path, "--snapshot", "2", "-c", "!stack main").stdout
    beyond = shell(path, "--snapshot", "4", "-c", "!threads")
    assert beyond.returncode == 3 and "3 snapshots" in beyond.stderr
    assert shell(path, "--snapshot", "0").returncode == 2


def test_two_processes_are_never_mixed_and_each_gets_its_verdict():
    """Both ran in containers, so only the addresses of their threads differ."""
    case = written({"t1.txt": dump(stuck=True), "t2.txt": dump(run=2, second=5), "t3.txt": dump(second=9, stuck=True)})
    assert processes(case) == [["t1.txt", "t3.txt"], ["t2.txt"]]
    verdicts = {record["process"]: record["files"] for record in found(case, "!analyze", "verdict")}
    assert verdicts == {1: ["t1.txt", "t3.txt"], 2: ["t2.txt"]}
    assert [finding["process"] for finding in found(case, "!analyze", "finding")] == [1]


def test_a_log_that_spans_a_restart_has_two_processes():
    log = written({"log": dump(stuck=True) + NOISE + dump(run=2, second=60)}) / "log"
    assert processes(log) == [["log"], ["log"]]
    (finding,) = found(log, "!analyze", "finding")
    assert finding["next"][0] == "!case 1 --snapshot 1"
    assert found(log, "!analyze --alone", "finding") == found(log, "!analyze", "finding", snapshot=2) == []


def test_a_console_may_have_thread_dumps_and_then_a_crash():
    crash = b"""#
# A fatal error has been detected by the Java Runtime Environment:
#
#  SIGSEGV (0xb) at pc=0x00007f0000003000, pid=4242, tid=4243
#
# Problematic frame:
# C  [libbank.so+0x1000]  Java_bank_Vault_open+0x10
"""
    session = Session(written({"out": dump(stuck=True) + NOISE + crash}) / "out")
    assert session.case_file.kind.name == "thread dump"
    answer = ask("!analyze", "!pack pack", session=session)
    assert "deadlocked" in answer.out and "libbank.so" in answer.out and "1 dump," in answer.out


def test_moving_to_another_dump():
    answer = ask("!case b.t", "!stack main", "!case 9", "!stack main", session=Session(written(SERIES)))
    assert answer.out.count("Main.java:1)") == 2
    assert answer.err.startswith("error: none of the case's dumps can be meant by '9'")


def test_what_is_no_dump_is_listed_with_the_reason_and_a_bad_file_costs_only_itself():
    broken = bytearray(gzip.compress(dump(second=3) * 50))
    broken[-6] ^= 1
    files = {
        "logs/threads.txt": dump(stuck=True),
        "logs/._threads.txt": b"\0\5\x16\7" + dump(run=2),
        "logs/gc.log": NOISE,
        "logs/words.txt": HEADING.encode() + b"\n",
        "lib/app.jar": zipped({"sample.txt": dump(run=3)}),
        "shot.png": PNG,
        "broken.gz": bytes(broken),
        "more/again.zip": zipped({"threads.txt": dump(stuck=True), "broken.gz": bytes(broken)}),
        "ddrshell_plugins/threads.py": b"open('ran', 'w')",
    }
    case = written(files)
    os.mkfifo(case / "pipe")
    (case / "logs" / "up").symlink_to("..")
    (case / "loop").symlink_to("loop")
    done = shell(case.absolute(), "-c", "!deadlock", "-c", "help", cwd=case)
    assert done.returncode == 0 and "payer" in done.stdout and not (case / "ran").exists()
    assert "warning: broken.gz is passed over: its gzip data is broken" in done.stderr
    reasons = passed_over(case)
    expected = {
        "logs/._threads.txt": "macOS",
        "logs/gc.log": "no dump in it",
        "logs/words.txt": "no thread",
        "lib/app.jar": "Java code",
        "shot.png": "no dump",
        "broken.gz": "broken",
        "more/again.zip/threads.txt": "a copy of logs/threads.txt",
        "more/again.zip/broken.gz": "broken",
        "ddrshell_plugins/threads.py": "no dump in it",
        "pipe": "not a regular file",
        "logs/up": "link",
        "loop": "link",
    }
    assert {name: words for name, words in expected.items() if words not in reasons[name]} == {}
    assert reasons.keys() == expected.keys()


def test_a_folder_with_no_dump_is_refused():
    done = shell(written({"gc.log": NOISE}), "-c", "help")
    assert (done.returncode, done.stderr) == (
        3,
        "error: cannot open case: it is a folder with no dump among its 1 file\n",
    )


@pytest.mark.parametrize(("limit", "words"), [("MAX_ENTRIES", "2 files"), ("MAX_DUMPS", "2 dumps")])
def test_the_walk_stops_at_its_limits_and_says_so(limit, words, monkeypatch):
    monkeypatch.setattr(gathering, limit, 2)
    assert passed_over(written(SERIES)) == {"the rest": f"the folder has more than {words}"}


def test_folders_and_archives_are_followed_only_so_deep():
    nested = dump(run=2)
    for _ in range(5):
        nested = zipped({"in.zip": nested})
    reasons = passed_over(written({"t.txt": dump(), "d/" * 30 + "t.txt": dump(run=3), "deep.zip": nested}))
    assert sorted(reasons.values()) == ["it has archives more than 3 deep inside it", "it is more than 16 folders deep"]


@settings(derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([zipped, tarred]), st.lists(st.tuples(st.integers(0, 2500), st.binary(max_size=4)), max_size=4))
def test_a_mangled_archive_costs_only_itself(wrap, changes):
    content = bytearray(wrap({"x.zip": zipped({"t.txt": dump(run=2)}), "u.gz": gzip.compress(dump(run=3), mtime=0)}))
    for position, replacement in changes:
        content[position % len(content) : position % len(content) + len(replacement)] = replacement
    assert ["good.txt"] in processes(written({"good.txt": dump(), "bad": content}))


@pytest.mark.parametrize("victim", ["b.txt", "gc.log", "more.zip"])
@pytest.mark.parametrize("line", ["!threads > {}", "!threads >> {}", "!pack {} --overwrite"])
def test_no_output_replaces_a_file_of_the_case(victim, line):
    files = SERIES | {"gc.log": NOISE, "more.zip": zipped({"t.txt": dump(second=1)})}
    answer = ask(line.format(f"case/{victim}"), "!threads > case/new.txt", session=Session(written(files)))
    assert answer.err.count("error:") == 1 and "a file of the open case" in answer.err
    assert Path("case", victim).read_bytes() == files[victim]


def test_file_names_are_data():
    case = written(
        {"acme-1.txt": dump(stuck=True), "acme-2.txt": dump(second=1, stuck=True), "acme.gz": b"\x1f\x8b\bx"}
    )
    for path in (case, case / "acme-1.txt"):
        shown = ask("!analyze --report shown.html --overwrite", session=Session(path)).out
        assert ".txt:8]" in shown and ".txt:8]" in Path("shown.html").read_text()
        for as_json in (False, True):
            answer = ask("!analyze --no-data --report page.html --overwrite", session=Session(path), as_json=as_json)
            assert "deadlocked" in answer.out and "acme" not in answer.out + answer.err + Path("page.html").read_text()


def test_a_pack_opens_as_the_same_case():
    case = written(SERIES | {"é/other.zip": zipped({"../t.txt": dump(run=2)}), "gc.log": NOISE})
    shutil.copy(SAMPLE, case / "core.zst")
    session = Session(case)
    assert ask(f"!note {SPECIMEN} look here", "!case 1", "!pack pack", session=session).status == 0
    before = [ask(line, session=Session(case), as_json=True).out for line in ("!case --all", "!analyze", "!note")]
    for gone in (case, "notes"):
        shutil.rmtree(gone)
    packed = Session(Path("pack"))
    after = [ask(line, session=packed, as_json=True).out for line in ("!case --all", "!analyze", "!note")]
    assert "look here" in after[2] and before[1:] == after[1:]
    assert before[0].splitlines() == [line for line in after[0].splitlines() if "a library" not in line]


def test_a_pack_of_format_2_stays_readable():
    """It is put together as the manual describes it."""
    manifest = {
        "format": 2,
        "written_by": "ddrshell 0.2.0",
        "dumps": {"dumps/1/t.txt": "pod a/t.txt", "dumps/2/t.txt": "pod b/t.txt"},
        "passed_over": [["gc.log", "text with no dump in it", False]],
        "files": {},
    }
    members = {
        "ddrshell-pack.json": json.dumps(manifest).encode(),
        "dumps/1/t.txt": dump(),
        "dumps/2/t.txt": dump(run=2),
    }
    Path("pack").write_bytes(zstandard.compress(tarred(members)))
    assert processes("pack") == [["pod a/t.txt"], ["pod b/t.txt"]]
    assert passed_over("pack") == {"gc.log": "text with no dump in it"}


def test_a_pack_of_one_core_keeps_the_first_format():
    assert ask("!pack pack").status == 0
    with zstandard.open("pack") as file, tarfile.open(fileobj=file, mode="r|") as archive:
        assert json.load(archive.extractfile(archive.next()))["format"] == 1
