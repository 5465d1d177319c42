"""How a VM was built, the settings that may have changed while it ran, and the flags that it keeps for a thread."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class RuntimeSetting(NamedTuple):
    name: str
    initial: str | None  # as the VM's options give it; None if they do not
    current: bool | int | float | str | None


class DumpAgent(NamedTuple):
    """Something that the VM does on an event. The fields after `label` are OpenJ9's."""

    type: str | None  # "system", "heap", "java", "tool", ...; None if the dump does not tell
    events: Sequence[str]
    option: str  # that would set it up
    filter: str | None = None
    label: str | None = None  # a file name or a command
    address: int | None = None
    function: int | None = None
    message_filter: str | None = None
    range: tuple[int, int] | None = None  # the first and the last event that it acts on; a last of 0 is no limit
    seen: int | None = None  # the events that it has counted
    priority: int | None = None
    requests: Sequence[str] = ()
    options: str | None = None


class ThreadWord(NamedTuple):
    field: str
    value: int
    names: Sequence[str]  # of the bits that are set, or of the value


class Settings(ABC):
    @abstractmethod
    def at_run_time(self) -> Sequence[RuntimeSetting]: ...

    @abstractmethod
    def dump_agents(self) -> Sequence[DumpAgent]: ...

    @abstractmethod
    def build_flags(self) -> Mapping[str, int]: ...


def bit_names(value: int, names: Mapping[int, str]) -> list[str]:
    """Return the name of each bit that is set, the lowest first. One that has no name is given in hex."""
    return [names.get(1 << bit, hex(1 << bit)) for bit in range(value.bit_length()) if value >> bit & 1]
