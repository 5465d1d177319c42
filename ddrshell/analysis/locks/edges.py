"""Builds the wait graph of a dump, from its locks and from the other things that its threads depend on."""

from ddrshell.analysis.locks.dependencies import Dependencies
from ddrshell.analysis.locks.ownership import Awaited, Locking
from ddrshell.analysis.locks.wait_graph import Queue, WaitGraph
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.synchronizers import queued
from ddrshell.model.locks import Wait
from ddrshell.model.threads import JavaThread


def wait_graph(locking: Locking, dependencies: Dependencies) -> WaitGraph:
    by_wait: dict[Wait, list[JavaThread]] = {}
    for waits in locking.waiters().values():
        for thread, wait in waits:
            by_wait.setdefault(wait, []).append(thread)
    timed = {thread for threads in by_wait.values() for thread in threads if thread.state == "TIMED_WAITING"}
    queues = []
    for wait, waiting in by_wait.items():
        if _is_for_a_lock(locking, dependencies, wait):
            awaited = dependencies.with_next_in_line(locking.awaited(wait))
            if wait.relation != "parked":  # A thread that has just won a monitor may still be marked as blocked on it.
                waiting = [thread for thread in waiting if thread is not awaited.owner]
            if awaited.readers and not awaited.is_inferred:
                waiting = _kept_out_by_readers(locking, wait, waiting, timed)
            queues.append(Queue(awaited, waiting))

    threads = locking.vm.threads.all()
    mounted = {thread.carrier: thread for thread in threads if thread.carrier}
    in_queues = {thread for queue in queues for thread in queue.threads}
    dependents: dict[Awaited, list[JavaThread]] = {}
    for thread in threads:
        if thread not in in_queues and thread not in mounted and (needed := dependencies.of(thread)):
            dependents.setdefault(needed, []).append(thread)
    queues += map(Queue._make, dependents.items())

    def servers(pool: Executor) -> list[JavaThread]:
        return [mounted.get(worker, worker) for worker in pool.workers]

    def is_full(pool: Executor) -> bool:
        with locking.problems.guard(f"the executor at {pool.pool.address:#x}"):
            return len(pool.workers) >= pool.maximum
        return False

    return WaitGraph(queues, timed, servers, is_full, dependencies.unfollowed)


def _is_for_a_lock(locking: Locking, dependencies: Dependencies, wait: Wait) -> bool:
    """Return False for a wait for a signal, as in wait() or on a Condition, where idle pool workers are."""
    if wait.relation == "parked":
        with locking.problems.guard(f"the blocker at {wait.object:#x}"):
            # The latch through which a virtual thread is joined is a dependency, though it is built like a lock.
            first, _ = locking.waiters()[wait.object][0]
            return locking.is_lock(wait.object) and not dependencies.of(first)
    return wait.relation == "blocked"


def _kept_out_by_readers(
    locking: Locking, wait: Wait, threads: list[JavaThread], timed: set[JavaThread]
) -> list[JavaThread]:
    """Return the writers, and the readers behind one. Add to `timed` the readers that are behind only timed writers."""
    with locking.problems.guard(f"the queue of the lock at {wait.object:#x}"):
        by_object = {thread.object: thread for thread in threads}
        any_writer = untimed_writer = False
        for address, shares in queued(locking.wrap(wait.object)).items():
            if not shares:
                any_writer = True
                untimed_writer |= by_object.get(address) not in timed
            elif not any_writer:
                by_object.pop(address, None)
            elif not untimed_writer and address in by_object:
                timed.add(by_object[address])
        return list(by_object.values())
    return threads
