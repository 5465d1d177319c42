"""The machine's, the container's and the process's memory and limits, from the last section of a crash log.

Source: os::print_memory_info and print_os_info in os_*.cpp, and print_container_info in os_linux.cpp, JDK 6 to 25.
"""

from collections.abc import Sequence

from ddrshell.backends.crash_log.identity import Identity
from ddrshell.backends.crash_log.incident import requested_bytes
from ddrshell.backends.crash_log.log import Log
from ddrshell.model.crash_report import Figure, Resources
from ddrshell.model.listings import ListedMapping

NO_LIMIT = 1 << 60  # cgroup v1 has a number near 2^63 where there is none.
SATURATED = (2097151 << 10, 4194303 << 10)  # Old JVMs of 32 bits on Windows print one of these for any larger size.
CPUS_OF_32_BITS = ("x86", "i386", "i486", "i586", "arm", "aarch32", "ppc")
MEMORY = r"Memory: .{1,40}physical "
SWAP = r"Memory: .{1,99}, swap "
FREE = r"\d{1,20}[km] ?\("


def resources_of(log: Log, identity: Identity, mappings: Sequence[ListedMapping]) -> Resources:
    """Return what the system's section tells. `mappings` is all of them, or none."""
    asked, is_narrow = requested_bytes(log), _is_narrow(log, identity)
    first = mappings[0].dump_line if mappings else None
    heap = next((mapping for mapping in reversed(mappings) if mapping.path == "[heap]"), None)
    virtual = Figure(sum(mapping.end - mapping.start for mapping in mappings), first) if mappings else None
    malloc_limit = log.find(r"jvm_args:.* -XX:MallocLimit=")
    figures = Resources(
        system=identity.system,
        bits=Figure(32 if is_narrow else 64, identity.platform_line) if identity.cpu else None,
        requested=Figure(*asked) if asked else None,
        # In a container, the line "Memory:" has the container's figures.
        physical=log.size("MemTotal: +") or log.size(MEMORY),
        available=log.size("MemAvailable: +") or _free_or_cached(log) or log.size(MEMORY + FREE),
        free_swap=log.size("SwapFree: +") or log.size(SWAP + FREE),
        commit_limit=log.size("CommitLimit: +"),
        committed=log.size("Committed_AS: +"),
        container_limit=_limit(log.size("memory_limit(?:_in_bytes)?: +")),
        container_used=log.size("memory_usage(?:_in_bytes)?: +"),
        footprint=log.size(r'Resident Set Size: |current process commit charge \("private bytes"\): '),
        address_limit=log.size(r"rlimit.{0,200}\bAS "),
        virtual=log.size("Virtual Size: ") or virtual,
        break_end=Figure(heap.end, heap.dump_line) if heap else None,
        mapping_limit=log.size(r"/proc/sys/vm/max_map_count[^:\n]{0,99}:\s"),
        mappings=log.size("Total number of mappings: ") or (Figure(len(mappings), first) if mappings else None),
        task_limit=_limit(log.size("maximum number of tasks: +")),
        tasks=log.size("current number of tasks: +"),
        user_thread_limit=log.size(r"rlimit.{0,200}\bNPROC "),
        system_thread_limit=log.size(r"/proc/sys/kernel/threads-max[^:\n]{0,99}:\s"),
        has_no_user_thread_limit=log.find(r"rlimit.{0,200}\bNPROC infinity") is not None,
        malloc_limit_line=malloc_limit[1] if malloc_limit else None,
    )
    if figures.physical and figures.container_limit and figures.physical.value == figures.container_limit.value:
        figures = figures._replace(physical=None, available=None)
    return _on_windows(log, figures) if identity.system == "windows" else figures


def _on_windows(log: Log, figures: Resources) -> Resources:
    """Return the figures with the commit limit, which the log calls the page file or, before JDK 9, the swap."""
    limit = log.size("TotalPageFile size ") or log.size(SWAP)
    left = log.size(r"TotalPageFile size \w{1,20} \(AvailPageFile size ") or figures.free_swap
    committed = left._replace(value=limit.value - left.value) if limit and left else None
    physical = None if figures.physical and figures.physical.value in SATURATED else figures.physical
    return figures._replace(commit_limit=limit, committed=committed, free_swap=None, physical=physical)


def _is_narrow(log: Log, identity: Identity) -> bool:
    is_old_sparc = identity.cpu == "sparc" and not (log.headed(r"Java VM: .*64-Bit") or log.find("vm_info: .*64-Bit"))
    return identity.cpu in CPUS_OF_32_BITS or is_old_sparc


def _free_or_cached(log: Log) -> Figure | None:
    """Return what a kernel older than 3.14 could give, which has no MemAvailable."""
    free, cached, shared = (log.size(f"{name}: +") for name in ("MemFree", "Cached", "Shmem"))
    if not (free and cached):
        return None
    return free._replace(value=free.value + max(cached.value - (shared.value if shared else 0), 0))


def _limit(figure: Figure | None) -> Figure | None:
    return figure if figure and 0 < figure.value < NO_LIMIT else None
