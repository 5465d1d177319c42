"""Thread dumps that a test makes up, in the form of `jstack -l`."""

import tempfile
from functools import cache
from pathlib import Path

from ddrshell.api.session import Session
from ddrshell.model.services import THREAD_DUMP

KIND = THREAD_DUMP
ACCOUNT, LEDGER, SIGNAL, CONDITION = 0xA0, 0xB0, 0xC0, 0xD0
CLASS_NAMES = {
    ACCOUNT: "bank.Account",
    LEDGER: "java.util.concurrent.locks.ReentrantLock$NonfairSync",
    SIGNAL: "java.lang.Object",
    CONDITION: "java.util.concurrent.locks.AbstractQueuedSynchronizer$ConditionObject",
}
VERBS = {"blocked": "waiting to lock", "waiting": "waiting on", "parked": "parking to wait for "}
PARK = ["java.util.concurrent.locks.LockSupport.park", 211]


def thread(name, state, *frames, wait=None, owns=(), address=0):
    """A frame is a method, a line, and the monitors that it entered. A lock is a key of CLASS_NAMES, or a pair."""
    return {"name": name, "state": state, "frames": frames, "wait": wait, "owns": owns, "address": address}


MAIN = thread("main", "RUNNABLE", ["bank.Main.main", 5], address=0x7F0000)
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


def text_of(threads):
    lines = ["Full thread dump Test VM (17.0.1+1 mixed mode):", ""]
    for number, entry in enumerate(threads, 1):
        address = f" tid={entry['address']:#x}" if entry["address"] else ""
        lines.append(f'"{entry["name"]}" #{10 + number} prio=5 os_prio=0 cpu={250 * number}.00ms{address}')
        lines.append(f"   java.lang.Thread.State: {entry['state']}")
        for depth, (method, line, *monitors) in enumerate(entry["frames"]):
            lines.append(f"\tat {method}({method.split('.')[-2].partition('$')[0]}.java:{line})")
            if entry["wait"] and not depth:
                lines.append(f"\t- {VERBS[entry['wait'][0]]} {_lock(entry['wait'][1])}")
            lines += [f"\t- locked {_lock(lock)}" for lock in monitors]
        lines += ["", "   Locked ownable synchronizers:", *(f"\t- {_lock(lock)}" for lock in entry["owns"]), ""]
    return "\n".join([*lines, "JNI global refs: 4, weak refs: 0", ""])


def session(*moments, snapshot=None):
    """Opens a file with these lists of threads; by default one, in which "payer" and "auditor" are deadlocked."""
    return opened("".join(map(text_of, moments or [DEADLOCKED])), snapshot)


def opened(content, snapshot=None):
    """Opens some text or bytes as a file."""
    path = Path(tempfile.mkdtemp(dir=_folder().name)) / "threads.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Session(path, snapshot=snapshot)


def _lock(lock):
    address, class_name = lock if isinstance(lock, tuple) else (lock, CLASS_NAMES[lock])
    return f"<{address:#018x}> (a {class_name})"


_folder = cache(tempfile.TemporaryDirectory)
