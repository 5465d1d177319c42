"""A thread or a periodic task that has ended while others depend on it."""

from collections.abc import Iterator

from ddrshell.api import (
    Case,
    Data,
    Finding,
    JavaObject,
    Measure,
    Pointer,
    Rank,
    counted,
    object_link,
    sentence,
    thread_link,
)
from ddrshell.api.facts import FILLING, DeadTask, Failure, Orphaned

NEEDS = ("awaited_workers",)
FOR_THREAD = "Catch Throwable in the worker's loop, or restart the worker; and give those who wait for it a timeout."
FOR_TASK = "Catch and log Throwable inside the task: nothing runs a task again once it has thrown."
UNTOLD = "no exception of its is left in the heap; if it threw one, standard error has it"


def findings(case: Case) -> Iterator[Finding]:
    yield from (_of_threads(case, each) for each in case.facts.awaited_workers)
    yield from (_of_threads(case, each) for each in case.facts.orphaned_queues)
    yield from (_of_task(case, task) for task in case.facts.dead_tasks)


def _of_threads(case: Case, orphaned: Orphaned) -> Finding:
    facts, (workers, owner, waiting, queue, queued) = case.facts, orphaned
    worker, failure = workers[0], None
    evidence: list[Measure | Data | str] = []
    ending = "has ended"
    if case.walks_heap:
        deaths = {each: facts.uncaught[each.name] for each in workers if each.name in facts.uncaught}
        if deaths:
            worker, failure = next(iter(deaths.items()))
            ending = f"died of {failure.throwable.class_name if failure else 'an uncaught exception'}"
        evidence += _failure_evidence(failure) if failure else [UNTOLD]
    if len(workers) > 1:
        evidence.append(f"{counted(len(workers) - 1, 'other thread')} beside it ended too")
    items = "items" if queued is None else counted(queued, "item")
    harm = f"nothing takes the {items} from its queue"
    if waiting:
        verb = "wait" if len(waiting) > 1 else "waits"
        harm = f"{counted(len(waiting), 'thread')} {verb} for it, at {case.place(waiting[0])}"
    if queue and queued:
        evidence.append(Measure(queued, "item", f"in its {queue.class_name}"))
    explained: list[object] = [*facts.with_pools(waiting)]
    if case.walks_heap and queue:
        explained += [each.holder.subject for each in facts.accumulations if each.holder.queue == queue]
    return Finding(
        "dead_worker",
        sentence("{} {}, and {}.", _title(orphaned, worker.quoted), ending, harm),
        evidence,
        FOR_THREAD,
        [
            object_link(worker.thread.address),
            *([Pointer(failure.throwable.address, "!print")] if failure else ["!exceptions"]),
            *map(thread_link, waiting[:1]),
        ],
        [*(each.as_thread for each in dict.fromkeys([worker, *workers])), *waiting],
        [*([owner.class_name] if owner else []), *(_failure_classes(failure) if failure else [])],
        Rank.ROOT_CAUSE,
        facts.work_share(waiting) if waiting else 0,
        subject=queue,
        explains=explained,
    )


def _title(orphaned: Orphaned, name: Data) -> Data:
    return sentence("{}, the worker of a {},", name, orphaned.owner.class_name) if orphaned.owner else name


def _of_task(case: Case, task: DeadTask) -> Finding:
    facts, failure = case.facts, task.failure

    def was_served(held: JavaObject | None) -> bool:
        """Return whether the task consumed this queue; or for a periodic one, ran in a class that keeps the object."""
        if held is None or task.queue:
            return held == task.queue and held is not None
        return not facts.classes_above(held).isdisjoint(failure.own_classes)

    queues = [each for each in facts.unattended_queues if was_served(each.queue)]
    waiting = [thread for each in queues for thread in each.threads]
    holders = [each.holder for each in facts.accumulations if was_served(each.holder.queue or each.holder.point)]
    evidence: list[Measure | Data | str] = [*_failure_evidence(failure)]
    if waiting:
        evidence.append(Measure(len(waiting), "thread", f"waiting for room in a queue, at {case.place(waiting[0])}"))
    evidence += (Measure(each.retained, "byte", sentence("kept by {}", each.container)) for each in holders)
    where = f" in {failure.own_frames[-1].method}" if failure.own_frames else ""
    if task.period:
        what, harm = f"that was to run every {task.period:g} s", "its executor will never run it again"
    elif task.queue:
        what, harm = f"that consumed a {task.queue.class_name}", "nothing takes from the queue now"
    elif task.loop:
        where, what, harm = f" in {task.loop}", "that waited for work in a loop", "no thread runs that loop now"
    else:
        what, harm = "that a Timer ran", "the Timer's thread died with it"
    if task.worker:
        evidence.append(sentence("its thread was {}", task.worker.quoted))
    rank = Rank.CAUSE if task.is_needed else Rank.OBSERVATION
    fills_heap = any(facts.heap_share(each.retained) >= FILLING for each in holders)
    return Finding(
        "dead_worker",
        f"A task{where} {what} died of {failure.throwable.class_name}, and {harm}.",
        evidence,
        FOR_THREAD if task.loop else FOR_TASK,
        [Pointer(failure.throwable.address, "!print"), object_link(task.future.address), "!exceptions"],
        [*([task.worker.as_thread] if task.worker else []), *waiting],
        _failure_classes(failure),
        Rank.ROOT_CAUSE if waiting or fills_heap else rank,
        facts.work_share(waiting) if waiting else 0,
        subject=queues[0].queue if queues else None,
        explains=[*facts.with_pools(waiting), *(each.subject for each in holders)],
    )


def _failure_evidence(failure: Failure) -> list[Data]:
    place = next(iter(failure.own_frames or failure.frames or ()), None)
    return [sentence("{}, thrown at {}", failure.text, str(place)) if place else failure.text]


def _failure_classes(failure: Failure) -> list[str]:
    return [*failure.own_classes[:3], failure.throwable.class_name]
