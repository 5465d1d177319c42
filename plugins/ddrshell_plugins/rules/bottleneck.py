"""The one place where most of the working threads are held up."""

from collections.abc import Iterator

from ddrshell.api import (
    Case,
    Finding,
    JavaThread,
    Measure,
    Pointer,
    Rank,
    Service,
    counted,
    frame_text,
    sentence,
    thread_link,
)
from ddrshell.api.facts import ThreadGroup, request_measures

NEEDS = ("work", "stalls", "unreturned", "unsignalled", "full_queues")
LEAST_THREADS = 5
LEAST_SHARE = 0.4  # of the threads that have work
LEAST_RUNNING = 8  # Healthy threads run too, so it takes more of them.
RUNNING_SHARE = 0.6
WORDING = {
    "contending": ("are queued for a lock or a permit", "Hold it for less time, or look at why its holder is slow."),
    "borrowing": ("are waiting to borrow from a pool", "Find who keeps what was borrowed, before enlarging the pool."),
    "waiting": ("are waiting", "Find who is to wake them, and give the wait a timeout."),
    "running": ("are running", "If a second dump finds them there too, look for an endless loop."),
    "sleeping": ("are sleeping in their tasks", "Schedule the retry instead of sleeping on a pool's thread."),
}


def findings(case: Case) -> Iterator[Finding]:
    working = len(case.facts.work.working)
    elsewhere = _with_far_end(case)
    for group in case.facts.work.held_up:
        if group.activity == "reading" or elsewhere.issuperset(group.threads):
            continue
        least, share = (LEAST_RUNNING, RUNNING_SHARE) if group.activity == "running" else (LEAST_THREADS, LEAST_SHARE)
        if len(group.threads) >= max(least, share * working):
            yield _finding(case, group, working)
    if case.walks_heap and case.facts.has(Service.HEAP):
        yield from _among_unlisted(case, working)


def _with_far_end(case: Case) -> set[JavaThread]:
    """Return the threads for which the place is not the trouble, as their waits end outside, or at nobody."""
    threads = {thread for stall in case.facts.stalls for thread in (*stall.threads, *stall.behind)}
    return threads.union(
        *(each.threads for each in case.facts.unreturned), *(each.threads for each in case.facts.unsignalled)
    )


def _finding(case: Case, group: ThreadGroup, working: int) -> Finding:
    facts, (doing, frame, threads), (words, remedy) = case.facts, group, WORDING[group.activity]
    summary = f"{len(threads):,} of the {working:,} working threads {words} at {frame_text(frame)}"
    evidence, holders, classes = list[Measure | str](), list[JavaThread](), [frame.method.class_name]
    queue = case.graph.wanted.get(threads[0])
    served = queue.wait.executor if queue and queue.wait.executor is not facts.pool_of.get(threads[0]) else None
    if queue and (holders := list(queue.wait.holders)):
        classes.append(facts.lock_class(queue.wait.lock))
        summary += f"; {case.thread(holders[0])} holds it, at {case.place(holders[0])}"
        if case.graph.waits_for(holders[0]):
            evidence.append(case.wait(holders[0]))
    elif served:
        holders = list(served.workers)
        summary += f", for {case.pool(served)}, which has {case.queued(served)} queued"
        evidence += [
            f"{case.thread(thread)} serves that queue, and is at {case.place(thread)}" for thread in holders[:3]
        ]
    elif source := facts.borrowing(threads[0]):
        holders = list(source.borrowers)
        summary += f"; {case.text(source.name)} has {source.in_use} of its {source.maximum} connections in use"
        evidence += [f"{case.thread(thread)} has a connection, at {case.place(thread)}" for thread in holders[:3]]
        if not holders:
            evidence.append("no thread's frame has one of the connections, so they were probably not closed")
    full = next((each for each in facts.full_queues if threads[0] in each.threads), None)
    if full:
        summary += ", for room in a full queue"
        evidence += [
            f"{case.thread(thread)} may take from it, and is at {case.place(thread)}" for thread in full.takers[:3]
        ]
    if entry := facts.entry(threads[0]):
        evidence.append(f"the call comes from {frame_text(entry)}")
        classes.append(entry.method.class_name)
    if pool := facts.pool_of.get(threads[0]):
        size = f"{len(pool.workers):,}" if pool.is_inferred else f"at most {pool.maximum:,}"
        state = f"busy in {case.pool(pool)}, of {size}, with {case.queued(pool)} queued"
        evidence.append(Measure(len(pool.busy), "thread", state))
    may_pass = doing in ("sleeping", "running")
    rank = Rank.SYMPTOM if may_pass else Rank.CAUSE
    if threads[0] in facts.work.may_be_idle and not case.graph.stuck_behind(threads):
        rank = Rank.OBSERVATION
        evidence.append("no request or queued task waits for them, so they may only be waiting for work")
    elif threads[0] in facts.paced:
        rank = Rank.OBSERVATION
        evidence.append("a rate limiter lets each go in its turn, or the thread that answers them is at work")
    elif holders and facts.borrowing(threads[0]) and facts.waits_briefly([*holders, *threads]):
        rank = Rank.OBSERVATION
        evidence.append("each woke many times a second between the looks, so the connections come back quickly")
    return Finding(
        "bottleneck",
        f"{summary}.",
        [*evidence, *request_measures(facts.requests(*dict.fromkeys([*holders, *threads])))],
        remedy,
        [*map(thread_link, [*holders[:1], threads[0]]), "!threads --group", "!executors"],
        [*holders, *threads],
        classes,
        rank,
        len(threads) / working,
        subject=holders[0] if holders and not served else full and full.queue,
        follows=[served, *holders] if served else (),
        explains=() if may_pass else facts.with_pools(threads),
    )


def _among_unlisted(case: Case, working: int) -> Iterator[Finding]:
    """Yield the queues of virtual threads that have no stack in the dump."""
    working += sum(case.facts.unlisted_waits.values())
    for lock, count in case.facts.unlisted_waits.items():
        if count < max(LEAST_THREADS, LEAST_SHARE * working):
            continue
        path = case.facts.path_to(lock)
        field = path.owner if path else None
        yield Finding(
            "bottleneck",
            f"{counted(count, 'virtual thread')} are queued for a {case.object(lock)}"
            f"{f' under {field}' if field else ''}; the dump lacks their stacks.",
            [sentence("it is kept by {}", path.text)] if path else [],
            WORDING["contending"][1],
            [Pointer(lock.address, "!elementinfo"), Pointer(lock.address, "!rootpath")],
            classes=[field.rpartition(".")[0], lock.class_name] if field else [lock.class_name],
            weight=count / working,
            subject=lock,
        )
