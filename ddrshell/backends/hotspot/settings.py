"""What HotSpot has in place of OpenJ9's settings: flags that were changed, and those that act on a failure.

Source: runtime/globals.hpp and gc/shared/gc_globals.hpp, JDK 8 to 27.
"""

import re
from collections.abc import Callable, Mapping, Sequence

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.layout.types import Struct
from ddrshell.layout.vmstructs import GLOBAL
from ddrshell.model.settings import DumpAgent, RuntimeSetting, Settings, ThreadWord, bit_names

SOFT_LIMIT = "SoftMaxHeapSize"
CHANGED = ("management", "attach")  # the origins of a flag that was set through JMX, or by jcmd or jinfo
OUT_OF_MEMORY = "java/lang/OutOfMemoryError"
# By flag: the type of agent, its event, its filter, and the flag with its file name or command.
AGENTS = {
    "CreateCoredumpOnCrash": ("system", "crash", None, None),
    "OnError": ("tool", "crash", None, "OnError"),
    "HeapDumpOnOutOfMemoryError": ("heap", "systhrow", OUT_OF_MEMORY, "HeapDumpPath"),
    "OnOutOfMemoryError": ("tool", "systhrow", OUT_OF_MEMORY, "OnOutOfMemoryError"),
    "CrashOnOutOfMemoryError": ("crash", "systhrow", OUT_OF_MEMORY, None),
    "ExitOnOutOfMemoryError": ("exit", "systhrow", OUT_OF_MEMORY, None),
    "HeapDumpBeforeFullGC": ("heap", "before fullgc", None, "HeapDumpPath"),
    "HeapDumpAfterFullGC": ("heap", "after fullgc", None, "HeapDumpPath"),
}
BUILD_CONSTANT = re.compile(r"ASSERT|COMPILER\d|INCLUDE_\w+")


class HotSpotSettings(Settings):
    def __init__(self, types: VmStructs, flags: FlagTable, options: Callable[[], str | None]) -> None:
        self._types, self._flags, self._options = types, flags, options

    def at_run_time(self) -> Sequence[RuntimeSetting]:
        given = {}
        for sign, name, value in re.findall(r"-XX:([+-]?)(\w+)(?:=(\S*))?", self._options() or ""):
            given[name] = {"+": "true", "-": "false"}.get(sign, value)
        listed = (flag for flag in self._flags.all() if flag.origin in CHANGED or flag.name == SOFT_LIMIT)
        return [RuntimeSetting(f"-XX:{flag.name}", given.get(flag.name), flag.value) for flag in listed]

    def dump_agents(self) -> Sequence[DumpAgent]:
        value, agents = self._flags.value, []
        if not value("SuppressFatalErrorMessage"):
            file = str(value("ErrorFile") or "hs_err_pid%p.log")
            agents.append(DumpAgent("log", ["crash"], f"-XX:ErrorFile={file}", None, file))
        if value("CreateCoredumpOnCrash") is None:  # JDK 8 has no way to turn it off.
            agents.append(DumpAgent("system", ["crash"], "always on"))
        for name, (kind, event, detail, label) in AGENTS.items():
            if setting := value(name):
                option = f"-XX:+{name}" if setting is True else f"-XX:{name}={setting}"
                agents.append(DumpAgent(kind, [event], option, detail, str((label and value(label)) or "") or None))
        return agents

    def build_flags(self) -> Mapping[str, int]:
        return {name: value for name, value in self._types.constants(GLOBAL).items() if BUILD_CONSTANT.fullmatch(name)}


def thread_words(thread: Struct) -> list[ThreadWord]:
    types, state = thread.types, thread["_thread_state"]
    name = types.enumerators(GLOBAL, "_thread_").get(state)
    words = [ThreadWord("_thread_state", state, [f"_thread_{name}" if name else hex(state)])]
    if thread.has("_suspend_flags"):
        flags = types.memory.u32(thread.address_of("_suspend_flags"))
        names = types.enumerators("Thread", "_") | types.enumerators("JavaThread", "_")
        words.append(ThreadWord("_suspend_flags", flags, bit_names(flags, names)))
    return words
