"""The real cores that answers are checked on, named as `support.cores` names them.

`ask` saves the JVM's own reports beside the core. ZGC cores go without, as asking heals their stale pointers.
"""

from support.cores import OPENJ9, OPENJ9_BUSY, narrowed

OPENJ9_CORES = [f"j9-{name}" for name in OPENJ9]
OPENJ9_BUSY_CORES = [f"j9-{name}" for name in OPENJ9_BUSY]
# Up to 25, every JDK with every collector that conda-forge's build of it has.
COLLECTORS = [
    *(f"{jdk}-{collector}-ask" for jdk in (8, 11, 17, 21, 25) for collector in ("serial", "parallel", "g1")),
    *("8-cms-ask", "11-cms-ask"),
    *("17-shenandoah-ask", "21-shenandoah-ask", "25-shenandoah-ask", "25-shengen-ask"),
    *("11-zgc", "17-zgc", "21-zgc", "21-zgc-generational", "25-zgc", "25-zgc-seed7"),
    *(f"{jdk}-{collector}" for jdk in (26, 27) for collector in ("parallel-ask", "g1-ask", "zgc")),
]
LAYOUTS = [
    "8-parallel-wide-ask",
    "17-g1-wide-wideclass-nocds-ask",
    "21-g1-align16-based-ask",
    "25-g1-compact-ask",
    "25-zgc-compact",
]
LOCKING = ["11-g1-biased-ask", "21-g1-lightweight-ask", "25-g1-stacklocks-ask", "25-g1-monitortable-ask"]
HOTSPOT_CRASHES = ["25-zgc-crash", *(f"{jdk}-g1-crash" for jdk in (8, 11, 17, 21, 25))]
CRASHES = ["j9-8-crash", *HOTSPOT_CRASHES]
# Taken by gdb, in the midst of collections, or by a crash.
MOMENTS = ["21-g1-gcore", "21-zgc-churn", "25-zgc-churn", "25-g1-churn", *HOTSPOT_CRASHES]
# With native blocks that were written over, and then freed.
TRACKED = ["21-g1-nmt-damage-free", "25-g1-nmt-damage-free"]
# Another core has the same collector or setting on a release near it. Tests of one subject may still name these.
REPEATS = [
    *("8-parallel-ask", "11-serial-ask", "11-parallel-ask", "11-cms-ask", "21-serial-ask", "21-parallel-ask"),
    *("21-shenandoah-ask", "21-zgc", "25-zgc-seed7", "26-parallel-ask", "26-zgc"),
    *("25-zgc-compact", "25-g1-stacklocks-ask", "25-g1-monitortable-ask"),
    *("21-zgc-churn", "11-g1-crash", "17-g1-crash", "21-g1-crash", "21-g1-nmt-damage-free"),
]
HOTSPOT_CORES = narrowed([*COLLECTORS, *LAYOUTS, *LOCKING, *MOMENTS, *TRACKED], REPEATS)
ASKED = [name for name in HOTSPOT_CORES if name.endswith("-ask")]
ALL_CORES = [*OPENJ9_CORES, *HOTSPOT_CORES]
SURVEY = [
    *("!coreinfo", "!flags", "!sysprops", "!classes", "!classloaders"),
    *("!threads", "!stack --all", "!threadmonitors", "!monitors", "!deadlock", "!analyze"),
    "!elementinfo scenario.Stage.specimen",
    *("!heap", "!histogram", "!roots", "!leaks", "!heapcheck"),
]


def topics_of(name):
    """The topics of the scenario's `check` that apply to a core."""
    jdk = int(name.removeprefix("j9-").partition("-")[0])
    applies = {"memtag": name.startswith("j9-") or name in TRACKED, "zaddr": "zgc" in name, "virtual": jdk >= 21}
    applies["crash"] = name in CRASHES
    return [
        "values",
        "elementinfo",
        "threadmonitors",
        "deadlock",
        "stacks",
        "histogram",
        "graph",
        *filter(applies.get, applies),
    ]
