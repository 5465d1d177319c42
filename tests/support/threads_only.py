"""A backend with threads and locks and nothing else, as a thread dump has. Its file is a heading and then JSON."""

import json
import tempfile
from functools import cache, cached_property, partial
from pathlib import Path
from unittest.mock import patch

from ddrshell.api.session import Session
from ddrshell.backends import detection
from ddrshell.model.classes import NamedMethod
from ddrshell.model.locks import ListedLocks, Wait
from ddrshell.model.services import DumpKind, Service
from ddrshell.model.threads import FrameLock, JavaThread, NamedFrame, Threads
from ddrshell.model.vm import Vm, VmInfo
from ddrshell.target.cache import CachedValues, source_of
from ddrshell.target.dump import Dump

HEADING = b"Threads only\n"
KIND = DumpKind("a list of threads", "a test writes one", {Service.THREADS, Service.MONITORS})
FORMAT = detection.Format(b"^" + HEADING, __name__)

ACCOUNT, LEDGER, SIGNAL, CONDITION = 0xA0, 0xB0, 0xC0, 0xD0
CLASS_NAMES = {
    ACCOUNT: "bank.Account",
    LEDGER: "java.util.concurrent.locks.ReentrantLock$NonfairSync",
    SIGNAL: "java.lang.Object",
    CONDITION: "java.util.concurrent.locks.AbstractQueuedSynchronizer$ConditionObject",
}
PARK = ["java.util.concurrent.locks.LockSupport.park", 211]


def thread(name, state, *frames, wait=None, owns=(), address=0):
    """A frame is a method, a line, and the monitors that it entered."""
    return {"name": name, "state": state, "frames": frames, "wait": wait, "owns": owns, "address": address}


MAIN = thread("main", "RUNNABLE", ["bank.Main.main", 5], address=0x7F00)
IDLE = [
    thread("sleeper", "WAITING", ["java.lang.Object.wait", 9], ["bank.Main.rest", 8, SIGNAL], wait=["waiting", SIGNAL]),
    thread("worker", "WAITING", PARK, wait=["parked", CONDITION]),
]
HEALTHY = [MAIN, *IDLE]
DEADLOCKED = [
    MAIN,
    thread("payer", "WAITING", PARK, ["bank.Teller.pay", 20, ACCOUNT], wait=["parked", LEDGER]),
    thread("auditor", "BLOCKED", ["bank.Audit.check", 31], wait=["blocked", ACCOUNT], owns=[LEDGER]),
    thread("customer", "BLOCKED", ["bank.Audit.check", 31], wait=["blocked", ACCOUNT]),
    *IDLE,
]


class ListedThreads(Threads):
    kind = KIND

    def __init__(self, listed, problems):
        self.problems, self.listed, self._method = problems, {}, cache(partial(NamedMethod, KIND))
        for number, entry in enumerate(listed, 1):
            made = JavaThread(entry["name"], entry["address"], 0, 10 + number, None, entry["state"], False)
            made.cpu_seconds = number / 4
            self.listed[made] = entry

    def platform(self):
        return list(self.listed)

    def virtual(self):
        return []

    def frames(self, thread):
        return [self._frame(*frame) for frame in self.listed[thread]["frames"]]

    def _frame(self, method, line, *monitors):
        owner, _, name = method.rpartition(".")
        named = self._method(owner, name, f"{owner.rpartition('.')[2]}.java")
        return NamedFrame(named, "unknown", locks=[FrameLock(lock, "bytecode") for lock in monitors], source_line=line)


class ThreadsOnly(Vm):
    family, kind = "threads-only", KIND

    def info(self):
        return VmInfo("Test VM", "1.0", "21", None, None, {})

    @cached_property
    def threads(self):
        return ListedThreads(self.dump.moments[self.dump.snapshot - 1], self.problems)

    @cached_property
    def locks(self):
        listed = self.threads.listed.items()
        waits = {thread: Wait(*entry["wait"]) for thread, entry in listed if entry["wait"]}
        owners = {lock: thread for thread, entry in listed for lock in entry["owns"]}
        return ListedLocks(self.threads, CLASS_NAMES, waits, owners)


def open_file(path, sources, contents):
    dump = Dump(path, contents)
    dump.facts, dump.moments = CachedValues([source_of(dump.plain_path)]), json.loads(dump.image[len(HEADING) :])
    dump.snapshots = len(dump.moments)
    return dump


def find_vm(dump, problems):
    return ThreadsOnly(dump, None, problems)


def registered():
    """Within this block, the format is known."""
    return patch.object(detection, "FORMATS", [*detection.FORMATS, FORMAT])


def session(*moments, snapshot=None):
    """Opens a file with these lists of threads; by default one, in which "payer" and "auditor" are deadlocked."""
    path = Path(tempfile.mkdtemp(dir=_folder().name)) / "threads.txt"
    path.write_bytes(HEADING + json.dumps(moments or [DEADLOCKED]).encode())
    with registered():
        return Session(path, snapshot=snapshot)


_folder = cache(tempfile.TemporaryDirectory)
