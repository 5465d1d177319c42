"""Writes small javacores, in the layout of the VM's own."""

RULE = "NULL           " + "-" * 72
USER = 'Dump Event "user" (00004000) received'
MEGABYTE = 1 << 20


def section(title, *lines):
    return [f"0SECTION       {title} subcomponent dump routine", *lines, RULE]


def thread(name, number, state="R", *frames, block=None, native=(), flags=0, current=False):
    """The lines of a thread at the address `number` * 0x100. A frame in brackets is a lock that was entered."""
    return [
        *(["1XMCURTHDINFO  Current thread"] if current else []),
        f'3XMTHREADINFO      "{name}" J9VMThread:0x{number << 8:016X}, omrthread_t:0x00007F00, '
        f"java/lang/Thread:0x{0xE000 + number:016X}, state:{state}, prio=5",
        f"3XMJAVALTHREAD            (java/lang/Thread getId:0x{number:X}, isDaemon:false)",
        f"3XMTHREADINFO1            (native thread ID:0x{100 + number:X}, native priority:0x5, "
        f"native policy:UNKNOWN, vmstate:{state}, vm thread flags:0x{flags:08x})",
        '3XMCPUTIME               CPU usage total: 1.500000000 secs, current category="Application"',
        *([f"3XMTHREADBLOCK     {block}"] if block else []),
        *(f"5XESTACKTRACE    {each}" if each[0] == "(" else f"4XESTACKTRACE    at {each}" for each in frames),
        *(f"4XENATIVESTACK               {each}" for each in native),
        "NULL",
    ]


def owned_by(name, number):
    return f'Owned by: "{name}" (J9VMThread:0x{number << 8:016X}, java/lang/Thread:0x{0xE000 + number:016X})'


def error(message, event="systhrow"):
    detail = f' "{message}"' if message else ""
    return f'Dump Event "{event}" (00040000) Detail "java/lang/OutOfMemoryError"{detail} received'


def totals(kind, total, used, limit=None):
    figures = [("TOTAL", "Total memory", total), ("INUSE", "Total memory in use", used)]
    figures += [("LIMIT", "Allocation limit", limit)] if limit else []
    return [f"1ST{kind}{tag}   {label}:   {value} (0x{value:016X})" for tag, label, value in figures]


def javacore(
    *threads, event=USER, system="Linux 6.1", cpu="amd64", fault=(), settings=(), locks=(), history=(), classes=(),
    heap=20, code=1,
):  # fmt: skip
    """The text of a VM with a heap of 64 MiB and a code cache of 256, of which `heap` and `code` are in use."""
    threads = threads or [thread("main", 1, "R", "shop/Till.main(Till.java:7)", current=event != USER)]
    lines = [
        *section(
            "TITLE",
            f"1TISIGINFO     {event}",
            "1TIDATETIME    Date: 2025/03/01 at 19:00:10:000",
            "1TITIMEZONE    Timezone: UTC-5 (EST)",
        ),
        *section("GPINFO", f"2XHOSLEVEL     OS Level  : {system}", f"3XHCPUARCH     Architecture : {cpu}", *fault),
        *section(
            "ENVINFO",
            f"1CIJAVAVERSION JRE 17 {system.split()[0]} {cpu}-64 (build 17.0.9+9)",
            "1CISTARTTIME   JVM start time: 2025/03/01 at 18:59:50:000",
            "1CIPROCESSID   Process ID: 77 (0x4D)",
            "1CICMDLINE     java -Xmx64m -Dtoken=hush shop.Till",
            *(f"2CIUSERARG               {each}" for each in ("-Xmx1g", "-Xmx64m", "-Dtoken=hush")),
            *settings,
        ),
        *section(
            "NATIVEMEMINFO",
            "1MEMUSER       JRE: 9,000 bytes / 9 allocations",
            "2MEMUSER       +--VM: 5,000 bytes / 5 allocations",
            "3MEMUSER       |  +--Classes: 3,000 bytes / 3 allocations",
            "3MEMUSER       |  +--Other: 2,000 bytes / 2 allocations",
            "2MEMUSER       +--Direct Byte Buffers: 4,000 bytes / 4 allocations",
        ),
        *section(
            "MEMINFO",
            *totals("HEAP", 64 * MEGABYTE, heap * MEGABYTE),
            "1STSEGTYPE     Class Memory",
            *totals("SEG", 8 * MEGABYTE, 7 * MEGABYTE),
            "1STSEGTYPE     JIT Code Cache",
            *totals("SEG", 256 * MEGABYTE, code * MEGABYTE, 256 * MEGABYTE),
            *(f"3STHSTTYPE     {each}" for each in history),
        ),
        *section("LOCKS", *locks),
        *section("THREADS", *(line for each in threads for line in each)),
        *section(
            "CLASSES",
            "2CLTEXTCLLOAD      Loader *System*(0x000000000000A000)",
            "3CLTEXTCLASS           java/lang/Object(0x0000000000001000 shared)",
            *classes,
        ),
        "NULL           ---------------------- END OF DUMP -------------------------------------",
    ]
    return "\n".join(lines) + "\n"


def deadlocked():
    """Two threads that each want the other's lock: a monitor and a ReentrantLock."""
    monitor, lock = "shop/Stock@0x0000F000", "java/util/concurrent/locks/ReentrantLock$NonfairSync@0x0000F100"
    parking = "jdk/internal/misc/Unsafe.park(Native Method)", "shop/Till.sell(Till.java:20(Compiled Code))"
    entered = f"(entered lock: {monitor}, entry count: 2)"
    return [
        thread("seller", 1, "P", *parking, entered, block=f"Parked on: {lock} {owned_by('buyer', 2)}"),
        thread("buyer", 2, "B", "shop/Till.buy(Till.java:30)", block=f"Blocked on: {monitor} {owned_by('seller', 1)}"),
    ]
