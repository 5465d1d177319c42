"""The first answer after installing, on each kind of dump, against that on a second dump of the kind."""

import shutil
import tempfile
from collections.abc import Iterator

from benchmarks.timing import DDRSHELL, Result, empty_cache, seconds
from ddrshell.api import Session
from support.cores import OPENJ9_FOLDER, core_of


def measure() -> Iterator[Result]:
    phd = OPENJ9_FOLDER.with_name("openj9-25") / "25-scenario" / "heapdump.phd"
    dumps = {"a G1 core": "25-g1-ask", "a ZGC core": "sample", "an OpenJ9 core": "j9-8-gencon", "HPROF": "25-g1-hprof"}
    for kind, dump in ({kind: core_of(name) for kind, name in dumps.items()} | {"PHD": phd}).items():
        session = Session(dump)
        with tempfile.TemporaryDirectory() as folder, empty_cache() as cache:
            copies = [shutil.copy(session.core.plain_path, f"{folder}/{name}") for name in ("first", "second")]
            first, second = (seconds([DDRSHELL, copy, "-c", "!leaks"], DDRSHELL_CACHE=cache) for copy in copies)
        yield Result(f"the first `!leaks` on {kind}", first, "a second such dump", second, 1.5)
