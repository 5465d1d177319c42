"""Events, systems and releases of which no real javacore is at hand, and files as users save them."""

import re

import pytest

from ddrshell.api.session import Session
from ddrshell.backends.javacore.opening import moments
from ddrshell.plumbing.errors import CannotOpen
from support.javacores import deadlocked, error, javacore, thread
from support.sample import ask

GPF = 'Dump Event "gpf" (00002000) received'
NO_THREAD = "Failed to create a thread: retVal -1073741830, errno 11"
WAIT = "java/lang/Object.wait(Native Method)"


@pytest.fixture
def answer(tmp_path):
    def records(text, line, kind, status=0, encoding="utf-8"):
        path = tmp_path / f"javacore{len(list(tmp_path.iterdir()))}.txt"
        path.write_bytes(text.encode(encoding))
        answered = ask(line, session=Session(path), as_json=True)
        assert answered.status == status, answered.out
        return [record for record in answered.records if kind in (None, record["kind"])]

    return records


def causes(answer, text):
    return [finding["cause"] for finding in answer(text, "!analyze", "finding")]


def failing(*frames, **options):
    return thread("main", 1, "R", *frames, "shop/Till.main(Till.java:7)", current=True, **options)


def copies(count):
    return [
        line
        for number in range(1, count + 1)
        for line in (f"2CLTEXTCLLOAD  Loader shop/Plugins(0x{number}0)", f"3CLTEXTCLASS  shop/Plugin(0x{number}00)")
    ]


def test_a_cycle_needs_no_section_of_the_vms_own(answer):
    text = javacore(*deadlocked())
    assert [sorted(each["threads"]) for each in answer(text, "!deadlock", "deadlock")] == [["buyer", "seller"]]
    holds = [each for each in answer(text, "!threadmonitors seller", "thread_monitor") if each["relation"] == "holds"]
    assert [(each["object"], each["count"]) for each in holds] == [("0xf000", 2)]


@pytest.mark.parametrize(
    ("save", "encoding"),
    [
        (lambda text: text.replace("\n", "\r\n"), "utf-16"),
        (lambda text: "Please look at this:\n\n" + text.replace("\n", "\n\n"), "utf-8-sig"),
        (lambda text: re.sub("(?m)^(?=.)", "2025-03-01T19:00:10.5Z ", text), "utf-8"),
        (lambda text: re.sub(" +", " ", text), "utf-8"),
    ],
)
def test_a_saved_file_reads_as_a_clean_one(answer, save, encoding):
    text = javacore(*deadlocked())
    for line in ("!stack --all", "!monitors", "!memory", "!nativememinfo"):
        saved, clean = answer(save(text), line, None, encoding=encoding), answer(text, line, None)
        assert [each | {"dump_line": 0} for each in saved] == [each | {"dump_line": 0} for each in clean]


def test_a_name_may_have_quotes_and_line_breaks(answer):
    name = 'a" J9VMThread:0x1, state:B'
    text = javacore(thread(name, 1), thread("two\nlines", 2))
    assert [(each["name"], each["state"]) for each in answer(text, "!threads", "thread")] == [
        (name, "RUNNABLE"),
        ("two\nlines", "RUNNABLE"),
    ]


def test_java_6_has_its_waits_only_among_the_monitors(answer):
    def old(name, number, frame):
        return [
            f'3XMTHREADINFO  "{name}" TID:0x{number}00, j9thread_t:0x9, state:CW, prio=5',
            f"4XESTACKTRACE  at {frame}",
        ]

    def monitor(address, owner, waiter):
        return [
            f'3LKMONOBJECT  shop/Stock@{address}/0000F00C: Flat locked by "t{owner}" (0x{owner}00), entry count 1',
            f'3LKWAITER  "t{waiter}" (0x{waiter}00)',
        ]

    frames = ["shop/Till.buy(Till.java:30)"] * 2 + ["java/net/SocketInputStream.socketRead0(Native Method)", WAIT]
    threads = [old(f"t{number}", number, frame) for number, frame in enumerate(frames, 1)]
    text = javacore(threads[0], *threads, locks=[*monitor("0000F000", 1, 2), *monitor("0000F100", 2, 1)])
    assert [each["state"] for each in answer(text, "!threads", "thread")] == [
        "BLOCKED",
        "BLOCKED",
        "RUNNABLE",
        "WAITING",
    ]
    assert causes(answer, text) == ["deadlock"]


def test_a_state_that_the_vm_could_not_read_comes_from_the_flags(answer):
    text = javacore(thread("main", 1, "??", "sun/misc/Unsafe.park(Native Method)", flags=0xA0089))
    assert answer(text, "!threads", "thread")[0]["state"] == "TIMED_WAITING"
    assert "does not say what some parked threads wait for" in str(answer(text, "!deadlock", "note"))


def test_a_cycle_through_a_mutex_of_the_vm(answer):
    locks = [
        '2LKREGMON  Class table lock (0x00000A00): Flat locked by "a" (J9VMThread:0x100), entry count 1',
        '3LKWAITER  "b" (J9VMThread:0x200)',
        '2LKDEADLOCKTHR  Thread "a" (0x100)',
        "4LKDEADLOCKOBJ  shop/Stock@0x0000F000",
        '2LKDEADLOCKTHR  Thread "b" (0x200)',
        "4LKDEADLOCKREG  Class table lock (0x00000A00):",
        '2LKDEADLOCKTHR  Thread "a" (0x100)',
    ]
    text = javacore(thread("a", 1, "B", "shop/A.a(A.java:1)"), thread("b", 2, "R", "shop/B.b(B.java:1)"), locks=locks)
    assert causes(answer, text) == ["deadlock"]
    assert [(m["name"], m["owner"], m["blocked"]) for m in answer(text, "!monitors", "mutex")] == [
        ("Class table", "a", ["b"])
    ]


def test_an_owner_with_no_thread_is_dead_unless_it_may_be_virtual(answer):
    lock = "java/util/concurrent/locks/ReentrantLock$NonfairSync@0x0000F100"
    block = f'Parked on: {lock} Owned by: "gone" (J9VMThread:<null>, java/lang/Thread:0x0000E009)'
    waiter = thread("main", 1, "P", "sun/misc/Unsafe.park(Native Method)", "shop/Till.main(Till.java:7)", block=block)
    assert len(answer(javacore(waiter), "!analyze", "abandoned_lock")) == 1
    with_virtual = javacore(waiter, classes=["3CLTEXTCLASS  jdk/internal/misc/CarrierThread(0x2000)"])
    assert answer(with_virtual, "!analyze", "abandoned_lock") == []


@pytest.mark.parametrize(
    ("event", "frame", "heap", "cause"),
    [
        (error("Java heap space"), "shop/Till.add(Till.java:9)", 63, "heap_exhausted"),
        (error("Java-Heapspeicher"), "java/lang/ClassLoader.defineClass(ClassLoader.java:9)", 63, "heap_exhausted"),
        (error("Java heap space"), "shop/Till.add(Till.java:9)", 3, "oversized_allocation"),
        (error(NO_THREAD), "java/lang/Thread.startImpl(Native Method)", 3, "native_memory"),
        (error(None), "java/lang/Thread.startImpl(Native Method)", 3, "native_memory"),
        (error("native memory exhausted"), "shop/Till.add(Native Method)", 3, "native_memory"),
        (error("native memory exhausted"), "java/lang/ClassLoader.defineClassImpl(Native Method)", 3, "metaspace"),
        (error("Direct buffer memory", "throw"), "java/nio/Bits.reserveMemory(Bits.java:9)", 3, "direct_memory"),
    ],
)
def test_each_kind_of_out_of_memory_error(answer, event, frame, heap, cause):
    assert cause in causes(answer, javacore(failing(frame), event=event, heap=heap))
    assert causes(answer, javacore(failing(frame), heap=heap)) == []


def test_the_collectors_history_gives_the_size_that_was_refused(answer):
    history = [
        "00:00:09:500000000 GMT j9mm.101 -   J9AllocateIndexableObject() returning NULL! 52428800 bytes requested"
    ]
    text = javacore(event=error("Java heap space"), history=history, heap=40)
    (finding,) = answer(text, "!analyze", "finding")
    assert finding["cause"] == "oversized_allocation"
    assert "50.0 MiB" in finding["summary"]
    assert [each["time"] for each in answer(text, "!events", "event")] == [19.5]  # across midnight in GMT


def test_threads_that_reach_their_limit_are_the_cause(answer):
    idle = [
        thread(f"poller-{number}", number, "CW", WAIT, "shop/Poller.run(Poller.java:3)") for number in range(2, 301)
    ]
    counts = ["2CIUSERLIMIT   RLIMIT_NPROC   300   300", "2XMPOOLLIVE  Current total number of live threads: 300"]
    text = javacore(
        failing("java/lang/Thread.startImpl(Native Method)"), *idle, event=error(NO_THREAD), settings=counts
    )
    first, second = answer(text, "!analyze", "finding")
    assert (first["cause"], second["cause"]) == ("thread_leak", "native_memory")
    assert "a limit on threads" in second["summary"]


def test_loaders_are_a_leak_only_if_they_outlived_a_full_heap(answer):
    full = {"event": error("Java heap space"), "heap": 63}
    assert "loader_leak" in causes(answer, javacore(classes=copies(60), **full))
    assert "loader_leak" not in causes(answer, javacore(classes=copies(6), **full))
    assert causes(answer, javacore(classes=copies(60))) == []
    (group,) = answer(javacore(classes=copies(60)), "!classloaders --group", "loader_group")
    assert (group["loaders"], group["repeated"], group["stopped"]) == (60, "shop.Plugin", None)


def test_a_full_code_cache(answer):
    assert causes(answer, javacore(code=255)) == ["code_cache"]
    assert causes(answer, javacore(code=200)) == []


@pytest.mark.parametrize(
    ("system", "cpu", "code", "pc", "module", "signal"),
    [
        ("Linux 6.1", "amd64", "Signal_Number: 0000000B", "RIP", "/opt/libtill.so", "SIGSEGV"),
        ("Linux 6.1", "s390x", "Signal_Number: 00000007", "psw", "/opt/libtill.so", "SIGBUS"),
        ("AIX 7.2", "ppc", "Signal_Number: 0000000A", "IAR", "/opt/libtill.so", "SIGBUS"),
        ("z/OS 02.05.00", "s390x", "Signal_Number: 0000000B", "psw1", "/opt/libtill.so", "SIGSEGV"),
        ("Mac OS X 14", "aarch64", "Signal_Number: 0000000B", "PC", "/opt/libtill.dylib", "SIGSEGV"),
        ("Windows 10", "x86", "ExceptionCode: C0000005", "EIP", r"C:\shop\till.dll", "EXCEPTION_ACCESS_VIOLATION"),
    ],
)
def test_a_fault_on_each_system(answer, system, cpu, code, pc, module, signal):
    fault = [
        *(f"1XHEXCPCODE    {each}" for each in (code, "Signal_Code: 00000001", "InaccessibleAddress: 00000008")),
        *(f"1XHEXCPMODULE  {each}" for each in (f"Module: {module}", "Symbol: weigh", "Symbol_address: 00401000")),
        f"2XHREGISTER      {pc}: 00401010",
    ]
    text = javacore(failing("shop/Till.weigh(Native Method)"), event=GPF, system=system, cpu=cpu, fault=fault)
    (crash,) = answer(text, "!analyze", "crash")
    library = re.split(r"[/\\]", module)[-1]
    assert (crash["signal"], crash["fault_address"], crash["pc"]) == (signal, "0x8", "0x401010")
    assert (crash["thread"], crash["symbol"], crash["module"]) == ("main", "weigh", library)
    assert f"in weigh of {library}, called by shop.Till.main" in answer(text, "!analyze", "finding")[0]["summary"]
    assert "0x401010" in [each["value"] for each in answer(text, "!registers", "register")]


def test_a_fault_in_compiled_code_gives_the_option_to_exclude_it(answer):
    fault = [
        "1XHEXCPCODE    Signal_Number: 0000000B",
        "2XHREGISTER      RIP: 00401010",
        "1XHEXCPMODULE  Inside compiled method: shop/Till.sum([I)J",
    ]
    (finding,) = answer(javacore(failing(), event=GPF, fault=fault), "!analyze", "finding")
    assert "-Xjit:exclude={shop/Till.sum(?I)J}" in finding["remedy"]


def test_native_frames_of_each_system(answer):
    native = [
        "wait+0x2b8 (0x09000000005C489C [libpthreads.a+0x1689c])",
        "Pool::take+0x24 (pool.cpp:20, 0x000007FEF15757E4 [till.dll+0x157e4])",
        "(0x00007F8CFA53E0CF [libtill.so+0x80cf])",
        "0x00007F4E9CE911EA",
    ]
    frames = answer(javacore(thread("main", 1, native=native)), "!nativestack main", "native_frame")
    assert [(each["pc"], each["symbol"], each["module"]) for each in frames] == [
        ("0x9000000005c489c", "wait", "libpthreads.a"),
        ("0x7fef15757e4", "Pool::take", "till.dll"),
        ("0x7f8cfa53e0cf", None, "libtill.so"),
        ("0x7f4e9ce911ea", None, None),
    ]


def test_what_needs_objects_is_refused_or_left_out(answer, tmp_path):
    assert answer(javacore(), f"!analyze --heap --report {tmp_path / 'report.html'}", "problem") == []
    for line in ("!requests", "!classinfo shop.Till", "!histogram"):
        message = answer(javacore(), line, "error", status=1)[0]["message"]
        assert "a core has" in message and "Dump.system" in message
        assert "-XX:" not in message and "HPROF" not in message


def test_no_data_withholds_names_messages_and_options(answer):
    text = javacore(thread("hush-1", 1, "R", "shop/Till.add(Till.java:9)", current=True), event=error("hush"), heap=63)
    assert "hush" in str(answer(text, "!analyze", None))
    assert "hush" not in str(answer(text, "!analyze --no-data", None))


def test_a_file_that_is_cut_off_gives_what_it_has(answer):
    text = javacore(*deadlocked())
    cut = text[: text.index('"buyer" J9VMThread') + 10]
    assert [each["name"] for each in answer(cut, "!threads", "thread", status=4)] == ["seller"]
    assert "lacks its CLASSES section" in answer(cut, "!classloaders", "error", status=1)[0]["message"]
    assert answer(cut, "!nativememinfo", "native_category")[-2]["path"] == ["JRE", "VM", "Other"]
    no_class = answer(text[: text.index("3CLTEXTCLASS")], "!classloaders", None, status=4)
    assert "cut off in its CLASSES" in str(no_class) and "cannot take its locks" not in str(no_class)


def test_several_in_a_console_are_snapshots(tmp_path):
    path = tmp_path / "console.log"
    path.write_text(f"starting\n{javacore()}running\n{javacore(*deadlocked(), event=GPF)}")
    first, second = moments(path)
    assert (first.line, first.pid, first.uptime, first.time.isoformat()) == (3, 77, 20, "2025-03-02T00:00:10+00:00")
    assert (first.event, second.event, first.threads) == ("user", "gpf", {"main": (0x100, 101)})
    assert len(Session(path).vm.threads.all()) == 2


def test_ebcdic_is_refused_with_the_way_to_convert_it(tmp_path):
    (tmp_path / "javacore.txt").write_bytes(javacore().encode("cp500"))
    with pytest.raises(CannotOpen, match="iconv -f IBM-1047"):
        Session(tmp_path / "javacore.txt")
