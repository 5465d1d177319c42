"""Who holds and who wants each lock, from the threads' own lines, the list of monitors and the VM's deadlocks."""

import re
from collections.abc import Sequence
from typing import Literal

from ddrshell.backends.javacore.file import HEX, Entry, Sections
from ddrshell.backends.javacore.threads import ENTERING, OBJECT, JavacoreThreads, java_name
from ddrshell.javalib.thread_states import PINNED
from ddrshell.model.locks import ListedLocks, LockState, Mutex, Wait
from ddrshell.model.threads import JavaThread

RELATIONS: dict[str, Literal["blocked", "waiting", "parked"]] = {
    "Blocked on": "blocked",
    "Waiting on": "waiting",
    "Parked on": "parked",
}
QUEUES: dict[str, Literal["blocked", "waiting"]] = {"3LKWAITER": "blocked", "3LKWAITNOTIFY": "waiting"}
THREAD = re.compile(r'" \((?:J9VMThread:)?' + HEX)
NATIVE_THREAD = re.compile(r"native thread ID:" + HEX)
ENDED_OWNER = re.compile(r" \(J9VMThread:<null>, java/lang/Thread:" + HEX)
MUTEX = re.compile(r" lock \(" + HEX + r"\):")
MONITOR = re.compile("sys_mon_t:" + HEX)
COUNT = re.compile(r"entry count (\d{1,9})$")
INITIALISER = ' Initializing thread: "'
UNMOUNTED = "An unmounted virtual thread has no locks listed, and its state is read from its frames: it may have woken."
UNLISTED = "Unmounted virtual threads and busy carriers are not listed; -XX:+ShowUnmountedThreadStacks adds them."
UNSAID = "This javacore does not say what some parked threads wait for, so those are in no cycle or queue."
CARRIER_CLASS = "jdk/internal/misc/CarrierThread("  # It is loaded when the first virtual thread starts.


class JavacoreLocks(ListedLocks):
    def __init__(self, sections: Sections, threads: JavacoreThreads) -> None:
        super().__init__(threads, threads.locks.class_names, owners=threads.locks.owners)
        self._sections, self._threads = sections, threads
        self._states: dict[int, LockState] = {}
        self._mutexes: list[Mutex] = []
        self._by_object = {thread.object: thread for thread in threads.stacks}
        self._by_name: dict[str, list[JavaThread]] = {}
        for thread in threads.stacks:
            self._by_name.setdefault(thread.name, []).append(thread)
        self._has_virtual = any(thread.virtual for thread in threads.stacks) or any(
            entry.text.startswith(CARRIER_CLASS) for entry in sections.tagged("3CLTEXTCLASS")
        )
        for thread, paragraph in threads.paragraphs.items():
            if threads.by_structure.get(paragraph.address) is thread:
                self._read_wait(thread, paragraph.text("3XMTHREADBLOCK"))
        self._read_monitors()
        self._read_deadlocks()
        if self._has_virtual:
            self.gaps.append("the locks of unmounted virtual threads")
            threads.omissions = [UNMOUNTED if sections.tagged("1XMVTHDINFO") else UNLISTED]
        parked = (thread for thread in threads.by_structure.values() if thread.activity in ("parked", PINNED))
        if any(not threads.paragraphs[thread].text("3XMTHREADBLOCK") for thread in parked):
            threads.omissions = [*threads.omissions, UNSAID]

    def state(self, address: int) -> LockState:
        listed, inferred = self._states.get(address), super().state(address)
        if listed is None:
            return inferred
        return listed if listed.owner or not inferred.owner else inferred._replace(address=listed.address)

    def inflated(self) -> Sequence[int]:
        return list(self._states)

    def mutexes(self) -> Sequence[Mutex]:
        return self._mutexes

    def _read_wait(self, thread: JavaThread, text: str) -> None:
        label, _, rest = text.partition(": ")
        lock = self._lock_in(rest)
        if label not in RELATIONS or lock is None:
            return
        relation = RELATIONS[label]
        self.waits[thread] = Wait(relation, lock)
        owned_by, _, initialiser = rest.partition(" Owned by: ")[2].partition(INITIALISER)
        if initialiser and len(namesakes := self._by_name.get(initialiser[:-1], [])) == 1:
            self.initialisers[thread] = namesakes[0]
        owner = self._thread_in(owned_by)
        if ended := ENDED_OWNER.search(owned_by):
            # The VM words it alike for a thread that has ended and for an unmounted virtual thread.
            owner = self._by_object.get(int(ended[1], 16))
            if not owner and (not self._has_virtual or self._sections.tagged("1XMVTHDINFO")):
                name = owned_by[: ended.start()]
                self.lost_owners[lock] = f"{name} ({int(ended[1], 16):#x}), which is no living thread"
        if owner:
            (self.synchronizers if relation == "parked" else self.owners)[lock] = owner

    def _read_monitors(self) -> None:
        """Read each monitor, whose line is followed by those of its waiters."""
        lock, monitor, queues = None, None, None
        for entry in self._sections.section("LK"):
            if entry.tag == "2LKMONINUSE":
                monitor = int(match[1], 16) if (match := MONITOR.search(entry.text)) else None
            elif entry.tag == "3LKMONOBJECT":
                lock, queues = self._read_monitor(entry, monitor), None
            elif entry.tag == "2LKREGMON":
                lock, queues = None, self._read_mutex(entry)
            elif entry.tag in QUEUES and (thread := self._thread_in(entry.text)):
                if queues:
                    queues[QUEUES[entry.tag]].append(thread.name)
                elif lock is not None:
                    self._add_wait(thread, Wait(QUEUES[entry.tag], lock))

    def _read_monitor(self, entry: Entry, monitor: int | None) -> int | None:
        lock, held = self._lock_in(entry.text), entry.text.partition(": ")[2]
        if lock is None:
            return None
        owner, count = self._thread_in(held), COUNT.search(held)
        kind = "flat" if held.startswith("Flat") else "inflated"
        self._states[lock] = LockState(kind, owner, int(count[1]) if count else 0, monitor)
        if owner:
            self.owners[lock] = owner
        elif "<dead thread>" in held and (dead := THREAD.search(held)):
            self._states[lock] = self._states[lock]._replace(lost_owner=int(dead[1], 16))
        elif count:
            self._states[lock] = self._states[lock]._replace(kind="unknown")
            self._has_virtual |= "<detached virtual thread>" in held
        return lock

    def _read_mutex(self, entry: Entry) -> dict[str, list[str]] | None:
        """Add a mutex of the VM, and return its two queues to be filled."""
        match = MUTEX.search(entry.text)
        if match is None:
            return None
        held, blocked, waiting = entry.text[match.end() :], list[str](), list[str]()
        thread, native = self._thread_in(held), NATIVE_THREAD.search(held)
        owner = thread.name if thread else None
        if not thread and COUNT.search(held):
            owner = f"native thread {int(native[1], 16)}" if native else "a thread that is not listed"
        self._mutexes.append(Mutex(entry.text[: match.start()], int(match[1], 16), owner, blocked, waiting))
        return {"blocked": blocked, "waiting": waiting}

    def _read_deadlocks(self) -> None:
        """Add the waits that only the VM's own cycles show, as on its mutexes. Each thread there waits for the next."""
        waiter, lock = None, None
        for entry in self._sections.section("LK"):
            if entry.tag == "2LKDEADLOCKTHR":
                thread = self._thread_in(entry.text)
                if waiter and thread and lock is not None:
                    is_parked = waiter.activity in ("parked", PINNED)
                    self._add_wait(waiter, Wait("parked" if is_parked else "blocked", lock))
                    (self.synchronizers if is_parked else self.owners).setdefault(lock, thread)
                waiter, lock = thread, None
            elif entry.tag == "4LKDEADLOCKOBJ":
                lock = self._lock_in(entry.text)
            elif entry.tag == "4LKDEADLOCKREG" and (mutex := MUTEX.search(entry.text)):
                lock = int(mutex[1], 16)
                self.class_names[lock] = f"VM mutex {entry.text[: mutex.start()]}"

    def _add_wait(self, thread: JavaThread, wait: Wait) -> None:
        """Add a wait that the thread's own lines lack. Java 6 shows a thread that waits for a flat lock as CW."""
        if thread not in self.waits:
            self.waits[thread] = wait
            if wait.relation == "blocked" and thread.state != "BLOCKED":
                thread.state, thread.activity = ENTERING

    def _lock_in(self, text: str) -> int | None:
        """Return the address of the object that a text starts with, and note its class."""
        match = OBJECT.match(text)
        if match is None:
            return None
        self.class_names.setdefault(int(match[2], 16), java_name(match[1]))
        return int(match[2], 16)

    def _thread_in(self, text: str) -> JavaThread | None:
        """Return the thread whose quoted name and address a text has. The name may look like an address too."""
        addresses = THREAD.findall(text)
        return self._threads.by_structure.get(int(addresses[-1], 16)) if addresses else None
