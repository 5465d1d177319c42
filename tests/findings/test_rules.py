"""Every rule on plain facts, with no JDK: a trouble gives just its findings, and its healthy twin gives none."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from itertools import count

import pytest

from ddrshell.analysis.crash.failed_code import FailedCode
from ddrshell.analysis.facts.bounds import Bound
from ddrshell.analysis.facts.buildups import Buildup
from ddrshell.analysis.facts.catalogue import Facts
from ddrshell.analysis.facts.catalogue.heap import Accumulation, Finalization, Retention
from ddrshell.analysis.facts.catalogue.threads import Borrowing
from ddrshell.analysis.facts.collector import CollectorHealth, RegionEnds
from ddrshell.analysis.facts.consumers import Consumption
from ddrshell.analysis.facts.dead_workers import Orphaned
from ddrshell.analysis.facts.descriptors import DescriptorGroup, Descriptors, DescriptorTable, Refusal
from ddrshell.analysis.facts.feeding import Feed
from ddrshell.analysis.facts.footprint import Footprint, MemoryLimit, NativeOwners
from ddrshell.analysis.facts.garbage import EndedThread
from ddrshell.analysis.facts.growth import Growth
from ddrshell.analysis.facts.holders import FINALIZER_QUEUE, Holder, KeptBy
from ddrshell.analysis.facts.loaders import LoaderGroup
from ddrshell.analysis.facts.thread_keepers import Keeping
from ddrshell.analysis.facts.trigger import Trigger
from ddrshell.analysis.heap.totals import Group, Total
from ddrshell.analysis.locks.ownership import Awaited
from ddrshell.analysis.locks.wait_graph import Queue, WaitGraph
from ddrshell.api import Case, Data, JavaThread, MemoryArea, OutOfMemory, Service
from ddrshell.model.classes import NamedMethod
from ddrshell.model.gc_history import GcTotal
from ddrshell.model.incident import Reason
from ddrshell.model.locks import WorldStop
from ddrshell.model.objects import NamedObject
from ddrshell.model.threads import NamedFrame
from ddrshell.shell.registry import Registry
from ddrshell_plugins.analyze.verdict import Judgement
from support import threads_only

SECRET = "hunter2"
MIB = 1 << 20
NUMBERS = count(1)
PARKED = "java.util.concurrent.locks.LockSupport.park"
TAKING = (PARKED, "java.util.concurrent.LinkedBlockingQueue.take", "shop.Worker.run")
PATH = KeptBy(Data(f'"{SECRET}" -> static all', "class shop.Cache -> static all"), "shop.Cache.all")


@cache
def session():
    return threads_only.session(threads_only.HEALTHY)


@cache
def frame(name):
    owner, _, method = name.rpartition(".")
    return NamedFrame(NamedMethod(threads_only.KIND, owner, method, "Source.java"), "unknown", source_line=7)


def threads(number, state="WAITING", **details):
    ids = [next(NUMBERS) for _ in range(number)]
    return [JavaThread(f"{SECRET}-{id_}", 0, 0, id_, None, state, False, **details) for id_ in ids]


def stack(members, *methods):
    return [([frame(name) for name in methods], [thread]) for thread in members]


def instance(class_name="shop.Lock"):
    return NamedObject(session().vm, 8 * next(NUMBERS), class_name)


@dataclass(eq=False)
class Pool:
    workers: list
    maximum: int
    queued: int = 0
    pool: object = field(default_factory=instance)
    queue: object = field(default_factory=instance)
    is_scheduled, is_inferred, lists_tasks, sample = False, False, True, ((), 0)
    busy = property(lambda self: self.workers)

    def is_busy(self, thread):
        return True

    def task_kinds(self):
        return Counter({"shop.Task": self.queued})


def graph(*waits):
    """Each wait is the waiting threads, and the details of what they wait for."""
    return WaitGraph([Queue(Awaited("blocked", instance(), **details), waiting) for waiting, details in waits])


def verdict(given, with_data=True, kind="finding"):
    pools = given.get("pools", [])
    facts = {
        **dict.fromkeys(("stacks", "pools", "accumulations", "loader_groups", "live_loader_groups"), ()),
        **dict.fromkeys(("out_of_memory", "world_stop", "code_cache", "block_owners"), None),
        "shared_cache": (),
        "classes_above": lambda *_: (),
        "wait_graph": WaitGraph([]),
        "has": lambda _, service: service != Service.OBJECTS,
        "unlisted_waits": {},
        "ignores_explicit_gc": False,
        "descriptor_table": None,
        "descriptors": Descriptors(),
        "footprint": Footprint(20 * MIB, None, 30 * MIB, 4, 0, 50 * MIB),
        "native_owners": (),
        "collector": CollectorHealth(),
        "region_ends": RegionEnds(),
        **dict.fromkeys(("awaited_workers", "orphaned_queues", "dead_tasks"), ()),
        "is_series": True,
        "progress": {},
        "growth": {},
        "live_growth": None,
        "pool_of": {worker: pool for pool in pools for worker in pool.workers},
        "areas": {"direct buffers": MemoryArea("direct buffers", 0)},
        "heap_area": MemoryArea("heap", 10 * MIB, 100 * MIB, 100 * MIB),
        "live_bytes": 5 * MIB,
        "class_memory": {0: MIB},
        "finalization": Finalization(0),
        "queue_bytes": lambda _, pool: 1000,
    } | given
    case = Case(session(), walks_heap=True, with_data=with_data)
    case.facts = type("Given", (Facts,), facts)(session(), None, walks_heap=True)
    case.facts.computed += [*facts.values(), PATH, "shop.Task shop.Lock"]  # A real dump lists these classes.
    judged = Judgement(case)
    for name, rule in rules().items():
        judged.apply(name, rule)
    assert not [record for record in judged.coverage_records() if record.is_caveat]
    return [record.fields for record in judged.finding_records() if record.kind == kind]


@cache
def rules():
    return Registry().extensions.rules()


# Each function returns the facts of a trouble if `ill`, and otherwise those of its healthy twin.


def crash(ill):
    trigger = Trigger(Reason.CRASH, "Crash", Data(SECRET), pc=0x10) if ill else Trigger(Reason.REQUEST, "Dumped")
    code = FailedCode(code="pay of libpay.so", library="pay of libpay.so", library_file="libpay.so")
    return {"trigger": trigger, "failed_code": code if ill else None}


def memory_tag(ill):
    return crash(ill) | ({"trigger": Trigger(Reason.MEMORY_TAG, "Aborted", block=0x20)} if ill else {})


def deadlock(ill):
    one, other = threads(2, "BLOCKED")
    waits = [([one], {"owner": other}), ([other], {"owner": one})]
    return {"stacks": stack([one, other], "shop.Till.pay"), "wait_graph": graph(*waits[: 1 + ill])}


def abandoned_lock(ill):
    waiter, owner = threads(2)
    details = {"lost_owner": SECRET} if ill else {"owner": owner}
    return {"stacks": stack([waiter, owner], "shop.Till.pay"), "wait_graph": graph(([waiter], details))}


def pool_starvation(ill):
    """It is also saturated, and has a long queue. Those are the same trouble."""
    workers = threads(2)
    pool = Pool(workers, 2 if ill else 3, queued=5000 if ill else 2)
    waits = graph((workers, {"what": "future", "executor": pool}))
    return {"stacks": stack(workers, PARKED, "shop.Task.call"), "pools": [pool], "wait_graph": waits}


def carriers_pinned(ill):
    """The pinned thread waits for one that has no carrier, so the carriers' pool is also starved."""
    (carrier,), (ready,) = threads(1), threads(1, "RUNNABLE", virtual=True)
    (pinned,) = threads(1, "BLOCKED" if ill else "RUNNABLE", virtual=True, carrier=carrier)
    pool = Pool([carrier], 1)
    waits = [([ready], {"what": "carrier", "executor": pool}), ([pinned], {"owner": ready})][: 1 + ill]
    queues = [Queue(Awaited("blocked", instance(), **details), waiting) for waiting, details in waits]
    stacks = stack([carrier, ready, pinned], "shop.Task.call")
    return {"stacks": stacks, "pools": [pool], "wait_graph": WaitGraph(queues, servers=lambda _: [pinned])}


def bottleneck(ill):
    blocked, (owner,) = threads(5 if ill else 4, "BLOCKED"), threads(1, "RUNNABLE")
    stacks = stack(blocked, "shop.Log.write") + stack([owner], "shop.Log.flush") + stack(threads(50), *TAKING)
    return {"stacks": stacks, "wait_graph": graph((blocked, {"owner": owner}))}


def borrowing(ill, borrowers=3):
    querying = threads(borrowers, "RUNNABLE")
    source = Borrowing(Data(f"the connection pool {SECRET}", "the connection pool"), 3, 3, querying)
    stacks = stack(threads(9), PARKED, "shop.Pool.getConnection" if ill else "shop.Inbox.receive")
    return {"stacks": stacks + stack(querying, "shop.Orders.query"), "borrowing": lambda _, thread: source}


def leaked_lock(ill):
    """In the twin, the worker that has the lock is still in its task."""
    (worker,), waiting = threads(1), threads(2)
    pool = Pool([worker], 2)
    pool.is_busy = lambda _: not ill
    waits = WaitGraph([Queue(Awaited("parked", instance(), worker), waiting)])
    return {"stacks": stack([worker], *TAKING) + stack(waiting, "shop.Till.pay"), "pools": [pool], "wait_graph": waits}


def unlisted_waits(ill):
    given = {"has": lambda _, service: service != Service.OBJECTS, "path_to": lambda _, lock: PATH}
    return given | {"unlisted_waits": {instance(): 500 if ill else 2}}


def pool_saturation(ill):
    workers = threads(2)
    return {"stacks": stack(workers, PARKED, "shop.Task.call"), "pools": [Pool(workers, 2, 20 if ill else 19)]}


def queue_backlog(ill):
    workers = threads(2, "RUNNABLE")
    given = {"stacks": stack(workers, "shop.Task.call"), "queue_bytes": lambda _, pool: 10 * MIB}
    return given | {"pools": [Pool(workers, 2, 1000 if ill else 999)]}


def safepoint_delay(ill):
    return {"world_stop": WorldStop("safepoint", False, None, None, threads(1), 3.0 if ill else 0.1)}


def thread_leak(ill):
    return {"stacks": stack(threads(250), *TAKING, "shop.Client.run" if ill else "shop.WorkerPool.run")}


def finalizer_backlog(ill):
    stacks = stack(threads(1, "BLOCKED" if ill else "RUNNABLE"), "shop.Handle.finalize")
    return {"stacks": stacks, "finalization": Finalization(200, ["shop.Handle"], 100)}


def accumulation(size, subject=None, use=None):
    point, container = instance(), Data(f'a "{SECRET}"', "a java.lang.String")
    holder = Holder(point, 1, size, point, PATH, container, None, subject or point)
    return Accumulation(holder, {Group("shop.Order", 0): Total(1000, size)}, use, feed=Feed(is_open=True))


def heap_leak(ill):
    return {"live_bytes": (70 if ill else 69) * MIB, "accumulations": [accumulation(60 * MIB)]}


def consumed_queue(ill):
    return heap_leak(ill) | {"accumulations": [accumulation(60 * MIB, use=Consumption(True, Data("taken", "taken")))]}


def heap_full(ill):
    return {"live_bytes": (85 if ill else 84) * MIB, "live_classes": {Group("byte[]", 0): Total(1000, 80 * MIB)}}


def loader_leak(ill):
    group = LoaderGroup("shop.Loader", {instance("shop.Loader"): 2 for _ in range(5 if ill else 4)}, "shop.Plugin")
    return {"live_loader_groups": [group], "loader_retention": lambda *_: Retention(40 * MIB, [(5, PATH)], 2)}


def metaspace(ill):
    area = MemoryArea("metaspace", 1, (90 if ill else 89) * MIB, 100 * MIB, option="-XX:Max", limits_committed=True)
    areas = {area.name: area, "direct buffers": MemoryArea("direct buffers", 0)}
    return {"areas": areas, "loader_groups": [LoaderGroup("shop.Loader", {instance(): 9})]}


def code_cache(ill):
    return {"code_cache": MemoryArea("code cache", 99, 100, 100, option="-XX:Reserved", exhausted=ill)}


def direct_memory(ill):
    """In the twin, most of it belongs to dead buffers."""
    area = MemoryArea("direct buffers", 90 * MIB, None, 100 * MIB, 90, "-XX:MaxDirect")
    given = {"areas": {area.name: area}, "buffer_retention": Retention(0, [(90, PATH)], sample=2000)}
    return given | {"live_buffer_bytes": (90 if ill else 10) * MIB, "cached_buffer_bytes": 0}


def exhausted(area, requested=None):
    return lambda ill: {"out_of_memory": OutOfMemory(area, None, threads(1)[0], requested) if ill else None}


def descriptors(size, is_dropped=False, has_cleaner=True, refusal=None, **details):
    group = DescriptorGroup("shop.Lock", size, is_dropped, has_cleaner, instance(), Data(SECRET, "one path"), **details)
    return {"descriptors": Descriptors([group], size + 5, refusal), "path_to": lambda *_: PATH}


def descriptors_at_limit(ill):
    table = DescriptorTable(dict.fromkeys(range(1000), Data(SECRET)), 1024 if ill else 4096)
    return descriptors(990, kind="socket", on_target=990) | {"descriptor_table": table}


def native(limit, *owners):
    process = Footprint(20 * MIB, None, 400 * MIB, 4, 320 * MIB, 420 * MIB)
    known = {"memory_limit": MemoryLimit(limit * MIB, "the container's limit"), "malloc_use": None}
    return known | {"footprint": process, "native_owners": owners, "path_to": lambda *_: PATH}


def deflaters(is_dropped, connections):
    owners = NativeOwners("shop.Lock", is_dropped, 1500, 380 * MIB, instance())
    return native(16384, owners) | descriptors(connections, kind="socket")


def gc_thrashing(ill):
    """The twin collects as often, but each collection frees most of the heap."""
    freed, left = (MIB, 95 * MIB) if ill else (80 * MIB, 15 * MIB)
    totals = [GcTotal("full", 113, 40.0)]
    health = CollectorHealth(totals, 600.0, 10, 9, 4.0, 0.9, freed, left, is_current=True)
    return {"collector": health, "heap_area": MemoryArea("heap", 96 * MIB, 100 * MIB, 100 * MIB)}


def region_waste(ill):
    """The twin's large objects are garbage."""
    large = [(instance(), MIB // 2) for _ in range(90)]
    ends = type("Ends", (RegionEnds,), {"kinds": lambda _: [("shop.Lock", 90, MIB // 2)]})(large, MIB)
    return {"region_ends": ends, "live_region_ends": ends if ill else RegionEnds(), "live_bytes": 48 * MIB}


def dead_worker(ill):
    """The twin's producers wait too, but its worker lives."""
    producers = threads(2)
    orphaned = Orphaned([EndedThread(instance(), Data(SECRET), 99)], instance(), producers, instance(), 256)
    return {"stacks": stack(producers, PARKED, "shop.Log.append"), "awaited_workers": [orphaned] * ill, "uncaught": {}}


TROUBLES = {
    **{trouble.__name__: trouble for trouble in (gc_thrashing, region_waste, dead_worker)},
    **{trouble.__name__: trouble for trouble in (crash, memory_tag, deadlock, abandoned_lock, pool_starvation)},
    **{trouble.__name__: trouble for trouble in (carriers_pinned, bottleneck, pool_saturation, queue_backlog)},
    **{trouble.__name__: trouble for trouble in (safepoint_delay, thread_leak, finalizer_backlog, heap_leak)},
    **{trouble.__name__: trouble for trouble in (heap_full, loader_leak, metaspace, code_cache, direct_memory)},
    "bottleneck of borrowers": borrowing,
    "never_released connections": lambda ill: borrowing(ill, borrowers=0),
    "never_released lock": leaked_lock,
    "bottleneck without stacks": unlisted_waits,
    "queue_backlog outside a pool": consumed_queue,
    "oversized_allocation": exhausted("heap", 25 * MIB),
    "heap_exhausted": exhausted("heap", 24),
    "native_memory": exhausted("native memory"),
    "descriptor_leak at the limit": descriptors_at_limit,
    "descriptor_leak refused": lambda ill: descriptors(5000, refusal=Refusal(instance()) if ill else None),
    "descriptor_leak dropped": lambda ill: descriptors(300, is_dropped=True, has_cleaner=not ill),
    "descriptor_leak of one file": lambda ill: descriptors(3000, on_target=3000 if ill else 2),
    "descriptor_leak of dead peers": lambda ill: descriptors(3000, kind="socket", peer_closed=900 if ill else 20),
    "native_leak at the limit": lambda ill: native(450 if ill else 4096),
    "native_leak dropped": lambda ill: deflaters(is_dropped=ill, connections=1500),
    "native_leak with no users": lambda ill: deflaters(is_dropped=False, connections=10 if ill else 1500),
}


def causes(given):
    return [finding["cause"] for finding in verdict(given)]


@pytest.mark.parametrize("name", TROUBLES)
def test_a_trouble_has_its_one_finding_and_its_twin_none(name):
    assert causes(TROUBLES[name](True)) == [name.split()[0]]
    assert causes(TROUBLES[name](False)) == []


@pytest.mark.parametrize("name", TROUBLES)
def test_without_data_a_finding_loses_the_data_and_no_other_word(name):
    shown = str(verdict(TROUBLES[name](True), with_data=False))
    assert name.split()[0] in shown and SECRET not in shown and "withheld" not in shown


def observed(given):
    """The causes of its observations. It must have no finding."""
    assert causes(given) == []
    return [observation["cause"] for observation in verdict(given, kind="observation")]


def bounded(size, fill=1):
    plain = accumulation(size)
    bound = Bound("it evicts", fill)
    return plain._replace(buildup=Buildup("shop.Order", 1000, plain.container, plain.holder.point, PATH, bound=bound))


@pytest.mark.parametrize("live", [40, 75, 95])
def test_a_bounded_cache_is_no_leak_however_full_the_heap_is(live):
    given = {"live_bytes": live * MIB, "accumulations": [bounded((live - 2) * MIB)]}
    assert observed(given) == ["bounded_cache"]
    assert causes(given | exhausted("heap", 24)(True)) == ["heap_full", "heap_exhausted"]


def test_a_bounded_cache_does_not_make_its_neighbour_a_leak():
    assert observed({"live_bytes": 75 * MIB, "accumulations": [bounded(50 * MIB), accumulation(20 * MIB)]})
    assert causes({"live_bytes": 95 * MIB, "accumulations": [bounded(50 * MIB), accumulation(40 * MIB)]}) == [
        "heap_leak"
    ]


def test_a_limit_that_the_heap_has_no_room_for_is_none():
    assert observed({"live_bytes": 75 * MIB, "accumulations": [bounded(70 * MIB, 0.8)]}) == ["bounded_cache"]
    assert causes({"live_bytes": 75 * MIB, "accumulations": [bounded(70 * MIB, 0.6)]}) == ["heap_leak"]


def test_size_alone_makes_no_leak():
    def holder(live, feed):
        return {"live_bytes": live * MIB, "accumulations": [accumulation((live - 2) * MIB)._replace(feed=feed)]}

    assert observed(holder(80, Feed())) == observed(holder(95, Feed(is_settled=True))) == ["large_holder"]
    assert causes(holder(85, Feed())) == causes(holder(70, Feed(is_open=True))) == ["heap_leak"]
    strained = CollectorHealth(recent=10, recent_full=3, time_share=0.3)
    assert causes(holder(80, Feed()) | {"collector": strained}) == ["heap_leak"]
    level = CollectorHealth(recent=10, drift=MIB // 2, turnover=150 * MIB)
    assert observed(holder(80, Feed(is_open=True)) | {"collector": level}) == ["large_holder"]


def test_a_leak_comes_before_larger_data_that_was_loaded_once():
    data, leak = accumulation(70 * MIB)._replace(feed=Feed(is_settled=True)), accumulation(20 * MIB)
    first, second = verdict({"live_bytes": 95 * MIB, "accumulations": [data, leak]} | exhausted("heap", 24)(True))
    assert "20.0 MiB" in first["summary"] and second["cause"] == "heap_exhausted"


def test_dead_buffers_are_a_finding_if_no_collection_can_be_asked_for():
    (finding,) = verdict(direct_memory(False) | {"ignores_explicit_gc": True})
    assert finding["cause"] == "direct_memory" and "DisableExplicitGC" in finding["remedy"]


def test_threads_are_a_leak_by_who_has_them_and_by_their_growth():
    def crowd(number, keeping):
        return {"stacks": stack(threads(number), *TAKING), "thread_keeping": lambda *_: keeping}

    assert causes(crowd(60, Keeping("abandoned"))) == causes(crowd(300, Keeping("kept"))) == ["thread_leak"]
    assert observed(crowd(60, Keeping("kept"))) == []
    assert observed(crowd(300, Keeping("fixed"))) == observed(crowd(300, Keeping("kept", (), True))) == ["thread_leak"]
    assert causes(crowd(60, Keeping("kept")) | {"growth": {"threads": Growth([20, 40, 60], 4)}}) == ["thread_leak"]
    assert causes(crowd(60, Keeping("kept")) | {"growth": {"threads": Growth([20, 60, 60], 4)}}) == []


def test_what_does_no_harm_is_an_observation():
    assert observed(heap_leak(False)) == ["large_holder"]
    assert observed(loader_leak(True) | {"loader_retention": lambda *_: Retention(40 << 10)}) == ["loader_leak"]
    assert observed(queue_backlog(True) | {"queue_bytes": lambda _, pool: MIB}) == ["queue_backlog"]
    readers = stack(threads(250, "RUNNABLE"), "java.net.SocketInputStream.read", "shop.Client.run")
    assert "thread_leak" not in causes({"stacks": readers})


def test_a_leak_comes_before_the_thrashing_that_it_causes():
    assert causes(heap_leak(True) | gc_thrashing(True)) == ["heap_leak", "gc_thrashing"]


def test_thrashing_is_over_once_the_heap_has_room_again():
    assert causes(gc_thrashing(True) | {"heap_area": MemoryArea("heap", 13 * MIB, 100 * MIB, 100 * MIB)}) == []


def test_thrashing_comes_before_a_heap_that_is_merely_full():
    assert causes(heap_full(True) | gc_thrashing(True)) == ["gc_thrashing", "heap_full"]


def test_a_leak_comes_before_the_error_that_it_caused():
    assert causes(heap_leak(True) | exhausted("heap", 24)(True)) == ["heap_leak", "heap_exhausted"]


def test_loaders_come_before_the_holder_that_they_make_up_but_not_before_a_larger_one():
    given = loader_leak(True) | {"live_bytes": 95 * MIB}
    assert causes(given | {"accumulations": [accumulation(41 * MIB)]}) == ["loader_leak", "heap_leak"]
    assert causes(given | {"accumulations": [accumulation(81 * MIB)]}) == ["heap_leak", "loader_leak"]


def test_a_queue_that_fills_the_heap_is_one_finding():
    given = queue_backlog(True) | heap_leak(True) | {"queue_bytes": lambda _, pool: 59 * MIB}
    (finding,) = verdict(given | {"accumulations": [accumulation(60 * MIB, given["pools"][0])]})
    assert finding["cause"] == "queue_backlog" and finding["classes"][:2] == ["shop.Task", "shop.Order"]
    given = finalizer_backlog(True) | heap_leak(True) | {"accumulations": [accumulation(60 * MIB, FINALIZER_QUEUE)]}
    assert causes(given) == ["finalizer_backlog"]


def test_a_queue_behind_the_holder_of_a_longer_one_comes_first():
    front, back, (last,) = threads(6, "BLOCKED"), threads(5, "BLOCKED"), threads(1, "RUNNABLE")
    stacks = stack(front, "shop.Front.enter") + stack([*back, last], "shop.Back.enter")
    first, second = verdict(
        {"stacks": stacks, "wait_graph": graph((front, {"owner": back[0]}), (back, {"owner": last}))}
    )
    assert (first["classes"][0], second["classes"][0]) == ("shop.Back", "shop.Front")


def test_threads_that_accumulate_at_one_place_follow_that_place():
    assert causes({"stacks": stack(threads(300, "BLOCKED"), "shop.Log.write")}) == ["bottleneck", "thread_leak"]


def test_a_quantity_is_also_a_measure():
    (finding,) = verdict(pool_saturation(True))
    assert finding["evidence"] == ["2 threads at shop.Task.call(Source.java:7)"]
    assert finding["measures"] == [{"value": 2, "unit": "thread", "what": "at shop.Task.call(Source.java:7)"}]
