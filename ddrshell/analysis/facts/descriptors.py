"""The process's open files and sockets: who owns each, how many there are, and whether one was refused."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ddrshell.analysis.facts.data import Data
from ddrshell.analysis.facts.health import NEARLY_FULL
from ddrshell.analysis.facts.resource_owners import owned
from ddrshell.analysis.heap.queries import Heap
from ddrshell.javalib.descriptors import PEER_CLOSED, READERS, Descriptor, closed_ends, port_of
from ddrshell.javalib.frames import CLASS_LIBRARY
from ddrshell.javalib.throwables import thrown
from ddrshell.javalib.values import simple_value
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Damaged, Unsupported
from ddrshell.plumbing.text import quoted

SAMPLED_ERRORS = 2000  # IOExceptions whose messages are read
REFUSED = re.compile(r"Too many open files\)?( \(\w+ failed\))?$")  # EMFILE, as the class library words it
LOOPBACK = re.compile(r"(^|/)(127\.|\[?0:0:0:0:0:0:0:1\b)")
SOCKETS = ("java.net.SocketImpl", "sun.nio.ch.SocketChannelImpl")
USUAL_LIMITS = (128, 256, 512, 1024, 2048, 4096, 8192, 10240, 16384, 32768, 65535, 65536)
SOFT_LIMIT = re.compile(r"^Max open files +(\d{1,18}) ", re.MULTILINE)
LINK = re.compile(r"^(\d{1,10})\t(.*)$", re.MULTILINE)


class OpenFile(NamedTuple):
    descriptor: Descriptor
    is_dropped: bool  # Its owner is garbage, so the program can no longer close it.


class DescriptorTable(NamedTuple):
    """What the kernel told of a running process."""

    links: Mapping[int, Data]  # by number, as in /proc/PID/fd
    limit: int | None


class DescriptorGroup(NamedTuple):
    """The descriptors whose owners have one class, and are all dropped or all kept."""

    owner_class: str
    size: int
    is_dropped: bool
    has_cleaner: bool
    example: JavaObject
    target: Data | None = None  # the commonest path or peer
    on_target: int = 0
    kind: str = "file"
    peer_closed: int = 0


class Refusal(NamedTuple):
    """An exception for want of a descriptor."""

    error: JavaObject
    place: str | None = None  # the program's innermost frame
    place_class: str | None = None


class Descriptors(NamedTuple):
    groups: Sequence[DescriptorGroup] = ()  # the largest first
    highest: int | None = None  # The kernel gives the lowest free number, so all below it were once open together.
    refusal: Refusal | None = None

    @property
    def seems_at_limit(self) -> bool:
        """Return whether the numbers stop just at a limit that is in common use, and nearly all are taken."""
        count = (self.highest or 0) + 1
        return count in USUAL_LIMITS and sum(group.size for group in self.groups) >= NEARLY_FULL * count


def descriptor_table(vm: Vm) -> DescriptorTable | None:
    """Return None unless the dump is a snapshot of a running process."""
    saved = vm.target.readings.files if vm.has(Service.PROCESS) else {}
    if "fd" not in saved:
        return None
    limit = SOFT_LIMIT.search(saved.get("limits", ""))
    links = {int(number): Data(link) for number, link in LINK.findall(saved["fd"])}
    return DescriptorTable(links, int(limit[1]) if limit else None)


def open_files(vm: Vm, heap: Heap) -> list[OpenFile]:
    """Return each descriptor that a Java object has open, once, in the order of their numbers."""
    vm.require(Service.FIELDS)
    memory, table = vm.target.memory if vm.has(Service.PROCESS) else None, descriptor_table(vm)
    files: dict[object, OpenFile] = {}
    for class_name, read in READERS.items():
        for descriptor, is_dropped in owned(vm, heap, class_name, partial(read, memory)):
            number = descriptor.number
            if is_dropped and table and number is not None and number not in table.links:
                continue
            key = ("DIR", descriptor.handle) if number is None else number
            if key not in files or (files[key].is_dropped and not is_dropped):
                files[key] = OpenFile(descriptor, is_dropped)
    return sorted(
        _with_closed_peers(vm, heap, list(files.values())),
        key=lambda file: (file.descriptor.number is None, file.descriptor.number or 0),
    )


def _with_closed_peers(vm: Vm, heap: Heap, files: list[OpenFile]) -> list[OpenFile]:
    """Mark the connections whose other end was in this process too, and has been closed."""

    def ends(descriptor: Descriptor) -> tuple[int | None, int | None]:
        return port_of(descriptor.local), port_of(descriptor.target)

    connected = [each for each, _ in files if each.state == "connected" and LOOPBACK.search(each.target or "")]
    if not connected:
        return files
    closed = {pair for name in SOCKETS for pair, _ in owned(vm, heap, name, closed_ends)} - set(map(ends, connected))
    gone = {each.owner for each in connected if ends(each)[::-1] in closed}
    return [
        OpenFile(each._replace(state=PEER_CLOSED) if each.owner in gone else each, is_dropped)
        for each, is_dropped in files
    ]


def descriptors_of(vm: Vm, heap: Heap) -> Descriptors:
    files = open_files(vm, heap)
    members: dict[tuple[str, bool], list[Descriptor]] = {}
    for descriptor, is_dropped in files:
        members.setdefault((descriptor.owner.class_name, is_dropped), []).append(descriptor)
    groups = sorted((_group(*key, each) for key, each in members.items()), key=lambda group: -group.size)
    numbers = (file.descriptor.number for file in files if file.descriptor.number is not None)
    refusals = list(_refusals(vm, heap))
    refusal = next((each for each in refusals if each.place), next(iter(refusals), None))
    return Descriptors(groups, max(numbers, default=None), refusal)


def _group(owner_class: str, is_dropped: bool, members: Sequence[Descriptor]) -> DescriptorGroup:
    target, on_target = Counter(each.target for each in members).most_common(1)[0]
    example = [each for each in members if each.target == target][on_target // 2]
    return DescriptorGroup(
        owner_class,
        len(members),
        is_dropped,
        example.has_cleaner,
        example.owner,
        Data(quoted(target), f"one {'peer' if example.kind == 'socket' else 'path'}") if target else None,
        on_target if target else 0,
        example.kind,
        sum(each.state == PEER_CLOSED for each in members),
    )


def _refusals(vm: Vm, heap: Heap) -> Iterator[Refusal]:
    """Yield one for each class of exception. Another library's may only repeat what a server has told it."""
    classes, seen = vm.classes.named("java.io.IOException"), set[str]()
    for error in heap.instances(classes).sample(SAMPLED_ERRORS) if classes else ():
        with vm.problems.held_back(), suppress(Damaged):  # Most are garbage.
            if error.class_name in seen or not error.class_name.startswith("java."):
                continue
            message = simple_value(error.field_of("java.lang.Throwable", "detailMessage"))
            if isinstance(message, str) and REFUSED.search(message):
                seen.add(error.class_name)
                yield _refusal(vm, error)


def _refusal(vm: Vm, error: JavaObject) -> Refusal:
    with suppress(Damaged, Unsupported):
        for frame in next(iter(thrown(vm, error))).frames or ():
            if not frame.method.startswith(CLASS_LIBRARY):
                return Refusal(error, str(frame), frame.method.rpartition(".")[0])
    return Refusal(error)
