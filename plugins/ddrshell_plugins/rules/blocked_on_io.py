"""Work that is stalled on a socket, a pipe, a file or a child process."""

from collections.abc import Iterator
from itertools import islice

from ddrshell.api import Case, Finding, Measure, Rank, counted, frame_text, sentence, serves_request, thread_link
from ddrshell.api.facts import Stall, is_saturated, request_measures

NEEDS = ("stalls",)
LEAST_THREADS = 5
LEAST_SHARE = 0.4  # of the threads that have work
LEAST_ORDINARY = 8  # Healthy threads read, and use files, all the time. So it takes more of them.
ORDINARY_SHARE = 0.6
LEAST_QUEUED = 20  # tasks behind a smaller pool
LEAST_QUEUED_IF_UNTIMED = 5  # tasks behind a pool whose threads may all wait for ever
LEAST_BEHIND = 2  # threads behind one that may wait for ever
SHORT_TIMEOUT = 10  # seconds. A batch whose calls give up sooner gets on, whatever its peer does.
LIVELY = 0.02  # of its lifetime on a processor. A thread that has had so much has been getting answers.
LIVELY_RELAY = 0.1  # the same for a client's I/O thread, which handles the answers of all its callers
RELAY_START = 0.2  # seconds on a processor, which such a thread may take just to connect
ANSWERED_SHARE = 0.25  # So many are caught with their answers only if the calls are short.
CALLS = ("socket read", "socket connect", "reply")
LONG = 10  # seconds without waking, after which even one thread that work waits for is no chance
LASTING = ("socket write", "pipe write", "file lock", "child process")  # A thread is seldom seen in these by chance.
PEER = "Find why the other end does not answer."
READER = "Find why the other end has stopped reading; a write has no timeout of its own."
DISK = "If it is a pipe or the console, look at the process at its other end; otherwise at the disk or the mount."
UNREAD_PIPE = "an output of the child goes to a pipe that nothing has read, and the child stops once that is full"
UNREAD_SOCKET = "the other end is in this process and is writing too, and no thread reads from either"
WORDING = {
    "socket read": ("reading from a socket", PEER),
    "socket write": ("writing to a socket", READER),
    "socket connect": ("connecting a socket", PEER),
    "name lookup": ("looking up a host's name", "Look at the name server."),
    "reply": ("waiting for an answer from the network", PEER),
    "pipe read": ("reading from a pipe", "Find why the other end neither writes nor closes it."),
    "pipe write": ("writing to a pipe", READER),
    "file read": ("reading from a file or a pipe", DISK),
    "file write": ("writing to a file or a pipe", DISK),
    "file lock": ("waiting for a file's lock", "Find the process that has it, in /proc/locks."),
    "file call": ("in a call of the file system", "Look at the disk or the mount."),
    "child process": ("waiting for a child process", "Read or redirect the child's output, as a full pipe stops it."),
}
TIMEOUTS = {True: ", until a timeout", False: ", with no timeout", None: ""}


def findings(case: Case) -> Iterator[Finding]:
    return (_finding(case, stall) for stall in case.facts.stalls if _does_harm(case, stall))


def _does_harm(case: Case, stall: Stall) -> bool:
    held_up, pool = {*stall.threads, *stall.behind}, case.facts.pool_of.get(stall.threads[0])
    fills_pool = pool is not None and is_saturated(pool) and not pool.is_inferred
    lasts = stall.kind in LASTING
    has_backlog = pool is not None and (pool.queued or 0) >= LEAST_QUEUED and held_up.issuperset(pool.workers)
    if stall.timed is False and (lasts or stall.kind in CALLS):
        stops_pool = pool is not None and bool(pool.queued) and held_up.issuperset(pool.workers)
        if (
            stops_pool
            and pool
            and (pool.is_scheduled or (fills_pool and (pool.queued or 0) >= LEAST_QUEUED_IF_UNTIMED))
        ):
            return True
        if len(stall.behind) >= LEAST_BEHIND and case.facts.work_share(held_up) >= LEAST_SHARE:
            return True
    is_awaited = has_backlog or stall.behind or serves_request(case.facts.frames[stall.threads[0]])
    if is_awaited and not stall.timed and max(_stuck_for(case, stall), default=0) >= LONG:
        return True
    if stall.is_unread and not stall.timed:
        return True
    is_ordinary = not (fills_pool or lasts or stall.behind or stall.relay)
    least, share = (LEAST_ORDINARY, ORDINARY_SHARE) if is_ordinary else (LEAST_THREADS, LEAST_SHARE)
    return len(held_up) >= least and case.facts.work_share(held_up) >= share


def _may_be_in_flight(case: Case, stall: Stall) -> bool:
    """Return whether these may be ordinary calls: nothing waits behind them, and they give up or have been lively."""
    pool = case.facts.pool_of.get(stall.threads[0])
    if stall.behind or stall.is_unread or stall.kind not in CALLS:
        return False
    if pool and is_saturated(pool) and pool.queued != 0:
        is_batch = not serves_request(case.facts.frames[stall.threads[0]])
        return is_batch and stall.timeout is not None and stall.timeout <= SHORT_TIMEOUT
    if relay := stall.relay:
        busy, life = relay.cpu_seconds or 0, relay.elapsed_seconds
        return life is not None and busy >= max(LIVELY_RELAY * life, RELAY_START)
    times = ((thread.cpu_seconds or 0, thread.elapsed_seconds) for thread in stall.threads)
    lively = sum(1 for used, age in times if age and used >= LIVELY * age)
    return bool(stall.timed) or lively > len(stall.threads) / 2


def _stuck_for(case: Case, stall: Stall) -> list[float]:
    """Return for how many seconds each thread that has not woken was watched; 0 where that is unknown."""
    courses = filter(None, map(case.facts.progress.get, stall.threads))
    return [course.seconds or 0 for course in courses if course.pace == "stuck"]


def _finding(case: Case, stall: Stall) -> Finding:
    facts, threads, (words, remedy) = case.facts, stall.threads, WORDING[stall.kind]
    held_up = [*threads, *stall.behind]
    who = f"{case.thread(threads[0])} is" if len(threads) == 1 else f"{counted(len(threads), 'thread')} are"
    behind = f"; {counted(len(stall.behind), 'more thread')} cannot go on until that ends" if stall.behind else ""
    evidence: list[Measure | str] = []
    classes = [stall.frame.method.class_name, *facts.callers(threads[0])]
    if entry := facts.entry(threads[0]):
        evidence.append(f"the call comes from {frame_text(entry)}")
    if stall.relay:
        evidence.append(f"{case.thread(stall.relay)} is to bring it, and waits at {case.place(stall.relay)}")
    if stall.is_unread:
        evidence.append(UNREAD_PIPE if stall.kind == "child process" else UNREAD_SOCKET)
    if stall.behind:
        first = stall.behind[0]
        if case.graph.waits_for(first):
            classes.append(facts.lock_class(case.graph.wanted[first].wait.lock))
            evidence.append(f"{case.wait(first)}, at {case.place(first)}")
        else:
            evidence.append(f"{case.thread(first)} is held up behind, at {case.place(first)}")
    evidence += [Measure(n, "thread", sentence("connected to {}", peer)) for peer, n in islice(stall.peers.items(), 2)]
    if pool := facts.pool_of.get(held_up[-1]):
        evidence.append(
            Measure(len(pool.busy), "thread", f"busy in {case.pool(pool)}, with {case.queued(pool)} queued")
        )
    evidence += request_measures(facts.requests(*held_up))
    if stall.timed is False and stall.kind in ("socket read", "socket connect", "reply", "child process"):
        remedy += " Give the call a timeout."
    rank = Rank.CAUSE
    if stuck := _stuck_for(case, stall):
        span = f" in {min(stuck):.0f} s" if min(stuck) >= 1 else ""
        evidence.append(Measure(len(stuck), "thread", f"not seen to move{span}"))
    elif stall.timed is False and facts.waits_briefly(held_up):
        evidence.append("each woke many times a second between the looks, so these are short calls that get answers")
        rank = Rank.OBSERVATION
    elif all(thread in facts.progress for thread in threads):
        evidence.append("they have run between the looks, so the other end is slow and has not stopped")
        if not (stall.timed or stall.behind or (pool and pool.queued)):
            rank = Rank.OBSERVATION
    elif stall.answered >= ANSWERED_SHARE * len(threads):
        evidence.append(Measure(stall.answered, "thread", "with an answer that has just come, by the registers"))
        rank = Rank.OBSERVATION
    else:
        evidence.append("one moment cannot tell a stopped end from a slow one; 'ddrshell --pid PID --samples 5' can")
        if _may_be_in_flight(case, stall):
            rank = Rank.OBSERVATION
    relays = [stall.relay] if stall.relay else []
    return Finding(
        "blocked_on_io",
        f"{who} {words} at {frame_text(stall.frame)}{TIMEOUTS[stall.timed]}{behind}.",
        evidence,
        remedy,
        [*map(thread_link, [threads[0], *relays, *stall.behind[:1]]), "!threads --group", "!executors"],
        [*held_up, *relays],
        list(dict.fromkeys(filter(None, classes))),
        rank,
        facts.work_share(held_up),
        subject=threads[0],
        explains=facts.with_pools(held_up),
    )
