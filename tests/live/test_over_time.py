"""--samples and --earlier, on JVMs whose threads go at known paces and whose heaps grow at a known rate."""

import json
import re
import subprocess
import time
from pathlib import Path

import pytest

import ddrshell
from support.cores import core_of, java_home
from support.live import running
from support.programs import program
from support.running import shell

PACES = Path(__file__).with_name("Paces.java")
SMALL = ("-Xmx256m", "-Xmn8m", "-XX:+UseSerialGC")
LEAKED = 20 * 2000 * 50  # bytes in a second, if the sleeps took no longer than asked


def answer(*arguments):
    done = shell(*arguments, "--json")
    assert done.returncode in (0, 4), done.stdout + done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def of_kind(records, kind):
    return [record for record in records if record["kind"] == kind]


def paces(records):
    return {record["name"]: record["pace"] for record in of_kind(records, "thread")}


def spinning(records):
    return {name for each in of_kind(records, "finding") if each["cause"] == "busy_loop" for name in each["threads"]}


def jcmd(jvm, *words):
    return subprocess.run([java_home(17) / "bin/jcmd", str(jvm.pid), *words], check=True, capture_output=True).stdout


def test_light_looks_tell_the_paces_apart_and_a_packed_snapshot_keeps_them(tmp_path):
    with running(PACES, "spinner", "regex", "hasher", "stuck", "slow", options=SMALL) as jvm:
        commands = "-c", "!threads", "-c", "!analyze"
        live = answer("--pid", jvm.pid, "--samples", 4, "--interval", 0.5, *commands, "!pack", tmp_path / "a.tar.zst")
    expected = {"spinner": "spinning", "regex": "spinning", "hasher": "working", "stuck": "stuck", "slow": "slow"}
    for records in (live, answer(tmp_path / "a.tar.zst", *commands)):
        assert expected.items() <= paces(records).items()
        assert spinning(records) == {"spinner", "regex"}
    threads = {record["name"]: record for record in of_kind(live, "thread")}
    assert (
        threads["stuck"]["cpu_seconds"] < 0.1 < threads["spinner"]["cpu_seconds"] <= threads["main"]["elapsed_seconds"]
    )


@pytest.mark.parametrize(("answer_ms", "expected"), [(500, ["blocked_on_io"]), (3, [])])
def test_light_looks_tell_short_calls_from_a_slow_peer(answer_ms, expected):
    with running(PACES.with_name("Calls.java"), answer_ms, options=SMALL) as jvm:
        found = of_kind(answer("--pid", jvm.pid, "--samples", 3, "!analyze"), "finding")
    # The snapshot may fall between two calls, where it shows only a queue for the lock.
    assert [each["cause"] for each in found if expected or each["cause"] != "bottleneck"] == expected


def test_thread_dumps_tell_the_paces_apart(tmp_path):
    files = [tmp_path / f"{number}.txt" for number in range(3)]
    with running(PACES, "spinner", "regex", "sorter", "stuck", "slow", options=SMALL) as jvm:
        for file in files:
            file.write_bytes(jcmd(jvm, "Thread.print", "-l"))
            time.sleep(0.3)
    (tmp_path / ".other").mkdir()  # A case passes over a hidden folder.
    with running(PACES, options=SMALL) as jvm:
        (tmp_path / ".other" / "a").write_bytes(jcmd(jvm, "Thread.print"))
    records = answer(files[2], "--earlier", files[0], "--earlier", files[1], "-c", "!threads", "-c", "!analyze")
    expected = {"spinner": "spinning", "regex": "spinning", "sorter": "working", "stuck": "stuck", "slow": "slow"}
    assert expected.items() <= paces(records).items()
    assert spinning(records) == {"spinner", "regex"} == spinning(answer(tmp_path, "!analyze"))
    assert "spinner" not in spinning(answer(files[2], "!analyze"))
    for earlier, reason in ((".other/a", "another process"), ("2.txt", "oldest first"), ("0.txt", "the same dump")):
        done = shell(files[0], "--earlier", tmp_path / earlier, "!threads")
        assert done.returncode == 3 and reason in done.stderr


@pytest.mark.parametrize("name", ["leaker", "churner"])
def test_a_leak_is_named_while_the_heap_is_roomy(name, tmp_path):
    with running(PACES, name, options=SMALL) as jvm:
        shell("--pid", jvm.pid, "!pack", tmp_path / "first.tar.zst")
        sampled = answer("--pid", jvm.pid, "--samples", 6, "--interval", 0.5, "-c", "!analyze --heap")
        reporting = f"!analyze --heap --report {tmp_path / 'ticket.md'}"
        compared = answer("--pid", jvm.pid, "--earlier", tmp_path / "first.tar.zst", "-c", reporting)
    ticket = (tmp_path / "ticket.md").read_text()
    assert "heap, live" in ticket
    if name == "leaker":
        assert re.search(r"size now  owner\n *\+[\d.]+ MiB .*Paces", ticket), ticket
    for records in (sampled, compared):
        findings = of_kind(records, "finding")
        assert [finding["cause"] for finding in findings] == ["heap_leak"] * (name == "leaker")
        for finding in findings:
            measures = {measure["what"]: measure["value"] for measure in finding["measures"]}
            assert "Paces$Order" in finding["classes"] and measures["left until the heap is full"] > 30
            assert LEAKED / 20 < measures["more in each minute"] / 60 < LEAKED * 1.2


def test_native_memory_that_grows_has_its_rate(tmp_path):
    with running(PACES, "deflating", options=SMALL) as jvm:
        shell("--pid", jvm.pid, "!pack", tmp_path / "first.tar.zst")
        print(file=jvm.stdin, flush=True)
        assert jvm.stdout.readline() == "grown\n"
        records = answer("--pid", jvm.pid, "--earlier", tmp_path / "first.tar.zst", "-c", "!analyze")
    (said,) = (record for record in records if record.get("cause") == "native_leak")
    assert "The use of malloc grew by" in str(said) and "more in each minute" in str(said["measures"])


@pytest.mark.parametrize(
    "arguments",
    [
        "core --samples 3",
        "--pid 1 --samples 0",
        "--pid 1 --interval 1",
        "--pid 1 --samples 2 --interval nan",
        "--earlier a",
    ],
)
def test_wrong_usage(arguments):
    assert shell(*arguments.split()).returncode == 2


def test_a_read_that_has_just_got_its_answer_is_no_stall():
    session = ddrshell.open(core_of(program(PACES.with_name("Calls.java"), 17, *SMALL, arguments=["600000"])))
    (stall,) = of_kind(ddrshell.run(session, "!analyze"), "finding")
    assert stall["cause"] == "blocked_on_io"
    session = ddrshell.open(session.core.path)
    reader = next(thread for thread in session.threads() if thread.name == stall["threads"][0])
    session.vm.native_thread(reader.native_id).registers["rax"] = 1  # It lasts too few microseconds to be staged.
    records = ddrshell.run(session, "!analyze")
    assert not of_kind(records, "finding") and "has just come" in str(of_kind(records, "observation"))
