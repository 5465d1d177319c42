"""Forwarding, pages and stack words on real cores, against what the scenario built."""

import re

import pytest

from ddrshell.api.session import Session
from support.cores import folder_of, hotspot, truth_of
from support.running import session_of
from support.scenario import check_scenario

ORDERS = 5000
LEGACY = ["11-zgc", "17-zgc", "21-zgc"]
GENERATIONAL = ["21-zgc-generational", "25-zgc", "25-zgc-seed7", "25-zgc-crash", "sample"]
CHURNING = ["21-zgc-churn", "25-zgc-churn"]


def orders_of(session):
    return list(session.evaluate("scenario.Stage.leak.elementData").content)


def assert_orders_are_whole(session):
    found = [
        (order.id, order.customer.value.element_bytes(), order.payload.array_length) for order in orders_of(session)
    ]
    assert found == [(number, b"customer-%d" % (number % 1000), 8 + 8 * (number % 5)) for number in range(ORDERS)]
    assert not session.problems.drain()


@pytest.mark.parametrize("name", LEGACY + GENERATIONAL + CHURNING)
def test_every_order_leads_to_its_id_and_customer(name):
    assert_orders_are_whole(session_of(name))


# Whether a generational heap relocates anything is up to its heuristics; the sample's did.
@pytest.mark.parametrize("name", ["17-zgc", "sample"])
def test_the_orders_need_the_forwarding_tables(name):
    session = session_of(name)
    heap = session.vm.z_heap
    words = [session.memory.u64(order.field_slot("customer").address) for order in orders_of(session)]
    assert sum(heap.move_of(word) is not None for word in words) > ORDERS // 10


def compacted_in_place(session):
    return any(forwarding.in_place for forwarding in session.vm.collector.forwardings())


def test_pages_compacted_in_place():
    # Only old pages keep their forwardings, and when a page grows old is up to the collector's timing.
    def has_no_compacted_page(core):
        return not compacted_in_place(Session(core))

    folder = hotspot("25-zgc-inplace", retake_if=[has_no_compacted_page])
    check_scenario(folder, ["values", "elementinfo", "zaddr"])
    session = Session(folder / "core")
    assert compacted_in_place(session)
    assert_orders_are_whole(session)


def test_pages_agree_with_the_vms_crash_log():
    log = next(folder_of("25-zgc-crash").glob("hs_err*.log")).read_text()
    collector = session_of("25-zgc-crash").vm.collector
    rows = re.findall(r"^ (Small|Medium|Large) +(0x\w+) (0x\w+) (0x\w+) ([YO])/", log, re.M)
    logged = [
        (kind.lower(), int(start, 16), int(top, 16), int(end, 16), where) for kind, start, top, end, where in rows
    ]
    found = [(p.size_class, p.start, p.top, p.end, p.generation[0].upper()) for p in collector.pages()]
    assert found == logged != []


@pytest.mark.parametrize("name", [*LEGACY, "sample"])
def test_forwardings_name_objects(name):
    vm = session_of(name).vm
    collector, address_at = vm.collector, vm.collector.layout.address_at
    moves = [(each, *move) for each in collector.forwardings() for move in list(each.moves(vm.memory))[::50]]
    assert moves
    for forwarding, old, new in moves:
        assert forwarding.find(vm.memory, old) == new
        assert vm.objects.class_of(address_at(new)).name


@pytest.mark.parametrize("name", [*GENERATIONAL, "25-zgc-churn"])
def test_a_threads_watermark_leads_its_frames_to_the_locks_that_it_holds(name):
    session = session_of(name)
    vm = session.vm
    threads = {thread.name: thread for thread in vm.threads.platform()}
    holder = threads["holder"]
    found = {
        vm.collector.resolve_in_frame(slot.word, holder.address, frame.sp)
        for frame in vm.threads.frames(holder)
        for slot in vm.threads.slots(frame)
        if slot.role == "monitor" and slot.word
    }
    assert session.evaluate("scenario.Locks.contended").as_address() in found
    assert found <= {session.evaluate(path).as_address() for path in truth_of(name)["threads"]["holder"]["holds"]}


def test_an_idle_threads_stack_is_stale():
    # In a fresh core, any handshake after the collection may have brought every stack up to date.
    vm = session_of("sample").vm
    colours = {thread.name: vm.collector.watermarks.colour(thread.address, 0) for thread in vm.threads.platform()}
    assert not vm.z_heap.layout.is_stale(colours["main"])
    assert vm.z_heap.layout.is_stale(colours["holder"])
