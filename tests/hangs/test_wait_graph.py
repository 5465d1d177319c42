"""The wait graph, on plain data."""

from dataclasses import dataclass

from ddrshell.analysis.locks.ownership import Awaited
from ddrshell.analysis.locks.wait_graph import Queue, WaitGraph
from ddrshell.model.threads import JavaThread


@dataclass(eq=False)
class Pool:
    workers: list
    maximum: int


def threads(names):
    return [JavaThread(name, 0, 0, number, None, "BLOCKED", False) for number, name in enumerate(names, 1)]


A, B, C, D, E = threads("abcde")


def waits(*waiting, owner=None, **details):
    return Queue(Awaited("blocked", object(), owner, **details), waiting)


def test_a_cycle_has_its_threads_in_order_and_those_behind_it_nearest_first():
    queues = [waits(A, owner=B), waits(B, owner=C), waits(C, D, owner=A), waits(E, owner=D)]
    assert WaitGraph(queues).cycles() == [([A, B, C], [D, E], False)]
    assert WaitGraph(queues, timed=[B]).cycles()[0].timed and not WaitGraph(queues, timed=[D]).cycles()[0].timed


def test_a_chain_is_no_cycle_and_its_longest_queue_comes_first():
    graph = WaitGraph([waits(B, owner=A), waits(C, D, owner=B)])
    assert graph.deadlocks() == [] and graph.queues[0].threads == (C, D) and graph.stuck_behind([A]) == [B, C, D]


def test_a_writer_waits_for_every_reader_and_may_be_one_itself():
    assert WaitGraph([waits(A, readers=[B, C]), waits(C, owner=A)]).cycles()[0].threads == [A, C]
    assert WaitGraph([waits(A, readers=[A])]).cycles()[0].threads == [A]
    assert WaitGraph([waits(A, readers=[B, C])]).cycles() == []


def test_cycles_that_cross_share_no_thread():
    (cycle,) = WaitGraph([waits(A, readers=[B, C]), waits(B, C, owner=A)]).cycles()
    assert (cycle.threads, cycle.stuck) == ([A, B], [C])


def test_a_ring_may_be_longer_than_pythons_stack():
    ring = threads(map(str, range(3000)))
    (cycle,) = WaitGraph([waits(ring[at - 1], owner=thread) for at, thread in enumerate(ring)]).cycles()
    assert len(cycle.threads) == 3000


def test_a_release_frees_threads_in_rounds_but_not_from_an_abandoned_lock():
    abandoned = waits(E, lost_owner="an ended thread")
    graph = WaitGraph([waits(B, owner=A), waits(C, owner=B), waits(D, readers=[A, E]), abandoned])
    assert [(release.thread, release.round) for release in graph.release([A])] == [(B, 1), (C, 2)]
    assert graph.waits_for(D) == [E] and [queue.threads for queue in graph.abandoned()] == [[E]]


def test_a_pool_starves_only_if_it_is_full_and_every_worker_waits_for_its_queue():
    def starvations(pool, *waiting):
        return WaitGraph([waits(*waiting, what="future", executor=pool)]).starvations()

    full = Pool([A, B], 2)
    assert starvations(full, A, B, C) == [([full], [A, B], [C], False)]
    assert starvations(full, A, C) == starvations(Pool([A, B], 3), A, B) == []


def test_two_pools_starve_each_other():
    first, second = Pool([A], 1), Pool([B], 1)
    (starvation,) = WaitGraph([waits(A, executor=second), waits(B, executor=first)]).starvations()
    assert ({*starvation.executors}, {*starvation.threads}) == ({first, second}, {A, B})
