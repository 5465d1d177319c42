"""The mark word: the first word of an object, with its lock bits, its hash, or a pointer to where they went."""

from functools import cached_property
from typing import Literal

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.layout.vmstructs import GLOBAL
from ddrshell.plumbing.errors import Damaged

Kind = Literal["unlocked", "biased", "stack", "lightweight", "inflated", "inflating", "marked"]
LockingMode = Literal["stack", "lightweight", "monitors only"]

# self_fwd_mask_in_place in oops/markWord.hpp.
SELF_FORWARDED = 0b100  # Since JDK 24; before that, such an object's mark points to the object itself.
FIRST_WITH_LOCK_STACK = 21


class Marks:
    def __init__(self, types: VmStructs, flags: FlagTable) -> None:
        self._memory, self._types, self._flags = types.memory, types, flags
        self._scope = "markOopDesc" if types.constants("markOopDesc") else "markWord"
        # The flag came in JDK 24, as compact headers did. A release that has dropped it always uses the table.
        table = flags.value("UseObjectMonitorTable")
        self.has_monitor_table = flags.value("UseCompactObjectHeaders") is not None if table is None else bool(table)
        self._can_bias = "biased_lock_pattern" in types.constants(self._scope)

    def constant(self, *names: str) -> int:
        return self._types.constant(self._scope, *names)

    @cached_property
    def lock_mask(self) -> int:
        mask = self.constant("lock_mask_in_place", "lock_mask")
        if mask != 0b11:
            raise Damaged(f"vmStructs says that the lock bits are {mask:#x}")
        return mask

    @cached_property
    def marked_value(self) -> int:
        return self.constant("marked_value")

    def is_marked(self, mark: int) -> bool:
        return (mark & self.lock_mask) == self.marked_value

    @cached_property
    def _kinds(self) -> dict[int, Kind]:
        locked: Kind = "lightweight" if self.locking_mode == "lightweight" else "stack"
        kinds: dict[int, Kind] = {
            self.constant("lock_neutral_value", "unlocked_value"): "unlocked",
            self.constant("fast_locked_value", "locked_value"): locked,
            self.constant("monitor_value"): "inflated",
            self.marked_value: "marked",
        }
        if sorted(kinds) != [0, 1, 2, 3]:
            raise Damaged(f"vmStructs gives the lock bits the values {sorted(kinds)}")
        return kinds

    @cached_property
    def locking_mode(self) -> LockingMode:
        mode, constants = self._flags.value("LockingMode"), self._types.constants(GLOBAL)
        if self._flags.value("UseHeavyMonitors") or (mode is not None and mode == constants.get("LM_MONITOR")):
            return "monitors only"
        if mode is None:
            return "lightweight" if self._types.release >= FIRST_WITH_LOCK_STACK else "stack"
        return "lightweight" if mode == constants.get("LM_LIGHTWEIGHT") else "stack"

    def kind(self, mark: int) -> Kind:
        constant = self.constant
        if self._can_bias and (mark & constant("biased_lock_mask_in_place")) == constant("biased_lock_pattern"):
            return "biased"
        kind = self._kinds[mark & self.lock_mask]
        return "inflating" if kind == "stack" and not mark else kind

    def pointer(self, mark: int) -> int:
        """Return the monitor, the lock in a stack, or the copy that a mark points to."""
        return mark & ~self.lock_mask

    def bias_owner(self, mark: int) -> int:
        return mark & -self.constant("biased_lock_alignment")

    def identity_hash(self, address: int) -> int | None:
        memory = self._memory
        mark = memory.u64(address)
        kind = self.kind(mark)
        if kind == "biased":
            return None
        if kind in ("marked", "inflating"):
            raise self.unreadable(address, kind)
        if kind == "stack":
            mark = memory.u64(mark + self._types.offset("BasicLock", "_displaced_header", "_metadata"))
        elif kind == "inflated" and not self.has_monitor_table:
            mark = memory.u64(self.pointer(mark) + self._types.offset("ObjectMonitor", "_header", "_metadata"))
        return (mark >> self.constant("hash_shift")) & self.constant("hash_mask") or None

    def unreadable(self, address: int, kind: Kind) -> Damaged:
        reason = "a collection has set it aside" if kind == "marked" else "it is zero, as while a lock is inflated"
        return Damaged(f"the header of the object at {address:#x} holds no hash or lock: {reason}", address)
