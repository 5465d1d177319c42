"""Finds the Continuation objects behind virtual threads, from the lists that the collector keeps of them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.gc.object_lists import list_holders
from ddrshell.backends.openj9.locks.exclusive_access import collector_stops_world
from ddrshell.layout.types import Struct
from ddrshell.model.objects import Slot
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import chain

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

MAX_CONTINUATIONS = 50_000_000
LIST_OPTION = "MM_GCExtensions__ContinuationListOption"


def listed_continuations(vm: "OpenJ9", vm_threads: Sequence[Struct]) -> list[int]:
    """Return the addresses of all continuations. Those that have ended stay until a collection finds them dead."""
    found: dict[int, None] = {}
    extensions = vm.java_vm.follow("gcExtensions", as_type="MM_GCExtensions")
    with vm.problems.guard("the lists of virtual threads"):
        _report_gaps(vm, extensions)
        link = extensions.follow("accessBarrier")["_continuationLinkOffset"]
        for holder in list_holders(vm, "continuation", vm_threads):
            with vm.problems.guard(f"the list of virtual threads at {holder.address:#x}"):
                count = 0
                for address in _members(vm, holder["_head"], link):
                    found[address] = None
                    count += 1
                _check_count(vm, holder, count)
    return list(found)


def _check_count(vm: "OpenJ9", holder: Struct, count: int) -> None:
    """Raise Damaged if a list ends early. Only threads' buffers and balanced's lists keep a count."""
    if count and holder.has("_objectCount") and count < holder["_objectCount"] and not collector_stops_world(vm):
        raise Damaged(f"it ends after {count:,} of its {holder['_objectCount']:,} members", holder.address)


def _members(vm: "OpenJ9", head: int, link: int) -> Iterator[int]:
    def following(address: int) -> int:
        successor = vm.objects.reference_at(Slot(address + link, "Ljava/lang/Object;"))
        return 0 if successor == address else successor

    return chain(head, following, limit=MAX_CONTINUATIONS)


def _report_gaps(vm: "OpenJ9", extensions: Struct) -> None:
    disabled = vm.types.constants(LIST_OPTION).get("disable_continuation_list")
    if extensions.has("continuationListOption") and extensions["continuationListOption"] == disabled:
        vm.problems.report(
            "this VM was told to keep no list of continuations, so unmounted virtual threads are missing",
            extensions.address_of("continuationListOption"),
        )
    elif collector_stops_world(vm) and vm.classes.named("java.lang.VirtualThread"):
        vm.problems.report(
            "a collection was rebuilding the lists of virtual threads, so unmounted ones may be missing",
            extensions.address_of("continuationObjectLists"),
        )
