"""OpenJ9's build flags, its soft heap limit, its dump agents, and the names of a thread's flags.

Source: rasdump/dmpagent.c, dmpsup.c and rasdump_internal.h, OpenJ9 0.46 to 0.60.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice

from ddrshell.backends.openj9.incident import OPTION_NAMES
from ddrshell.backends.openj9.info import flags
from ddrshell.backends.openj9.structures import gc_extensions
from ddrshell.layout.types import Struct, Types
from ddrshell.model.settings import DumpAgent, RuntimeSetting, Settings, ThreadWord, bit_names
from ddrshell.plumbing.errors import Damaged, MissingLayout
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import WORD
from ddrshell.target.process import Target

FACADE_KEY = 0xFACADEDA  # The dump functions have it once the dump library has taken them over.
SPEC_FUNCTION = 5 * WORD  # in a J9RASdumpSpec, which starts with the name of its type of agent
AGENT_TYPE = re.compile(r"[a-z]{3,10}")
REQUESTS = {
    "EXCLUSIVE_VM_ACCESS": "exclusive",
    "COMPACT_HEAP": "compact",
    "PREPARE_HEAP_FOR_WALK": "prepwalk",
    "SUSPEND_OTHER_DUMPS": "serial",
    "ATTACH_THREAD": "attach",
    "MULTIPLE_HEAPS": "multiple",
    "PREEMPT_THREADS": "preempt",
}
FLAG_FIELDS = {"publicFlags": "J9_PUBLIC_FLAGS_", "privateFlags": "J9_PRIVATE_FLAGS_"}
MASKS = ("_ANY", "_MASK", "_BITS")  # Some have only one bit, and would hide its name.
MAX_AGENTS = 10_000
MAX_CANDIDATES = 16


class OpenJ9Settings(Settings):
    def __init__(self, java_vm: Struct, target: Target, problems: Problems) -> None:
        self._java_vm, self._target, self._problems = java_vm, target, problems
        self._type_of = cache(self._agent_type)

    def at_run_time(self) -> Sequence[RuntimeSetting]:
        given = [str(flag.value) for flag in flags(self._java_vm, self._problems) if flag.name == "-Xsoftmx"]
        return [RuntimeSetting("-Xsoftmx", given[-1] if given else None, gc_extensions(self._java_vm)["softMx"])]

    def build_flags(self) -> Mapping[str, int]:
        return self._java_vm.types["J9BuildFlags"].constants

    def dump_agents(self) -> Sequence[DumpAgent]:
        queue = self._java_vm.follow("j9rasDumpFunctions", as_type="J9RASdumpQueue")
        key = queue.follow("facade")["reserved"] & 0xFFFFFFFF
        if key not in (0, FACADE_KEY):
            raise Damaged(f"the dump functions at {queue.address:#x} start with {key:#x}", queue.address)
        agents = []
        with self._problems.guard("the list of dump agents"):
            for agent in queue.follow("agents").linked("nextPtr", limit=MAX_AGENTS) if key else ():
                with self._problems.guard(f"the dump agent at {agent.address:#x}"):
                    agents.append(self._agent(agent))
        return agents

    def _agent(self, agent: Struct) -> DumpAgent:
        events = _names(agent, "eventMask", "J9RAS_DUMP_ON_", OPTION_NAMES)
        requests = _names(agent, "requestMask", "J9RAS_DUMP_DO_", REQUESTS)
        kind, span = self._type_of(agent["dumpFn"]), (agent["startOnCount"], agent["stopOnCount"])
        detail, message, label, options = map(agent.text, ("detailFilter", "subFilter", "labelTemplate", "dumpOptions"))
        parts = {
            "events": "+".join(events),
            "filter": detail,
            "msg_filter": message,
            "exec" if kind == "tool" else "label": label,
            "range": f"{span[0]}..{span[1]}",
            "priority": str(agent["priority"]),
            "request": "+".join(requests),
            "opts": options,
        }
        option = f"-Xdump:{kind or '?'}:{','.join(f'{name}={text}' for name, text in parts.items() if text)}"
        own = agent.address, agent["dumpFn"], message, span, agent["count"], agent["priority"], requests, options
        return DumpAgent(kind, events, option, detail, label, *own)

    def _agent_type(self, function: int) -> str | None:
        """Return the name beside a function in the dump library's table of types, which takes no symbols."""
        memory, library = self._target.memory, self._target.modules.at(function)
        places = memory.find(memory.order.bytes_of(function), library.start, library.end) if library else ()
        for place in islice(places, MAX_CANDIDATES):
            with suppress(Damaged):
                if AGENT_TYPE.fullmatch(name := memory.c_string(memory.u64(place - SPEC_FUNCTION), 16)):
                    return name
        return None


def thread_words(vm_thread: Struct) -> list[ThreadWord]:
    words = [
        ThreadWord(field, vm_thread[field], bit_names(vm_thread[field], _flag_names(vm_thread.types, prefix)))
        for field, prefix in FLAG_FIELDS.items()
    ]
    with suppress(MissingLayout):  # A build whose JNI calls release VM access has no such field.
        words.append(ThreadWord("inNative", vm_thread["inNative"], ["IN_NATIVE"] if vm_thread["inNative"] else []))
    return words


def _flag_names(types: Types, prefix: str) -> dict[int, str]:
    named = ((name, bit) for name, bit in types.constants("J9Consts").items() if name.startswith(prefix))
    return {bit: name.removeprefix(prefix) for name, bit in named if not name.endswith(MASKS)}


def _names(agent: Struct, field: str, prefix: str, spellings: Mapping[str, str]) -> list[str]:
    """Return the bits of a field as -Xdump spells them, in the order in which it lists them."""
    names, known = bit_names(agent[field], agent.types.enumerators(agent.type, prefix)), list(spellings)
    names.sort(key=lambda name: known.index(name) if name in known else len(known))
    return [spellings.get(name, name.lower()) for name in names]
