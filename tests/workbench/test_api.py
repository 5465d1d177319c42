"""What a framework's plugin is given: the heap, locks and frames; packages and helpers; readers and rules."""

import pytest

from ddrshell.api import Damaged, NoSuchField, items_of
from support.running import shell
from support.sample import SAMPLE, SPECIMEN, ask, sample_session

COMMAND = """
from ddrshell.api import record
from {} import WORD

def run(session):
    "Greet."
    yield record("greeting", WORD)
"""
RULE = """
from ddrshell.api import Finding, Rank

def findings(case):
    yield Finding("shop", "It is closed.", threads=[case.session.thread("holder")], rank=Rank.FATAL)
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_the_heap():
    session = sample_session()
    leak, heap = session.static(session.class_of("scenario.Stage"), "leak"), session.heap
    first, orders = next(items_of(leak)), heap.instances(session.class_of("scenario.Order"), live=True)
    assert len(orders) == 5000 and heap.retained(leak).bytes > orders.total.bytes
    assert [step.via for step in heap.root_path(first).references] == ["static leak", ".elementData", "[0]"]
    assert [reference.holder for reference in heap.referrers(first, live=True)] == [leak.elementData]
    assert heap.dominator(first) == leak.elementData
    assert {name: total for (name, _), total in heap.histogram(live=True).items()}["scenario.Order"] == orders.total


def test_locks_and_locals():
    session = sample_session()
    holder, contended = session.thread("holder"), session.value("scenario.Locks.contended")
    assert contended in [hold.lock for hold in session.locks.held_by(holder)]
    assert session.locks.awaited_by(session.thread("blocked-0"))[:3] == ("blocked", contended, holder)
    (outermost,) = (frame for frame in session.frames(holder) if frame.method.full_name == "scenario.Locks$Actor.run")
    assert session.locals(outermost)["this"].java_class.extends("scenario.Locks$Actor")


def test_a_wrong_field_name_is_the_callers_error():
    with pytest.raises(NoSuchField, match="no field cuont; did you mean count") as raised:
        sample_session().value(SPECIMEN).field("cuont")
    assert not isinstance(raised.value, Damaged)


def test_a_command_can_be_a_package_or_import_a_helper(tmp_path):
    files = {"flat.py": COMMAND.format("._words"), "_words.py": "WORD = 'beside'"}
    write(tmp_path, files | {"nested/__init__.py": COMMAND.format(".words"), "nested/words.py": "WORD = 'inside'"})
    assert ask("!flat", "!nested", plugins=(tmp_path,)) == (0, "beside\ninside\n", "")


def test_a_reader_gives_a_class_its_value(tmp_path):
    write(tmp_path, {"readers/scenario.Order.py": "def read(session, order): return {'id': order.id}"})
    done = shell(SAMPLE, "--plugin-dir", tmp_path, "--json", "-c", "!print scenario.Stage.leak[7]")
    assert '"value": {"id": 7}' in done.stdout


def test_a_rule_adds_a_finding_and_a_broken_one_makes_the_answer_partial(tmp_path):
    write(tmp_path, {"rules/shop.py": RULE, "rules/broken.py": "def findings(case): return [1 / 0]"})
    done = shell(SAMPLE, "--plugin-dir", tmp_path, "-c", "!analyze")
    assert done.stdout.startswith("1. It is closed.") and "\n2. " in done.stdout
    assert (done.returncode, "broken.py is broken: ZeroDivisionError" in done.stderr) == (4, True)
