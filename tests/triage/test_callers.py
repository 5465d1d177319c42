"""A failure in code that only serves its caller names that caller: libc, Unsafe, a carrier, a compiler thread."""

import re
import subprocess

import pytest

from support.altered import altered
from support.cores import folder_of, java_home
from support.endings import DIAGNOSTIC, OPTIONS, SOURCE, analysed, crash_log, ending, library
from support.programs import program
from support.running import records, session_of, text

CALLS = SOURCE.with_name("Calls.java")
ONLY_MARGIN = ("-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Calls::margin")
FAILING_COMPILERS = {
    8: (
        *ONLY_MARGIN,
        DIAGNOSTIC,
        "-XX:+AbortVMOnCompilationFailure",
        "-XX:-TieredCompilation",
        "-XX:MaxNodeLimit=1000",
        "-XX:NodeLimitFudgeFactor=400",
    ),
    25: (*ONLY_MARGIN, "-XX:CompileCommand=MemLimit,Calls::margin,1k~crash"),
}


def arguments_for(how, jdk):
    return how, str(library(CALLS.with_name("calls.c"), jdk))


def failing(how, jdk, *options):
    return program(CALLS, jdk, *options, arguments=arguments_for(how, jdk), dies=True)


def line_of(words):
    return next(number for number, line in enumerate(CALLS.read_text().splitlines(), 1) if words in line)


@pytest.mark.parametrize(
    ("how", "jdk", "through", "symbol", "method", "words"),
    [
        ("virtual-jni", 21, "JNI", "Java_Calls_measure", "Calls.measureNowhere", "measure(NOWHERE)"),
        ("copy", 8, "Unsafe", None, "Calls.copy", "unsafe.copyMemory("),
        ("downcall", 25, "foreign function", None, "Calls.downcall", ".invokeExact("),
    ],
)
def test_a_crash_in_libc_names_its_caller(how, jdk, through, symbol, method, words):
    folder = failing(how, jdk)
    assert re.search(r"^# C +\[libc\.so", crash_log(folder), re.MULTILINE)
    found = analysed(folder)
    (caller,), (finding,) = found["caller"], found["finding"]
    assert (caller["through"], caller["symbol"]) == (through, symbol)
    assert (caller["method"], caller["line"]) == (method, line_of(words))
    assert f"called by {method}(Calls.java:{line_of(words)})" in finding["summary"]
    assert "libc.so" not in finding["summary"] + finding["remedy"]
    assert found["crash"][0]["module"] == "libc.so.6"
    assert not found["compilation"]


def test_an_abort_in_free_names_the_caller_of_unsafe():
    (caller,) = analysed(ending("free", 21))["caller"]
    assert (caller["through"], caller["method"]) == ("Unsafe", "Dies.main")


def test_a_crash_in_compiled_code_names_the_unsafe_call_in_it():
    finding, staged_beside = analysed(ending("unsafe", 8))["finding"]
    assert (finding["cause"], staged_beside["cause"]) == ("crash", "deadlock")
    assert "Dies.peek" in finding["summary"]
    assert "sun.misc.Unsafe.getInt" in finding["evidence"][0]
    assert finding["remedy"].endswith("-XX:CompileCommand=exclude,Dies::peek")


def test_a_crash_on_a_carrier_is_the_virtual_threads():
    folder = failing("virtual-jni", 21)
    found = analysed(folder)
    assert {found[kind][0]["thread"] for kind in ("cause", "crash", "native_frame")} == {"v-culprit"}
    assert [(each["cause"], each["threads"]) for each in found["finding"]] == [("crash", ["v-culprit"])]
    assert not any("ForkJoin" in (frame["method"] or "") for frame in found["native_frame"])
    address = re.search(r"Current thread \((\w+)\)", crash_log(folder))[1]
    assert text(folder, f"!stack {address}").startswith('"v-culprit"')
    assert "at the fault" in text(folder, "!registers v-culprit")
    session = session_of(folder)
    slot = next(iter(session.slots(session.frames(session.thread("v-culprit"))[2]))).address
    assert 'stack of "v-culprit", local 0' in text(folder, f"!whatis {slot:#x}")


def test_an_out_of_memory_error_on_a_carrier_is_the_virtual_threads():
    found = records(failing("virtual-heap", 25, *OPTIONS["heap"]), "!analyze")
    (cause,), (finding,) = ([each for each in found if each["kind"] == kind] for kind in ("cause", "finding"))
    assert (cause["thread"], finding["threads"]) == ("v-culprit", ["v-culprit"])
    assert "Calls.hog" in finding["summary"]


@pytest.mark.parametrize("jdk", FAILING_COMPILERS)
def test_a_compiler_that_fails_names_its_method_and_the_option_that_avoids_it(jdk):
    folder = failing("compiler", jdk, *FAILING_COMPILERS[jdk])
    found, log = analysed(folder), crash_log(folder)
    (cause,), (compilation,) = found["cause"], found["compilation"]
    assert cause["reason"] == "fatal error" and f"fatal error: {cause['message']}" in log
    compiler, method = re.search(r"Current CompileTask:\n(C\d):.* (\S+::\S+)", log).groups()
    assert (compilation["compiler"], compilation["method"]) == (compiler, method.replace("::", "."))
    (finding,) = found["finding"]
    assert compilation["exclude"] in finding["remedy"]
    command = [java_home(jdk) / "bin" / "java", compilation["exclude"], *FAILING_COMPILERS[jdk], "-cp", "app", "Calls"]
    assert subprocess.run([*command, *arguments_for("compiler", jdk)], cwd=folder, capture_output=True).returncode == 0


def test_threads_that_are_not_compilers_compile_nothing():
    session = session_of(failing("downcall", 25))
    with session.problems.watched() as problems:
        found = {thread.name: session.vm.code.compilation(thread) for thread in session.threads()}
    assert (found["main"], found["Finalizer"], problems) == (None, None, [])


def test_an_openj9_assertion_starts_at_the_frame_that_failed():
    name = "j9-8-memtag-abort"
    javacore = (folder_of(name) / "javacore.txt").read_text(errors="replace")
    failed = re.search(r"javaTrace\+.*\n.* \((0x\w+) \[(\S+)\+", javacore)
    found = analysed(name)
    assert (int(found["native_frame"][0]["pc"], 16), found["native_frame"][0]["module"]) == (
        int(failed[1], 16),
        failed[2],
    )
    assert (found["caller"][0]["through"], found["caller"][0]["method"]) == (
        "Unsafe",
        "scenario.NativeBlocks.freeOverrunBlock",
    )


def test_an_openj9_crash_in_libc_names_the_native_method(tmp_path):
    """No such core is at hand, so a real crash's pc is moved into libc, as after a tail call."""
    vm = session_of("j9-8-crash").vm
    start = vm.ras.follow("crashInfo")["gpInfo"]
    libc = next(iter(vm.target.threads.values())).registers.pc
    change = {start + vm.memory.c_string(start).index("RIP=") + 4: b"%016X" % libc}
    finding, *others = analysed(altered("j9-8-crash", tmp_path, change))["finding"]
    assert [each["cause"] for each in others] == ["deadlock", "deadlock"]  # The scenario has them.
    assert "in the native method scenario.Natives.writeTo, called by scenario.Stage.main" in finding["summary"]
