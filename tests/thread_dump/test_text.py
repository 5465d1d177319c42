"""A dump reads the same however it was saved, logged or pasted; and the forms of tools that no JDK has."""

import json
import re

import pytest

from ddrshell.backends.text import file
from ddrshell.plumbing.errors import CannotOpen
from support.sample import ask
from support.threads_only import DEADLOCKED, opened, text_of

CLEAN = "2026-03-01 10:00:00\n" + text_of(DEADLOCKED).replace("sleeper", "schläfer")
EXCEPTION = "java.io.IOException: reset\n\tat net.Peer.read(Peer.java:3)\n"


def picture(session):
    """All that a dump says of its threads, but for the lines that say it."""
    return [
        (
            (thread.name, thread.java_id, thread.state, thread.cpu_seconds),
            [(frame.method.full_name, frame.line, frame.locks) for frame in session.frames(thread)],
            [hold.object for hold in session.locks.held_by(thread)],
            session.vm.locks.awaited(thread),
        )
        for thread in session.threads()
    ]


def each_line(form):
    return lambda text: "".join(form(number, line) + "\n" for number, line in enumerate(text.splitlines(), 95))


def in_parts(number, line):
    stamp = f"2026-03-01T10:00:00.{number}Z stdout"
    return f"{stamp} P {line[:30]}\n{stamp} F {line[30:]}"


SAME_LINES = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    **{name: lambda text, name=name: text.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")},
    "no indentation": each_line(lambda _, line: line.strip()),
    "hard spaces": lambda text: text.replace("\t", " ").replace(" ", "\xa0", 30),
    "colours": each_line(lambda _, line: f"\x1b[0m{line}\x1b[0m"),
    "bullets": lambda text: text.replace("\t- ", "*   "),
    "HTML": lambda text: text.replace("<", "&lt;").replace(">", "&gt;"),
    "quoted": each_line(lambda _, line: f"> {line}".rstrip()),
    "docker -t": each_line(lambda number, line: f"2026-03-01T10:00:00.{number}Z {line}"),
    "compose": each_line(lambda _, line: f"\x1b[36mshop_1  |\x1b[0m {line}"),
    "CRI": each_line(lambda number, line: f"2026-03-01T10:00:00.{number}Z stdout F {line}"),
    "docker's file": each_line(lambda _, line: json.dumps({"log": f"{line}\n", "stream": "stdout"})),
    "journal": each_line(lambda number, line: f"Mar {number // 10:2} 10:00:00 host java[71]: {line}"),
    "syslog": each_line(lambda _, line: "Mar  1 10:00:00 host java: " + line.replace("\t", "#011")),
    "wrapper": each_line(lambda _, line: f"INFO   | jvm 1    | 2026/03/01 10:00:00 | {line}"),
    "logger": each_line(lambda number, line: f"10:00:00,{number} INFO  [stdout] (Thread-{number}) {line}"),
    "no heading": lambda text: text.replace("Full thread dump", ""),
    "no heading, prefix": each_line(lambda number, line: f"10:00:{number} {line.replace('Full thread', '')}"),
}
OTHER_LINES = {
    "double spacing": lambda text: text.replace("\n", "\n\n"),
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "deep in a log": lambda text: "INFO a Full thread dump was asked for\n" + EXCEPTION * 3000 + text + EXCEPTION,
    "log lines between": lambda text: text.replace("\n\tat", "\n10:00:01 INFO served (in 3 ms)\n\tat"),
    "exceptions between": lambda text: text.replace('\n\n"', f'\n\n{EXCEPTION}"'),
    "CRI in parts": each_line(in_parts),
    "one JSON message": lambda text: json.dumps({"level": "INFO", "message": text}),
    "a long line after": lambda text: text + "x" * (file.MAX_LINE + 9),
}


@pytest.mark.parametrize("form", [*SAME_LINES, *OTHER_LINES])
def test_a_dump_reads_the_same_in_any_form(form):
    clean, changed = opened(CLEAN), opened((SAME_LINES | OTHER_LINES)[form](CLEAN))
    assert picture(changed) == picture(clean) and changed.core.snapshots == 1
    assert [thread.name for thread in clean.threads()] == ["main", "payer", "auditor", "customer", "schläfer", "worker"]
    if form in SAME_LINES:
        assert changed.thread("payer").dump_line == CLEAN[: CLEAN.index('"payer"')].count("\n") + 1
    if "no heading" in form:
        assert "lacks its heading" in ask("!deadlock", session=changed).out
    elif form != "one JSON message":
        assert str(changed.vm.vitals.clock().dumped) == "2026-03-01 10:00:00"


def test_a_name_in_another_code_page_is_kept_apart():
    assert opened(CLEAN.encode("cp1252")).thread("15").name == "schl\\xe4fer"


def test_a_name_may_have_quotes_and_line_breaks():
    assert opened(CLEAN.replace('"payer"', '"a "b" c\nd"')).thread("12").name == 'a "b" c\nd'


# One of two threads, each of which holds what the other wants: its name, id and lock, and then the other's.
FORMS = {
    "JConsole": "Name: {0}\nState: BLOCKED on a.Lock@{5} owned by: {3}\nTotal blocked: 1  Total waited: 0\n\n"
    "Stack trace: \napp//a.B.c(B.java:7)\n   - locked a.Lock@{2}\n\n",
    "VisualVM": '"{0}" - Thread t@{1}\n   java.lang.Thread.State: BLOCKED\n\tat a.B.c(B.java:7)\n'
    '\t- waiting to lock <{5}> (a a.Lock) owned by "{3}" t@{4}\n\t- locked <{2}> (a a.Lock)\n\n',
    "Jenkins": '{0}\n\n"{0}" Id={1} Group=main BLOCKED on a.Lock@{5} owned by "{3}" Id={4}\n\tat a.B.c(B.java:7)\n'
    "\t-  blocked on a.Lock@{5}\n\t-  locked a.Lock@{2}\n\n",
    "Hadoop": "Thread {1} ({0}):\n  State: BLOCKED\n  Blocked count: 1\n  Waited count: 0\n  Blocked on a.Lock@{5}\n"
    "  Blocked by {4} ({3})\n  Stack:\n    a.B.c(B.java:7)\n",
    "Dropwizard": '"{0}" id={1} state=BLOCKED\n    - waiting to lock <0x0{5}> (a a.Lock)\n     owned by {3} id={4}\n'
    "    at a.B.c(B.java:7)\n\n",
    "Dropwizard 3": "{0} id={1} state=BLOCKED\n    - waiting to lock <0x0{5}> (a a.Lock)\n     owned by {3} id={4}\n"
    "    at a.B.c(B.java:7)\n\n",
    "the JDK's demo": '"{0}" Id={1} in BLOCKED on lock=a.Lock@{5}\n     owned by {3} Id={4}\n    at a.B.c(B.java:7)\n',
    "IntelliJ": '"{0}" prio=0 tid=0x0 nid=0x0 blocked\n     java.lang.Thread.State: BLOCKED\n'
    ' on a.Lock@{5} owned by "{3}" Id={4}\n\tat a.B.c(B.java:7)\n\n',
    "IntelliJ's debugger": '"{0}" prio=5 waiting for monitor entry\n  java.lang.Thread.State: BLOCKED\n\t blocks {3}\n'
    "\t waiting for {3} to release lock on <0x{5}> (a a.Lock)\n\t  at a.B.c(B.java:7)\n\n",
    "JDK 1.4": '"{0}" prio=5 tid=0x0028e{2} nid=0x{1} waiting for monitor entry [182af000..182afd88]\n'
    "\tat a.B.c(B.java:7)\n\t- waiting to lock <0x{5}> (a a.Lock)\n\t- locked <0x{2}> (a a.Lock)\n\n",
    "entering shown as locked": '"{0}" #{1} prio=5 os_prio=0\n   java.lang.Thread.State: BLOCKED\n'
    "\tat a.B.c(B.java:7)\n\t- locked <0x{5}> (a a.Lock)\n\tat a.B.d(B.java:9)\n\t- locked <0x{2}> (a a.Lock)\n\n",
}
FIRST, SECOND = ("job #3", 12, "a1f"), ("job #12", 3, "b2e")


def actuator(indent):
    def entry(name, java_id, held, owner, owner_id, wanted):
        frame = {"className": "a.B", "methodName": "c", "fileName": "B.java", "lineNumber": 7, "nativeMethod": False}
        monitor = {"className": "a.Lock", "identityHashCode": int(held, 16), "lockedStackDepth": 0}
        thread = {"threadName": name, "threadId": java_id, "threadState": "BLOCKED", "lockName": f"a.Lock@{wanted}"}
        return thread | {"lockOwnerId": owner_id, "stackTrace": [frame], "lockedMonitors": [monitor]}

    return json.dumps({"threads": [entry(*FIRST, *SECOND), entry(*SECOND, *FIRST)]}, indent=indent)


TEXTS = {name: form.format(*FIRST, *SECOND) + form.format(*SECOND, *FIRST) for name, form in FORMS.items()} | {
    "actuator": "HTTP/1.1 200\r\n\r\n" + actuator(None),
    "actuator, sorted": json.dumps(json.loads(actuator(None)), sort_keys=True, indent=1),
    "actuator in a log": SAME_LINES["journal"](actuator(2)),
    "Spring Boot 1": json.dumps(json.loads(actuator(None))["threads"]),
}


@pytest.mark.parametrize("form", TEXTS)
def test_the_forms_of_other_tools(form):
    session = opened(TEXTS[form])
    (cycle,) = session.locks.graph().cycles()
    assert [thread.name for thread in session.threads()] == [thread.name for thread in cycle.threads]
    assert [(thread.name, thread.state) for thread in cycle.threads] == [("job #3", "BLOCKED"), ("job #12", "BLOCKED")]
    assert session.locks.awaited_by(cycle.threads[0]).lock.address == 0xB2E
    stacks = re.findall(r"!stack \w+", ask("!deadlock", session=session).out)
    assert len(set(stacks)) == 2 and all("a.B.c(B.java:7)" in ask(line, session=session).out for line in stacks)


def deadlock_list(*pair, stacks=True):
    """What the JVM prints of a deadlock between two threads."""
    step = '"{0}":\n  waiting to lock monitor 0x77 (object 0x{5}, a a.Lock),\n  which is held by "{3}"\n'
    stack = '"{0}":\n\tat a.B.c(B.java:7)\n\t- waiting to lock <0x{5}> (a a.Lock)\n\t- locked <0x{2}> (a a.Lock)\n'
    steps, repeated = (form.format(*pair[0], *pair[1]) + form.format(*pair[1], *pair[0]) for form in (step, stack))
    return f"Found one Java-level deadlock:\n=====\n{steps}\n" + f"Java stack information:\n{repeated}\n" * stacks


def cycles(session):
    return sorted(sorted(thread.name for thread in cycle.threads) for cycle in session.locks.graph().cycles())


@pytest.mark.parametrize("stacks", [True, False])
def test_the_list_of_deadlocks_is_enough(stacks):
    lists = deadlock_list(FIRST, SECOND, stacks=stacks) + deadlock_list(("c", 5, "c0"), ("d", 6, "d0"), stacks=stacks)
    session = opened(f"It hangs:\n\n{lists}Found 2 deadlocks.\n" * 2)
    assert cycles(session) == [["c", "d"], ["job #12", "job #3"]] and session.core.snapshots == 2
    assert [len(session.frames(thread)) for thread in session.threads()] == [stacks] * 4
    answer = ask("!analyze", "!deadlock", "!stack --all", session=session)
    assert answer.status == 0 and "are deadlocked over a.Lock" in answer.out
    assert "all other threads are missing" in answer.out


def test_a_thread_may_have_moved_on_before_the_jvm_looked_for_deadlocks():
    earlier = FORMS["JDK 1.4"].replace("<0x{5}> (a a.Lock)", "<0x{2}0> (a a.Other)")
    threads = earlier.format(*FIRST, *SECOND) + FORMS["JDK 1.4"].format(*SECOND, *FIRST)
    session = opened(f"{threads}JNI global refs: 1\n\n{deadlock_list(FIRST, SECOND)}")
    assert cycles(session) == [["job #12", "job #3"]] and len(session.threads()) == 2
    assert session.locks.awaited_by(session.thread("job #3")).lock.address == 0xB2E


@pytest.mark.parametrize(
    ("name", "pools"),
    [("Thread-{0} (client-4711)", 1), ("task {0}.0 in stage 2 (TID {0})", 1), ("pool-{0}-thread-1", 60)],
)
def test_a_number_inside_a_name_does_not_make_a_pool(name, pools):
    entry = (
        f'"{name}" #{{0}} prio=5 os_prio=0\n   java.lang.Thread.State: RUNNABLE\n\tat a.B.c(B.java:7)\n'
        "\tat java.util.concurrent.ThreadPoolExecutor.runWorker(ThreadPoolExecutor.java:9)\n\n"
    )
    session = opened("".join(map(entry.format, range(1, 61))))
    assert len(session.executors()) == pools
    assert ("separate" in ask("!analyze", session=session).out) == (pools > 1)


def test_a_long_line_in_a_dump_is_refused():
    with pytest.raises(CannotOpen, match="line 5 has more than 1 MiB"):
        opened(CLEAN.replace("RUNNABLE", "x" * (file.MAX_LINE + 9)))


@pytest.mark.parametrize(("limit", "message"), [("MAX_READ", "the dump that reaches line"), ("MAX_FILE", "cut out")])
def test_a_large_dump_or_file_is_refused(limit, message, monkeypatch):
    monkeypatch.setattr(file, "PIECE", 200)
    monkeypatch.setattr(file, limit, 300)
    with pytest.raises(CannotOpen, match=message):
        opened(CLEAN)


def test_a_heading_with_no_thread_is_refused():
    with pytest.raises(CannotOpen, match="no thread"):
        opened("Full thread dump Test VM (17+1):\n")
