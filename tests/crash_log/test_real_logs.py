"""The logs of JVMs that fail here: against their cores, the program's own truth, and the logs' own lines."""

import json
import re

import pytest

from support.cores import OPENJ9_FOLDER, core_of, folder_of
from support.crash_logs import answers, failed, log_in
from support.endings import SECRET, ending, native_ending
from support.incidents import incident
from support.running import shell

PUBLIC = OPENJ9_FOLDER.with_name("public-text")
SMALL = ("-XX:+UseSerialGC", "-XX:CompressedClassSpaceSize=16m", "-XX:ReservedCodeCacheSize=16m")
AGREED = {
    "finding": ("cause",),
    "cause": ("reason", "thread", "message"),
    "crash": ("signal", "signal_code", "fault_address", "pc", "module"),
    "blame": ("owner", "fault"),
    "caller": ("through", "method"),
}
ENDINGS = {
    **{f"jni-{jdk}": lambda jdk=jdk: folder_of(f"{jdk}-g1-crash") for jdk in (8, 11, 17, 21, 25)},
    "unsafe": lambda: ending("unsafe", 8),
    "exception": lambda: ending("exception", 21),
    "foreign": lambda: native_ending("foreign", 21),
    "heap": lambda: ending("heap", 8),
    "huge array": lambda: incident("HugeArray"),
    "metaspace": lambda: incident("Metaspace"),
}


def lines_cited(log, finding):
    lines = log.read_text(errors="replace").split("\n")
    return [lines[source["line"] - 1] for source in finding["sources"]]


@pytest.mark.parametrize("name", ENDINGS)
def test_a_log_gives_the_cause_thread_and_frame_of_its_core(name):
    folder = ENDINGS[name]()
    by_log, by_core = answers(log_in(folder)), answers(core_of(folder))
    assert by_log["finding"] and not by_log["problem"]
    for kind, fields in AGREED.items():
        ours, theirs = ([[each[field] for field in fields] for each in found[kind][:1]] for found in (by_log, by_core))
        assert ours == theirs, kind


@pytest.mark.parametrize("jdk", [8, 17, 25])
def test_a_log_has_the_registers_instruction_frames_and_threads_of_its_core(jdk):
    folder, commands = folder_of(f"{jdk}-g1-crash"), ("!registers", "!stack main", "!threads --platform", "!flags")
    by_log, by_core = (answers(path, *commands) for path in (log_in(folder), core_of(folder)))
    for kind, fields in {"register": ("name", "value"), "frame": ("method", "frame_kind")}.items():
        assert [[each[x] for x in fields] for each in by_log[kind]] == [
            [each[x] for x in fields] for each in by_core[kind]
        ]
    ours, theirs = ({(each["name"], each["address"]) for each in found["thread"]} for found in (by_log, by_core))
    assert ours == theirs
    ours, theirs = ({each["name"]: each["value"] for each in found["flag"]} for found in (by_log, by_core))
    assert ours["MaxHeapSize"] == theirs["MaxHeapSize"] and ours["ThreadStackSize"] == 256
    (marked,) = [each for each in answers(log_in(folder))["instruction"] if each["marked"]]
    assert marked["operands"].endswith("0x2a")  # what the program stores


def test_mappings_modules_events_and_memory_are_the_logs_own():
    log = log_in(folder_of("21-g1-crash"))
    text, found = log.read_text(errors="replace"), answers(log, "!mappings", "!modules", "!events --all", "!memory")
    starts = re.findall(r"^([0-9a-f]+)-[0-9a-f]+ [r-]", text, re.MULTILINE)
    assert [int(each["address"], 16) for each in found["mapping"]] == [int(start, 16) for start in starts]
    assert {"stack of main", "Java heap", "code cache"} <= {use for each in found["mapping"] for use in each["uses"]}
    assert {"libjvm.so", "libscenario.so"} <= {each["name"] for each in found["module"]}
    assert len(found["event"]) == text.count("\nEvent: ")
    committed, used = re.search(r"\nHeap:\n.* (\d+)K, used (\d+)K", text).groups()
    heap = found["memory_area"][0]
    assert (heap["used"], heap["committed"], heap["limit"]) == (int(used) << 10, int(committed) << 10, 64 << 20)


def test_only_the_thread_that_failed_has_frames():
    found = answers(log_in(folder_of("21-g1-crash")), "!stack Finalizer", "!nativestack Finalizer")
    assert not found["frame"] and not found["native_frame"]
    assert all("only for the thread that failed" in found[kind][0]["message"] for kind in ("note", "native_gap"))


def test_tracked_native_memory_is_listed():
    log = log_in(failed("unsafe", 21, "-XX:NativeMemoryTracking=summary"))
    blocks = re.search(r"- +Symbol \(.*\n.*#(\d+)", log.read_text(errors="replace"))[1]
    counts = {each["category"]: each["blocks"] for each in answers(log, "!nativememinfo")["native_category"]}
    assert counts["Symbol"] == int(blocks)


def test_zaddr_takes_the_masks_of_the_open_log():
    folder = folder_of("25-zgc-crash")
    (by_core,) = answers(core_of(folder), "!zaddr scenario.Stage.specimen")["zaddr"]
    (by_log,) = answers(log_in(folder), f"!zaddr {by_core['value']}")["zaddr"]
    assert all(by_log[name] == by_core[name] for name in ("layout", "good", "colour", "offset"))


@pytest.mark.parametrize("jdk", [8, 25])
def test_a_crash_in_unsafe_is_its_callers(jdk):
    found = answers(log_in(failed("unsafe", jdk)))
    assert (found["blame"][0]["owner"], found["blame"][0]["fault"]) == ("Java code", "null pointer")
    assert (found["caller"][0]["through"], found["caller"][0]["method"]) == ("Unsafe", "Fails.main")


@pytest.mark.parametrize("jdk", [8, 21])
def test_a_truncated_file_is_named_with_its_line(jdk):
    log = log_in(failed("truncated", jdk))
    found = answers(log)
    (finding,) = found["finding"]
    assert found["blame"][0]["fault"] == "mapped file" and "truncated" in finding["remedy"]
    (line,) = [
        line for text, line in zip(finding["evidence"], lines_cited(log, finding), strict=True) if "ledger" in text
    ]
    assert line.endswith("/ledger.bin")
    assert "ledger" not in json.dumps(answers(log, "!analyze --no-data"))


@pytest.mark.parametrize("jdk", [11, 25])
def test_a_signal_from_outside_blames_no_code(jdk):
    folder = failed("killed", jdk)
    found = answers(log_in(folder))
    assert f"process {int((folder / 'sender').read_text())} sent SIGSEGV" in found["finding"][0]["summary"]
    assert not found["blame"] and not found["caller"]
    assert "ended from outside" in answers(folder / "output.txt")["finding"][0]["summary"]


def test_a_thread_that_is_late_for_a_safepoint_is_no_miscompilation():
    timeout = ("-XX:+SafepointTimeout", "-XX:SafepointTimeoutDelay=300", "-XX:+AbortVMOnSafepointTimeout")
    compiled = ("-Xcomp", "-XX:CompileOnly=Fails::spin", "-XX:-TieredCompilation", "-XX:-UseCountedLoopSafepoints")
    found = answers(log_in(failed("late", 17, *SMALL, "-XX:+UnlockDiagnosticVMOptions", *timeout, *compiled)))
    assert (found["blame"][0]["fault"], found["cause"][0]["thread"]) == ("timeout", "spinner")
    assert "Fails.spin" in found["finding"][0]["summary"] and "uncompiled" not in found["finding"][0]["remedy"]


@pytest.mark.parametrize("jdk", [8, 21])
def test_ulimit_v_is_named_with_its_figure(jdk):
    folder = failed("addresses", jdk, *SMALL, address_limit=1 << 30)
    (finding,) = answers(log_in(folder))["finding"]
    assert (
        finding["cause"] == "native_memory" and "reached the limit on the process's address space" in finding["summary"]
    )
    at = finding["evidence"].index("1.0 GiB is ulimit -v")
    assert lines_cited(log_in(folder), finding)[at].startswith("rlimit")
    (from_console,) = answers(folder / "output.txt")["finding"]
    assert "do not show which limit" in from_console["summary"]


def test_headings_are_found_behind_a_prefix_in_a_long_log(tmp_path):
    consoles = [(failed(how, 25) / "output.txt").read_text() for how in ("unsafe", "killed")]
    lines = ["INFO all is well"] * 9000 + "".join(consoles).splitlines() + ["INFO started again"] * 300
    path = tmp_path / "container.log"
    path.write_text("".join(f"2026-03-04T05:06:07.{number:09}Z {line}\r\n" for number, line in enumerate(lines)))
    (finding,) = answers(path, snapshot=1)["finding"]
    assert "Unsafe_PutInt" in finding["summary"] and "Unsafe_PutInt" in lines_cited(path, finding)[-1]
    assert "ended from outside" in answers(path)["finding"][0]["summary"]
    assert "only the heading" in shell(path, "-c", "!analyze").stderr


def test_a_log_that_is_cut_off_gives_what_it_has_and_says_so(tmp_path):
    text = log_in(folder_of("21-g1-crash")).read_text(errors="replace")
    (tmp_path / "cut.log").write_text(text[: text.index('"Finalizer"')])
    assert "Java_scenario_Natives_writeTo" in answers(tmp_path / "cut.log")["finding"][0]["summary"]
    done = shell(tmp_path / "cut.log", "-c", "!threads")
    assert done.returncode == 4 and "list of threads is missing or cut off" in done.stderr
    assert "no record of the process's libraries" in shell(tmp_path / "cut.log", "-c", "!modules").stderr


def test_no_data_leaves_out_the_command_line(tmp_path):
    log, page = log_in(ending("unsafe", 8)), tmp_path / "report.html"
    assert SECRET in log.read_text(errors="replace")
    found = answers(log, f"!analyze --no-data --report {page}")
    assert SECRET not in json.dumps(found) + page.read_text()
    assert "Dies.peek" in found["finding"][0]["summary"]


def test_public_logs_give_what_their_headings_say():
    if not PUBLIC.exists():
        pytest.skip(f"no {PUBLIC}")
    expected = {
        name: each for name, each in json.loads((PUBLIC / "expected.json").read_text()).items() if "hs_err" in name
    }
    assert expected
    for name, each in expected.items():
        found = answers(PUBLIC / name)
        assert found["finding"][0]["cause"] == each["cause"].replace("internal_error", "crash"), name
        for crash in found["crash"] if each["signal"] else ():
            assert (crash["signal"], crash["module"]) == (each["signal"], each["library"]), name
