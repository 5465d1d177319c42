"""Logs of systems and CPUs that the tests cannot run, written here in the forms that HotSpot's sources print."""

import pytest

from support.crash_logs import answers

GIB = 1 << 20  # in KiB
MALLOC = "Native memory allocation (malloc) failed to allocate 32744 bytes for ChunkPool::allocate"
THREAD = "Cannot create worker GC thread. Out of system resources."


@pytest.fixture
def analysed(tmp_path):
    def analyse(title, platform, body, *commands, frame=""):
        frame = frame and f"# Problematic frame:\n# {frame}\n"
        vm = f"# Java VM: OpenJDK 64-Bit Server VM (25.1-b01 mixed mode {platform} )"
        (tmp_path / "hs_err.log").write_text(f"#\n{title}\n#\n{vm}\n{frame}#\n\n{body}\n\nEND.\n")
        return answers(tmp_path / "hs_err.log", *commands)

    return analyse


def crash(signal="SIGSEGV (0xb)"):
    title = "# A fatal error has been detected by the Java Runtime Environment:"
    return f"{title}\n#\n#  {signal} at pc=0x00010000, pid=7, tid=8"


def lack(message):
    error = "#  Out of Memory Error (arena.cpp:1), pid=7, tid=8"
    return f"# There is insufficient memory for the Java Runtime Environment to continue.\n# {message}\n#\n{error}"


def linux(available=8 * GIB, committed=GIB, more=""):
    sizes = {
        "MemTotal": 16 * GIB,
        "MemAvailable": available,
        "SwapFree": 0,
        "CommitLimit": 8 * GIB,
        "Committed_AS": committed,
    }
    return "/proc/meminfo:\n" + "".join(f"{name}:   {size} kB\n" for name, size in sizes.items()) + more


def windows(left):
    return (
        f"Memory: 4k page, system-wide physical 8000M (90M free)\nTotalPageFile size 9000M (AvailPageFile size {left}M)"
    )


def container(used):
    return f"memory_limit_in_bytes: {GIB} k\nmemory_usage_in_bytes: {used} k"


def mappings(count):
    return f"Total number of mappings: {count}\n/proc/sys/vm/max_map_count (maximum number):\n65530"


def tasks(count):
    return f"maximum number of tasks: 512\ncurrent number of tasks: {count}"


def solaris(mode):
    heap = f"heap address: 0x0000000100000000, size: 4096 MB, Compressed Oops mode: {mode}"
    return f"Memory: 8k page, physical {64 * GIB}k({32 * GIB}k free)\n{heap}"


# The encodings are those of each CPU's manual for a load through a register.
@pytest.mark.parametrize(
    ("platform", "registers", "code", "name", "instruction"),
    [
        ("windows-x86", "EAX=0x00000001, ECX=0x00001234\nEIP=0x00010000", "8b 01", "ecx", "mov eax, dword ptr [ecx]"),
        ("windows-aarch64", "X0 =0x0000000000000000, X1 =0x1234", "f9400020", "x1", "ldr x0, [x1]"),
        ("linux-arm", "  r1  = 0x00001234\n  cpsr = 0x60000010", "e5910000", "r1", "ldr r0, [r1]"),
        ("linux-arm", "  r1  = 0x00001234\n  cpsr = 0x60000030", "08 68 00 bf", "r1", "ldr r0, [r1]"),
        ("aix-ppc64", "pc =0x00010000  lr =0x0\nr3 =0x0  r4 =0x1234", "e8640000", "r4", "ld r3, 0(r4)"),
        ("linux-ppc64le", "pc =0x00010000  lr =0x0\nr3 =0x0  r4 =0x1234", "e8640000", "r4", "ld r3, 0(r4)"),
        ("solaris-sparc", " O0=0x1234 O1=0x0\n PC=0x00010000 nPC=0x00010004", "d2 02 00 00", "o0", "ld [%o0], %o1"),
        ("linux-riscv64", "pc      =0x00010000\nx11(a1) =0x1234", "03 b5 05 00", "a1", "ld a0, 0(a1)"),
        ("linux-s390", "  r2  = 0x1234    r3  = 0x0  |  r2  =  4660", "58 10 20 00", "r2", "l %r1, 0(%r2)"),
    ],
)
def test_each_cpu_has_its_registers_and_instructions(analysed, platform, registers, code, name, instruction):
    found = analysed(
        crash(), platform, f"Registers:\n{registers}\n\nInstructions: (pc=0x00010000)\n0x00010000:   {code}"
    )
    assert {each["name"]: each["value"] for each in found["register"]}[name] == "0x1234"
    assert "{mnemonic} {operands}".format(**found["instruction"][0]) == instruction


def test_an_unknown_cpu_keeps_its_registers(analysed):
    found = analysed(
        crash(), "linux-loongarch64", "Registers:\nA0=0x1234\n\nInstructions: (pc=0x10000)\n0x10000:   00 01"
    )
    assert "a0" in [each["name"] for each in found["register"]] and not found["instruction"]


@pytest.mark.parametrize(
    ("message", "platform", "short", "roomy", "words"),
    [
        (MALLOC, "linux-amd64", linux(available=9000), linux(), "it reached the machine's memory"),
        (
            MALLOC,
            "linux-amd64",
            linux(committed=8 * GIB - 99),
            linux(committed=20 * GIB),
            "point to the machine's commit",
        ),
        (MALLOC, "linux-amd64", linux(more=container(GIB - 9)), linux(more=container(9)), "point to the container"),
        (MALLOC, "linux-amd64", linux(more=mappings(65531)), linux(more=mappings(900)), "number of mappings"),
        (THREAD, "linux-amd64", linux(more=tasks(512)), linux(more=tasks(40)), "a limit on threads"),
        (MALLOC, "windows-amd64", windows(3), windows(4000), "it reached the machine's commit limit"),
        (MALLOC, "linux-x86", linux(more=f"Virtual Size: {3 * GIB}K"), linux(more="Virtual Size: 9000K"), "32-bit"),
        (MALLOC, "solaris-sparc", solaris("Zero based"), solaris("Non-zero based"), "below the Java heap"),
    ],
    ids=["machine", "commit", "container", "mappings", "threads", "page file", "32 bits", "low heap"],
)
def test_a_limit_is_named_only_if_the_figures_show_it(analysed, message, platform, short, roomy, words):
    (named,), (undecided,) = (analysed(lack(message), platform, body)["finding"] for body in (short, roomy))
    assert named["cause"] == undecided["cause"] == "native_memory"
    assert words in named["summary"] and "do not show which limit" in undecided["summary"]


@pytest.mark.parametrize(
    ("thread", "frames", "owner", "words"),
    [
        ("GCTaskThread", ["V  [jvm.dll+0x10]", "C  [KERNEL32.DLL+0x20]"], "collector", "jvm.dll+0x10"),
        ("VMThread", ["V  [jvm.dll+0x10]", "C  [ucrtbase.dll+0x20]"], "VM", "jvm.dll+0x10"),
        ('JavaThread "C2 CompilerThread0"', ["V  [jvm.dll+0x10]"], "compiler", "JIT compiler"),
        ('JavaThread "a"', ["C  [ntdll.dll+0x10]", "C  [scan.dll+0x20]"], "native library", "scan.dll"),
        ('JavaThread "a"', ["C  0x20", "j  com.sun.jna.Native.invokeInt(J)I+0"], "native library", "foreign function"),
        ('JavaThread "a"', ["C  [zip.dll+0x10]"], "JDK library", "zip.dll"),
        ('JavaThread "a"', ["C  [ntdll.dll+0x10]"], None, "whose caller is not known"),
        ('JavaThread "a"', ["J 5 c2 a.B.c()V (9 bytes) @ 0x10000 [0xfff0+0x10]"], "compiled Java", "a.B.c"),
        (
            'JavaThread "a"',
            ["v  ~StubRoutines::jlong_disjoint_arraycopy", "J  a.B.c()V"],
            "Java code",
            "called by a.B.c",
        ),
    ],
)
def test_whose_code_it_is(analysed, thread, frames, owner, words):
    body = "\n".join([f"Current thread (0x5000):  {thread} [id=8]", "Native frames: (J=compiled Java code)", *frames])
    found = analysed(crash("EXCEPTION_ACCESS_VIOLATION (0xc0000005)"), "windows-amd64", body)
    assert found["blame"][0]["owner"] == owner and words in found["finding"][0]["summary"]


@pytest.mark.parametrize(
    ("sp", "address", "fault"),
    [(0x803000, 0x802FF8, "stack overflow"), (0x8F0000, 0x7000000, "bad address"), (0x9000000, 8, "stray stack")],
)
def test_a_stack_overflow_is_told_from_other_faults(analysed, sp, address, fault):
    body = f"Stack: [0x800000,0x900000],  sp={sp:#x},  free space=1k\nsiginfo:si_signo=SIGSEGV: si_errno=0, "
    found = analysed(
        crash(), "linux-amd64", f"{body}si_code=2 (SEGV_ACCERR), si_addr={address:#x}", frame="C  [liba.so+0x1]"
    )
    assert found["blame"][0]["fault"] == fault


def test_a_compile_task_of_jdk_6_is_read(analysed):
    body = 'Current thread (0x5000):  JavaThread "CompilerThread0"\n'
    body += "Current CompileTask:\nC2:175  !   sun.a.B.c(I)V (9 bytes)"
    (task,) = analysed(crash(), "linux-x86", body)["compilation"]
    assert (task["method"], task["exclude"]) == ("sun.a.B.c", "-XX:CompileCommand=exclude,sun.a.B::c")


def test_a_heading_that_another_thread_interrupted_is_read(analysed):
    note = "[thread 140 also had an error]\n"
    (found,) = analysed(crash(f"SIGBUS (0x7){note}{note}"), "linux-amd64", "", frame="C  [liba.so+0x1]  f+0x1")["crash"]
    assert (found["signal"], found["pc"], found["symbol"]) == ("SIGBUS", "0x10000", "f")


def test_what_follows_a_heading_on_a_console_is_not_taken_for_the_log(analysed):
    title = f"{lack(MALLOC)}\n# An error report file with more information is saved as:"
    assert "do not show" in analysed(title, "linux-amd64", linux(available=9))["finding"][0]["summary"]


def test_a_compiler_that_asks_for_much_is_named(analysed):
    task = "Current thread (0x5000):  Thread\nCurrent CompileTask:\nC2: 9 8   4   a.B::c (9 bytes)\n"
    for size, is_named in (("32744", False), ("536870912", True)):
        (finding,) = analysed(lack(MALLOC.replace("32744", size)), "linux-amd64", task + linux(available=9))["finding"]
        assert ("exclude,a.B::c" in finding["remedy"]) == is_named


def test_jdk_6_out_of_swap_space(analysed):
    title = "# A fatal error has been detected by the Java Runtime Environment:\n"
    title += "# java.lang.OutOfMemoryError: requested 32756 bytes for ChunkPool::allocate. Out of swap space?\n"
    body = "Memory: 4k page, physical 2097151k(1500000k free), swap 4194303k(4194303k free)"
    (finding,) = analysed(f"{title}#  Internal Error (allocation.cpp:117), pid=7, tid=8", "windows-x86", body)[
        "finding"
    ]
    assert finding["cause"] == "native_memory" and "32-bit" in finding["summary"]


@pytest.mark.parametrize(
    ("frame", "fault"), [("v  ~StubRoutines::SafeFetchN", "protected code"), ("C  0x10000", "wild jump")]
)
def test_a_fault_at_the_pc_is_a_wild_jump_only_outside_generated_code(analysed, frame, fault):
    body = "siginfo: si_signo: 10 (SIGBUS), si_code: 1 (BUS_ADRALN), si_addr: 0x10000"
    assert analysed(crash("SIGBUS (0xa)"), "bsd-aarch64", body, frame=frame)["blame"][0]["fault"] == fault
