"""Thread dumps at the sizes that tickets bring: ten in a log of 1 GB, and one of 10,000 threads."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import DDRSHELL, Command, Result, empty_cache, first_open, medians, seconds

LOG_BYTES = 1_000_000_000
DUMPS = 10
DATA_LIMIT = 300_000_000  # bytes of private memory
MANY_THREADS = 10_000
TARGET_SECONDS = 2
LOG_LINE = '2026-03-01 10:{:02}:07.{:03} INFO [http-exec-{}] shop.Orders : "GET /orders/{}" Found the full order\n'
HEADING = "2026-03-01 10:00:00\nFull thread dump OpenJDK 64-Bit Server VM (21.0.2+13 mixed mode, sharing):\n\n"
ENTRY = """"http-exec-{0}" #{0} [{0}] daemon prio=5 os_prio=0 cpu=1.5ms elapsed=9.1s tid={1:#018x} nid={0} runnable
   java.lang.Thread.State: TIMED_WAITING (sleeping)
\tat java.lang.Thread.sleep0(java.base@21.0.2/Native Method)
{2}\t- locked <{1:#018x}> (a shop.Session)
\tat java.util.concurrent.ThreadPoolExecutor.runWorker(java.base@21.0.2/ThreadPoolExecutor.java:1144)
\tat java.lang.Thread.run(java.base@21.0.2/Thread.java:1583)

"""
OWN_FRAMES = 27  # of each thread, which makes 30 in all
STACKS = 50  # that differ


def measure() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        log, many = Path(folder, "console.log"), Path(folder, "threads.txt")
        many.write_text(_dump(MANY_THREADS))
        for line in ("!threads", "!analyze"):
            yield Result(f"`{line}`, 10,000 threads as text", first_open(many, line), "the target", TARGET_SECONDS, 1)
        _write_log(log)
        # With its output discarded, GNU grep stops at the first match.
        (grep,) = medians(["sh", "-c", 'grep -c "Full thread dump" "$0" | cat', log], rounds=3)
        title, allowed = "`!analyze`, ten dumps in a log of 1 GB", 5 * grep + 1
        yield Result(title, first_open(log, "!analyze"), "5 x `grep -c` + 1 s", allowed, 1)
        command: Command = ["prlimit", f"--data={DATA_LIMIT}", DDRSHELL, log, "-c", "!analyze"]
        with empty_cache() as cache:
            yield Result("the same in 300 MB", seconds(command, DDRSHELL_CACHE=cache), "the same", allowed, None)


def _dump(threads: int) -> str:
    stacks = [
        "".join(f"\tat shop.Step{depth}.call(Step{depth}.java:{kind + 1})\n" for depth in range(OWN_FRAMES))
        for kind in range(STACKS)
    ]
    entries = (
        ENTRY.format(number, 0x7F0000000000 + 64 * number, stacks[number % STACKS]) for number in range(1, threads + 1)
    )
    return f"{HEADING}{''.join(entries)}JNI global refs: 9, weak refs: 0\n\n"


def _write_log(path: Path) -> None:
    noise = "".join(LOG_LINE.format(number % 60, number % 1000, number % 200, number) for number in range(10_000))
    with path.open("w") as log:
        for _ in range(DUMPS):
            for _ in range(LOG_BYTES // DUMPS // len(noise)):
                log.write(noise)
            log.write(_dump(200))
        log.write(noise)
