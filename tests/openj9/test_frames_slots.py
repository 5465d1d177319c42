"""OpenJ9's frame slots and stack references against jdmpview's !stackslots."""

import re

import pytest

from ddrshell.api.session import Session
from ddrshell.backends.openj9.stacks.liveness import live_locals
from ddrshell.model.objects import JavaObject
from support.cores import OPENJ9, core_of, folder_of, truth_of
from support.openj9_model import static

SLOT = re.compile(r"(O-Slot|I-Slot|Lcl-JNI-Ref|Push)[^\[\n]*\[(0x\w+)\] = (0x\w+)")


@pytest.fixture(scope="module", params=OPENJ9)
def name(request):
    return f"j9-{request.param}"


@pytest.fixture(scope="module")
def vm(name):
    return Session(core_of(name)).vm


@pytest.fixture(scope="module")
def stackslots(name, vm):
    """For each thread that jdmpview was asked about: (whether it holds an object, address, word) for each slot."""
    threads = {thread.address: thread for thread in vm.threads.platform()}
    answers = re.findall(
        r"^> !stackslots (\w+)\n(.*?)^(?=> )", (folder_of(name) / "jdmpview.txt").read_text(), re.M | re.S
    )
    assert answers or name == "j9-8-big"  # jdmpview was asked for no stack of that core.
    return {
        threads[int(address, 16)]: [
            (kind != "I-Slot", int(at, 16), int(word, 16)) for kind, at, word in SLOT.findall(text)
        ]
        for address, text in answers
    }


def test_exact_references_are_the_object_slots_of_jdmpview(vm, stackslots):
    for thread, slots in stackslots.items():
        found = {
            (reference.slot, reference.word) for reference in vm.threads.stack_references(thread) if reference.exact
        }
        assert found == {(address, word) for is_object, address, word in slots if is_object and word}, thread.name


def test_every_slot_of_jdmpview_is_listed_with_its_word(vm, stackslots):
    for thread, slots in stackslots.items():
        found = [slot for frame in vm.threads.frames(thread) for slot in vm.threads.slots(frame)]
        words = {slot.address: slot.word for slot in found}
        first_halves = {slot.address + 8 for slot in found if slot.signature in ("J", "D")}
        for _, address, word in slots:
            assert address in first_halves or words.get(address) == word, (thread.name, hex(address))


def test_locals_have_the_values_that_the_scenario_gave_them(vm, name):
    holder = next(thread for thread in vm.threads.platform() if thread.name == "holder")
    frames = [frame for frame in vm.threads.frames(holder) if frame.method.name == "descend"]
    depth = truth_of(name)["threads"]["holder"]["holds"]["scenario.Locks.contended"]
    variable = "depth" if frames[0].method.local_variables() else None  # A VM may drop the table as it loads a class.
    first_locals = [vm.threads.slots(frame)[0] for frame in frames]
    assert [(slot.name, slot.signature, slot.value) for slot in first_locals] == [
        (variable, "I", value) for value in range(1, depth + 1)
    ]


def test_whatever_is_called_a_reference_is_an_object(vm):
    for thread in vm.threads.all():
        for reference in vm.threads.stack_references(thread):
            assert not reference.exact or vm.objects.class_of(reference.word)
        for frame in vm.threads.frames(thread):
            assert all(s.value.java_class for s in vm.threads.slots(frame) if isinstance(s.value, JavaObject))
    assert not vm.problems.drain()


def test_a_receiver_is_the_right_object_or_a_raw_word(vm):
    """The collector moved these objects after their frames last needed them, and the old copies look whole."""
    threads = {thread.name: thread for thread in vm.threads.platform()}

    def receivers(thread, *methods):
        frames = (frame for frame in vm.threads.frames(thread) if frame.method.name in methods)
        slots = (slot for frame in frames for slot in vm.threads.slots(frame))
        return {slot.value.address for slot in slots if slot.name == "this" and slot.signature}

    assert receivers(threads["waiter-0"], "wait", "waitImpl") == {static(vm, "scenario.Locks", "condition").address}
    assert receivers(threads["holder"], "act", "run") <= {threads["holder"].object}


@pytest.mark.parametrize("core", ["j9-8-gencon", "j9-21-gencon"])
def test_a_method_starts_with_only_its_parameters_live(core):
    vm = Session(core_of(core)).vm
    methods = [
        m for c in vm.classes.all() if c.name.startswith("scenario.") for m in c.methods if not m.modifiers & 0x500
    ]
    assert len(methods) > 50
    for method in methods:
        assert all(slot < method.argument_slots for slot in live_locals(method, 0)), method
