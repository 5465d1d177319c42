"""The questions of !elementinfo, against Java's own answers and the scenario's known state."""

import hashlib
import subprocess
from pathlib import Path

import pytest

from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import ShellError
from ddrshell_plugins.elementinfo import run
from support.altered import altered
from support.cores import JVM_OPTIONS, captured, java_home
from support.programs import printed, program
from support.running import records, session_of, text

HERE = Path(__file__).parent
BOTH = ["j9-8-gencon", "j9-21-balanced", "25-g1-ask"]
LOCKS, SPECIMEN = "scenario.Locks", "scenario.Stage.specimen"


@pytest.fixture(scope="module", params=["8-biased", "25-zgc"])
def asked(request):
    jdk, word = request.param.split("-")
    return program(HERE / "Asked.java", int(jdk), *JVM_OPTIONS[word].split())


def ask(core, expression, **options):
    session = session_of(core)
    found = [record.fields for record in run(session, session.evaluate(expression), **options)]
    assert not session.problems.drain()
    return found


def test_instanceof_agrees_with_java(asked):
    truth = {key.removeprefix("type "): value for key, value in printed(asked).items() if key.startswith("type ")}
    assert len(truth) == 30
    for name, answers in truth.items():
        found = [ask(asked, f"Asked.objects[{i}]", instanceof=name)[0]["answer"] for i in range(len(answers))]
        assert "".join("y" if one else "n" for one in found) == answers, name


def test_instanceof_tells_loaders_apart(asked):
    assert ask(asked, "Asked.objects[4]", instanceof="Asked.ownTwin")[0]["answer"] is True
    (other,) = ask(asked, "Asked.otherTwin", instanceof="Asked.ownTwin")
    assert other["answer"] is False and "java.net.URLClassLoader" in other["reason"]


@pytest.mark.parametrize(("name", "error"), [("int", "primitive"), ("Asked$Twin", "pick one"), ("no.Such", "no.Such")])
def test_instanceof_refuses_what_is_not_one_type(asked, name, error):
    with pytest.raises(ShellError, match=error):
        ask(asked, "Asked.target", instanceof=name)


def via(core, holder, target):
    (found,) = ask(core, holder, refers_to=session_of(core).value(target))
    assert found["answer"] is bool(found["via"]) and found["count"] == len(found["via"])
    return [slot["name"] for slot in found["via"]]


def test_refers_to_names_fields_statics_and_elements(asked):
    assert via(asked, "Asked.hiding", "Asked.target") == [".shadowed (of Asked$Loose)", ".shadowed"]
    assert via(asked, "Asked", "Asked.target") == ["static target"]
    assert via(asked, "Asked.huge", "Asked.huge[1000]") == ["[1000]", "[499999]"]
    assert via(asked, "Asked.huge", "Asked.target") == via(asked, "Asked.objects[6]", "Asked.target") == []


def test_can_lock_agrees_with_an_attempt(asked):
    truth = [value == "true" for key, value in printed(asked).items() if key.startswith("lock ")]
    main = session_of(asked).thread("main")
    assert len(truth) == 17
    assert [ask(asked, f"Asked.locks[{i}]", can_lock=main)[0]["answer"] for i in range(17)] == truth
    both = [(one["lock"], [t.name for t in one["kept_out_by"]]) for one in ask(asked, "Asked.wanted", can_lock=main)]
    assert both == [("write lock", ["holder"]), ("read lock", ["writer"])]


def test_a_bias_is_not_a_hold(asked):
    assert ask(asked, "Asked.fixed", can_lock=session_of(asked).thread("holder"))[0]["answer"] is True
    assert ask(asked, "Asked.fixed")[0]["monitor"]["owner"] is None


def test_immutable_goes_by_final_fields(asked):
    names = ["fixed", "target", "objects[1]", "objects[2]", "hiding", "huge"]
    assert [ask(asked, f"Asked.{name}")[0]["immutable"] for name in names] == [True] * 4 + [False] * 2


@pytest.mark.parametrize("core", BOTH)
def test_questions_on_the_scenario(core):
    questions = {
        f"{SPECIMEN}.grid --instanceof Cloneable[]": True,
        f"{SPECIMEN}.ints --instanceof Object[]": False,
        f"{SPECIMEN}.list --instanceof Iterable": True,
        f"{SPECIMEN}.words --refers-to {SPECIMEN}.latin": True,
        f"{SPECIMEN}.words --refers-to {SPECIMEN}.wide": False,
        f"{LOCKS}.contended --can-lock holder": True,
        f"{LOCKS}.jni --can-lock holder": False,
        f"{LOCKS}.condition --can-lock holder": True,
        f"{LOCKS}.juc[0] --can-lock juc-0": True,
        f"{LOCKS}.juc[0] --can-lock juc-1": False,
    }
    found = records(core, *(f"!elementinfo {question}" for question in questions))
    assert [record["answer"] for record in found] == list(questions.values())


def test_an_answer_is_one_line():
    shown = text(BOTH[0], f"!elementinfo {LOCKS}.contended --can-lock blocked-0")
    assert shown == 'no: "blocked-0" cannot take the monitor: it is held by "holder"\n'


@pytest.mark.parametrize("core", [*BOTH, "11-g1-biased-ask", "25-zgc"])
def test_healthy_objects_have_no_finding(core):
    session = session_of(core)
    near = [session.value(SPECIMEN), *(JavaObject(session.vm.objects, thread.object) for thread in session.threads())]
    near += [session.object_at(session.value(name).mirror) for name in (LOCKS, "java.lang.System")]
    near += [found.field(field) for found in near for field in found.java_class.instance_fields]
    near += [session.value(f"{LOCKS}.{name}") for name in ("contended", "quiet", "jni", "hot", "condition", "ring[0]")]
    for found in {found for found in near if isinstance(found, JavaObject)}:
        assert [record["answer"] for record in ask(core, hex(found.address), check=True)] == [True], found


def test_what_hotspot_itself_does_against_the_rules_is_no_finding():
    core = "11-g1-biased-ask"
    assert session_of(core).object_at(session_of(core).value("java.lang.ThreadDeath").mirror).componentType
    errors = session_of(core).instances("VirtualMachineError")
    abstract = next(found for found in errors if found.java_class.name == "java.lang.VirtualMachineError")
    for expression in ("java.lang.ThreadDeath", hex(abstract.address)):
        assert [record["answer"] for record in ask(core, expression, check=True)] == [True]


def findings(core, folder, changes, *expressions):
    found = records(altered(core, folder, changes), *(f"!elementinfo --check {one}" for one in expressions))
    assert [record["answer"] for record in found if record["kind"] == "answer"] == [False] * len(expressions)
    return [record for record in found if record["kind"] == "finding"]


@pytest.mark.parametrize("core", ["j9-8-gencon", "25-g1-ask"])
def test_check_finds_each_kind_of_damage(core, tmp_path):
    session = session_of(core)
    specimen, quiet = session.value(SPECIMEN), session.value(f"{LOCKS}.contended")
    latin, wide, ints = (specimen.field_slot(name).address for name in ("latin", "wide", "ints"))
    length = specimen.longs.address + session.vm.heap_shape.size_rule(specimen.longs.java_class).count_offset
    changes = {
        latin: session.read(ints, 4),
        wide: (0x10).to_bytes(4, "little"),
        specimen.bytes.address: b"\xf0" * 12,
        length: (1 << 30).to_bytes(4, "little"),
    }
    unlocked = session.value(f"{LOCKS}.ring")  # Its own lock is free.
    lock_word = getattr(quiet.java_class, "lock_offset", 0)
    changes[quiet.address + lock_word] = bytes(4) if lock_word else session.read(unlocked.address, 8)
    checked = [SPECIMEN, hex(specimen.bytes.address), f"{SPECIMEN}.longs", f"{LOCKS}.contended"]
    found = findings(core, tmp_path, changes, *checked)
    by_address = {int(record["address"], 16): record for record in found}
    assert ".latin is declared java.lang.String, but refers to a int[]" in by_address[latin]["message"]
    assert by_address[wide]["value"] == "0x00000010"
    assert by_address[specimen.bytes.address]["value"].startswith("0xf0f0f0f0f0f0f0f0")
    assert [record["part"] for record in found] == [*["references"] * 3, "header", "size", "lock"]
    assert '"holder" has entered it' in found[-1]["message"]


def test_check_finds_one_wrong_element_among_many(asked, tmp_path):
    assert ask(asked, "Asked.huge", check=True)[0]["answer"] is True
    session = session_of(asked)
    slot, other = session.value("Asked.huge").element_slot(400_001), session.evaluate("Asked.hiding.text").slot
    changes = {slot.address: session.read(other.address, session.vm.objects.reference_size)}
    (found,) = findings(asked, tmp_path, changes, "Asked.huge")
    assert found["message"].startswith("[400001] is declared java.lang.Integer, but refers to a java.lang.String")


@pytest.mark.parametrize("collector", ["g1", "shenandoah"])
def test_an_array_in_a_critical_section_is_pinned(collector):
    source, include = HERE / "pinned.c", java_home(25) / "include"

    def build(folder):
        includes = (f"-I{include}", f"-I{include / 'linux'}")
        subprocess.run(["gcc", "-shared", "-fPIC", *includes, "-o", folder / "libpinned.so", source], check=True)

    library = captured(f"libpinned-{hashlib.sha256(source.read_bytes()).hexdigest()[:10]}", build) / "libpinned.so"
    core = program(HERE / "Pinned.java", 25, JVM_OPTIONS[collector], arguments=(str(library),))
    assert [ask(core, f"Pinned.{name}")[0]["pinned"] for name in ("pinned", "loose")] == [True, None]


def test_only_balanced_counts_pins_on_openj9():
    assert [ask(core, SPECIMEN)[0]["pinned"] for core in ("j9-21-balanced", "j9-8-gencon")] == [False, None]
