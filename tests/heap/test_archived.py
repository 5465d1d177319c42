"""G1 on JDK 11 maps its class archive into the heap, and a usual coredump_filter leaves those pages out."""

import re
import subprocess
from pathlib import Path

from support.cores import captured, java_home
from support.programs import program
from support.running import records


def test_archived_objects_are_counted_as_jcmd_counts_them():
    def dump_archive(folder):
        command = [java_home(11) / "bin" / "java", "-Xshare:dump", *heap, f"-XX:SharedArchiveFile={folder}/own.jsa"]
        subprocess.run(command, check=True, capture_output=True)

    heap = "-XX:+UseG1GC", "-Xmx64m"
    archive = captured("archive-11", dump_archive) / "own.jsa"
    options = *heap, "-Xshare:on", f"-XX:SharedArchiveFile={archive}"
    core = program(Path(__file__).with_name("Texts.java"), 11, *options, ask=["GC.class_histogram -all"])
    theirs = re.search(r"(\d+) +\d+ +java.lang.String ", (core / "GC.class_histogram.txt").read_text())
    found = records(core, "!histogram --all", "!heapcheck")
    (ours,) = (record["count"] for record in found if record.get("class") == "java.lang.String")
    assert 0 <= ours - int(theirs[1]) < 100  # Answering jcmd makes a few more.
    assert ours > 5000
    assert not [record for record in found if record["kind"] in ("problem", "heap_fault")]
