"""Makes threads and locks of a dump's entries: fills in the states, finds the owners, and notes what is not told."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ddrshell.backends.text.listing import Listing
from ddrshell.backends.thread_dump.entries import Claim, Entry, Lock, Snapshot, Title, new_entry
from ddrshell.javalib.thread_states import AWAITS_CARRIER, PINNED
from ddrshell.model.locks import Wait
from ddrshell.model.services import THREAD_DUMP
from ddrshell.model.threads import FrameLock, State
from ddrshell.plumbing.problems import Problems
from ddrshell.plumbing.text import counted

FIRST_WITH_VIRTUAL_THREADS = 21  # JDK
MAX_PARK_DEPTH = 6  # frames through which a thread parks or sleeps
IN_WAIT = re.compile(r"java\.lang\.Object\.wait")
IN_PARK = re.compile(r"(?:sun|jdk\.internal)\.misc\.Unsafe\.park|java\.lang\.VirtualThread\.(?:park|yield|tryYield)")
IN_SLEEP = re.compile(r"java\.lang\.Thread\.sleep")
TIMED = ("parkNanos", "parkUntil", "sleepNanos")
# By the words for the state of the OS's thread (runtime/osThread.cpp), or of the VM's in the Serviceability Agent.
STATUSES: dict[str, State] = {
    "waiting for monitor entry": "BLOCKED",
    "state = BLOCKED": "BLOCKED",
    "state = IN_": "RUNNABLE",
    "runnable": "RUNNABLE",
}


def listing_of(snapshot: Snapshot, title: Title, problems: Problems) -> Listing:
    listing, entries = Listing(THREAD_DUMP, problems), snapshot.entries
    has_states = any(entry.thread.state != "UNKNOWN" or "nid=" in entry.status for entry in entries)
    has_locks = any(entry.wanted or entry.monitors for entry in entries)
    by_id = {entry.thread.java_id: entry for entry in entries if entry.thread.java_id}
    by_name: dict[str, list[Entry]] = {}
    for entry in entries:
        by_name.setdefault(entry.thread.name, []).append(entry)
    unpaired = [added for claims in snapshot.deadlocks for added in _apply_deadlock(claims, by_name)]
    for entry in [*entries, *unpaired]:
        _settle_state(entry)
        _settle_virtual(entry, by_id, snapshot.lists_virtual_threads)
        _add(listing, entry)
    holders = Counter(lock for entry in entries for lock in _held(entry))
    for entry in [*entries, *unpaired]:
        _add_wait(listing, entry, holders)
        namesakes = by_name.get(str(entry.owner), [])
        owner = by_id.get(entry.owner) if isinstance(entry.owner, int) else next(iter(namesakes), None)
        if entry.wanted and owner and len(namesakes) < 2:
            owners = listing.locks.synchronizers if entry.relation == "parked" else listing.locks.owners
            owners[entry.wanted.number] = owner.thread
    listing.omissions = list(_omissions(snapshot, title, has_states, has_locks))
    is_part = snapshot.is_cut_off or snapshot.lists_only_deadlocks or _lacks_start(snapshot, title)
    listing.locks.lists_all_threads = not (is_part or _hides_virtual_threads(snapshot))
    if unpaired and not snapshot.lists_only_deadlocks:
        listing.omissions.append("The threads that the JVM found deadlocked cannot be paired with its stacks.")
    if snapshot.is_cut_off:
        listing.losses.append(f"the thread dump is cut off after line {snapshot.last_line:,}, so it may lack threads")
    return listing


def _apply_deadlock(claims: Sequence[Claim], by_name: dict[str, list[Entry]]) -> Iterator[Entry]:
    """Give the waits and locks of a deadlock that the JVM found to its threads. Yield those that have no entry."""
    members: list[Entry] = []
    for claim in claims:
        namesakes = by_name.setdefault(claim.thread, [])
        entry = next((each for each in namesakes if each.wanted and each.wanted.number == claim.lock.number), None)
        if entry is None and len(namesakes) == 1:
            entry = namesakes[0]
        elif entry is None:
            entry = new_entry(claim.thread, claim.dump_line)
            entry.thread.state, entry.thread.omits_frames = (
                "BLOCKED" if claim.relation == "blocked" else "WAITING",
                True,
            )
            namesakes.append(entry)
            yield entry
        # The JVM looks for deadlocks after it has printed the threads. Meanwhile an object may move, or a thread.
        if not entry.wanted or _class_of(entry.wanted) != _class_of(claim.lock):
            entry.wanted = claim.lock
        entry.relation = claim.relation
        members.append(entry)
    first = {entry.thread.name: entry for entry in reversed(members)}
    for claim, entry, following in zip(claims, members, [*members[1:], None], strict=False):
        owner = following if following and following.thread.name == claim.owner else first.get(claim.owner)
        entry.owner = entry.owner or (owner and owner.thread.java_id) or claim.owner
        if owner and claim.relation == "parked" and claim.lock not in owner.synchronizers:
            owner.synchronizers.append(claim.lock)


def _class_of(lock: Lock) -> str:
    return "java.lang.Class" if lock.class_name.startswith("class ") else lock.class_name


def _top(entry: Entry) -> str:
    return entry.frames[0].method.full_name if entry.frames else ""


def _settle_state(entry: Entry) -> None:
    """Work out from the frames whatever the text does not say of a thread's state and of how it waits."""
    thread, top = entry.thread, _top(entry)
    if IN_PARK.match(top):
        is_timed = any(frame.method.name in TIMED for frame in entry.frames[:MAX_PARK_DEPTH])
        state: State = "TIMED_WAITING" if is_timed else "WAITING"
        entry.relation, thread.activity = "parked", "parked"
    elif IN_WAIT.match(top):
        state, thread.activity = "WAITING", "in Object.wait"
        if not entry.wanted and entry.monitors:  # Compiled code may have lost the object, but not its frame's lock.
            entry.wanted = entry.monitors[0].lock
    elif IN_SLEEP.match(top):
        state, thread.activity = "TIMED_WAITING", "sleeping"
    elif entry.wanted and entry.relation == "blocked":
        state = "BLOCKED"
    elif entry.frames and (entry.frames[0].kind == "native" or entry.carrier):
        state = "RUNNABLE"
    else:
        stated = (state for words, state in STATUSES.items() if words in entry.status)
        state = next(stated, "UNKNOWN") if entry.frames or "state = " not in entry.status else "UNKNOWN"
    if thread.state == "UNKNOWN" and not entry.carries:
        thread.state = "BLOCKED" if "waiting for monitor entry" in entry.status else state
    if thread.state == "BLOCKED":
        entry.relation, thread.activity = "blocked", None
    elif thread.state == "RUNNABLE":
        thread.activity = None


def _settle_virtual(entry: Entry, by_id: dict[int, Entry], lists_unmounted: bool) -> None:
    thread = entry.thread
    if entry.wanted and entry.wanted.class_name == "java.lang.VirtualThread" and isinstance(entry.owner, int):
        entry.carries, entry.wanted = entry.owner, None  # So ThreadMXBean shows a carrier.
    if entry.carries:
        thread.activity = f"carrying virtual thread #{entry.carries}"
    thread.virtual |= bool(entry.frames) and entry.frames[-1].method.full_name == "java.lang.VirtualThread.run"
    if not thread.virtual:
        return
    carrier = by_id.get(entry.carrier) if isinstance(entry.carrier, int) else entry.carrier
    if carrier and not carrier.thread.virtual:
        thread.carrier = carrier.thread
        if carrier.thread.state == "UNKNOWN":
            carrier.thread.state = thread.state
    if any(frame.method.name == "parkOnCarrierThread" for frame in entry.frames[:MAX_PARK_DEPTH]):
        thread.activity = PINNED
    elif lists_unmounted and not carrier:
        has_yet_to_start = not entry.frames and thread.state in ("RUNNABLE", "UNKNOWN")
        if has_yet_to_start or (thread.state == "RUNNABLE" and IN_PARK.match(_top(entry))):
            thread.state, thread.activity = "RUNNABLE", AWAITS_CARRIER


def _add(listing: Listing, entry: Entry) -> None:
    thread, locks = listing.add(entry.thread), listing.locks
    listing.stacks[thread] = entry.frames
    by_depth: dict[int, list[FrameLock]] = {}
    for depth, lock, eliminated in entry.monitors:
        locks.class_names.setdefault(lock.number, lock.class_name)
        if 0 <= depth < len(entry.frames):
            by_depth.setdefault(depth, []).append(FrameLock(lock.number, "bytecode", eliminated))
        elif lock != entry.wanted:  # Dropwizard prints "locked" for whatever a thread waits on.
            locks.owners[lock.number] = thread
    for depth, entered in by_depth.items():
        entry.frames[depth].locks = entered[::-1]
    for lock in entry.synchronizers:
        locks.class_names.setdefault(lock.number, lock.class_name)
        locks.synchronizers[lock.number] = thread
    # Up to JDK 8, only the mismatch of the two states shows a wait for a class.
    is_in_vm_wait = "in Object.wait()" in entry.status and thread.state in ("RUNNABLE", "UNKNOWN")
    if entry.wanted_class or (is_in_vm_wait and entry.frames and not IN_WAIT.match(_top(entry))):
        locks.initialisations[thread], thread.activity = entry.wanted_class, "waiting for a class"


def _held(entry: Entry) -> set[Lock]:
    return {held.lock for held in entry.monitors if held.lock != entry.wanted}


def _add_wait(listing: Listing, entry: Entry, holders: Counter[Lock]) -> None:
    thread, wanted = entry.thread, entry.wanted
    if wanted is None and thread.state == "BLOCKED":
        # Some releases print "locked" for the monitor that a thread is entering.
        wanted = next((lock for depth, lock, _ in entry.monitors if depth == 0 and holders[lock] > 1), None)
    elif wanted and entry.relation == "blocked" and entry.frames and not IN_WAIT.match(_top(entry)):
        entry.frames[0].locks = [*entry.frames[0].locks, FrameLock(wanted.number, "bytecode")]
    if wanted:
        listing.locks.class_names.setdefault(wanted.number, wanted.class_name)
        listing.locks.waits[thread] = Wait(entry.relation, wanted.number)


def _omissions(snapshot: Snapshot, title: Title, has_states: bool, has_locks: bool) -> Iterator[str]:
    entries = snapshot.entries
    if snapshot.lists_only_deadlocks:
        yield "This text has only the JVM's list of deadlocks, so all other threads are missing."
        return
    if _lacks_start(snapshot, title):
        yield "This dump lacks its heading, so it may lack its first threads too."
    if not has_states:
        yield "This dump gives no Java states. They are worked out from the frames, where those tell."
    if not has_locks:
        yield "This dump names no lock under any frame, so a deadlock may not show; 'jstack -l PID' lists locks."
    elif not snapshot.lists_synchronizers and any(_is_ownerless(entry) for entry in entries):
        yield "This dump lacks the owners of java.util.concurrent locks that are wanted; 'jstack -l PID' lists them."
    if cut := sum(entry.thread.omits_frames for entry in entries):
        yield f"The dump's writer cut {counted(cut, 'stack')} short; outer frames and their monitors are missing."
    may_have_them = (title.release or 0) >= FIRST_WITH_VIRTUAL_THREADS and not snapshot.lists_virtual_threads
    if may_have_them or _hides_virtual_threads(snapshot):
        shown = "only mounted virtual threads" if any(entry.carrier for entry in entries) else "no virtual thread"
        yield f"This kind of dump shows {shown}; 'jcmd PID Thread.dump_to_file FILE' lists all."


def _lacks_start(snapshot: Snapshot, title: Title) -> bool:
    return title.version is None and any(entry.thread.address for entry in snapshot.entries)


def _hides_virtual_threads(snapshot: Snapshot) -> bool:
    """Return whether the JVM has used virtual threads, and the dump does not list them all."""
    shows_use = (entry.carries or entry.thread.name.startswith("VirtualThread-un") for entry in snapshot.entries)
    return not snapshot.lists_virtual_threads and any(shows_use)


def _is_ownerless(entry: Entry) -> bool:
    name = entry.wanted.class_name if entry.wanted else ""
    return entry.relation == "parked" and entry.owner is None and ".locks.Reentrant" in name
