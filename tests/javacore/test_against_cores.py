"""Each javacore against the core that the same VM wrote a moment before, and the files that others published."""

import json

import pytest

from ddrshell.api.session import Session
from support.cores import OPENJ9_FOLDER, folder_of, missing
from support.running import session_of
from support.sample import ask

CORES = ["8-crash", "8-memtag-abort", "8-jit", "11-compiled-locks", "17-gencon", "21-gencon"]
CORES += ["25-deadlock", "25-heap-leak", "25-jit-crash", "25-virtual-oom"]
SIGNALLED = "SIGQUIT Thread"  # It lives only while one of the dumps is written.
PUBLIC = OPENJ9_FOLDER.with_name("public-text")


@pytest.fixture(params=CORES, scope="module")
def pair(request):
    name = f"j9-{request.param}"
    return Session(folder_of(name) / "javacore.txt"), session_of(name)


def answer(session, line, kind):
    answered = ask(line, session=session, as_json=True)
    assert answered.status == 0, [record for record in answered.records if record["kind"] in ("error", "problem")]
    return [record for record in answered.records if record["kind"] == kind]


def resting(pair):
    """Return the pairs of platform threads that were at rest in the core, and so had not moved on."""
    text, core = ({thread.address: thread for thread in session.vm.threads.platform()} for session in pair)
    stopped = [thread for thread in core.values() if thread.state != "RUNNABLE" and pair[1].frames(thread)]
    assert stopped
    return [(text[thread.address], thread) for thread in stopped]


def test_threads_have_the_same_names_states_and_frames(pair):
    for ours, theirs in resting(pair):
        facts = [(t.name, t.state, t.activity, t.java_id, t.native_id, t.daemon) for t in (ours, theirs)]
        assert facts[0] == facts[1]
        places = [
            [(frame.method.full_name, frame.line) for frame in session.frames(thread)]
            for session, thread in zip(pair, (ours, theirs), strict=True)
        ]
        assert places[0] == places[1]


def test_the_same_threads_are_listed(pair):
    text, core = ([thread.name for thread in session.vm.threads.platform()] for session in pair)
    assert sorted(set(text) - {SIGNALLED}) == sorted(set(core) - {SIGNALLED})


def test_waits_have_the_same_locks_and_owners(pair):
    for threads in resting(pair):
        ours, theirs = (session.locks.awaited_by(thread) for session, thread in zip(pair, threads, strict=True))
        assert (ours is None) == (theirs is None)
        if ours:
            name = (theirs.lock.mirrored_class or theirs.lock.java_class).name
            assert (ours.relation, ours.lock.class_name) == (theirs.relation, name)
            if not (theirs.owner and theirs.owner.virtual):
                assert (ours.owner and ours.owner.name) == (theirs.owner and theirs.owner.name)


def test_cycles_of_platform_threads_are_the_same(pair):
    virtual = {thread.name for thread in pair[1].vm.threads.virtual()}
    text, core = (sorted(sorted(each["threads"]) for each in answer(s, "!deadlock", "deadlock")) for s in pair)
    assert text == [cycle for cycle in core if virtual.isdisjoint(cycle)]


def test_native_memory_has_the_same_categories(pair):
    text, core = (
        {tuple(each["path"]): each["bytes"] for each in answer(session, "!nativememinfo", "native_category")}
        for session in pair
    )
    large = [path for path, size in core.items() if size > 4 << 20 and path[-1] != "Other"]
    assert len(large) > 4
    assert [text[path] for path in large] == pytest.approx([core[path] for path in large], rel=0.25)


def test_the_event_and_the_first_cause_are_the_same(pair):
    text, core = (answer(session, "!analyze", "cause")[0] for session in pair)
    assert (text["reason"], text["source"]) == (core["reason"], core["source"])
    if text["reason"] != "request":
        assert text["thread"] == core["thread"]
    text, core = ([each["cause"] for each in answer(session, "!analyze", "finding")] for session in pair)
    shown = [cause for cause in core if cause != "deadlock" or answer(pair[0], "!deadlock", "deadlock")]
    assert text[:1] == shown[:1]


def test_memory_and_loaders_of_a_whole_javacore_are_the_cores():
    text, core = Session(folder_of("j9-25-deadlock") / "javacore.txt"), session_of("j9-25-deadlock")
    ours, theirs = ({each["area"]: each for each in answer(s, "!memory", "memory_area")} for s in (text, core))
    for name in ("heap", "metaspace", "code cache"):
        assert ours[name]["limit"] == theirs[name]["limit"]
    assert ours["heap"]["committed"] == theirs["heap"]["committed"]
    assert ours["metaspace"]["committed"] == pytest.approx(theirs["metaspace"]["committed"], rel=0.1)
    for line, kind, key in [("!classes scenario", "class", "class"), ("!flags", "flag", "name")]:
        assert [each[key] for each in answer(text, line, kind)] == [each[key] for each in answer(core, line, kind)]
    ours, theirs = (answer(s, "!classloaders", "class_loader")[1] for s in (text, core))
    assert ours["classes"] == theirs["classes"]


def test_published_javacores_give_their_threads_and_no_finding():
    if not PUBLIC.is_dir():
        missing(f"no published javacores in {PUBLIC}")
    expected = json.loads((PUBLIC / "expected.json").read_text())
    names = [name for name in expected if name.startswith("javacore/")]
    assert names
    for name in names:
        session = Session(PUBLIC / name)
        assert len(answer(session, "!threads", "thread")) == expected[name]["threads"]
        for thread, methods in expected[name]["frames"].items():
            assert [frame.method.full_name for frame in session.frames(session.thread(thread))][:3] == methods
        assert answer(session, "!analyze", "finding") == []
