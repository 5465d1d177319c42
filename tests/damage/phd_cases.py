"""Cases on PHD files. As for an HPROF file, each opens a damaged copy with its own cache."""

from damage.hprof_cases import HprofSubject
from damage.judging import outcomes
from ddrshell.api.session import Session
from ddrshell.shell.registry import Registry
from support.cores import folder_of
from support.phd_files import public

PHD_FILES = ["j9-25-deadlock-phd", "ibm7-linux-phd"]
LINES = [
    "!coreinfo",
    "!histogram --all",
    "!histogram --live --by loader",
    "!classes --duplicates",
    "!classinfo java.lang.String",
    "!leaks --percent 1",
    "!dominators --classes",
    "!histogram --retained",
    "!owners --paths",
    "!keepers byte[]",
    "!threadmemory",
    "!roots",
    "!instances java.lang.Object[] --where length>5 --count",
    "!elementinfo --reach {object}",
    "!elementinfo java.lang.System",
    "!referrers {object}",
    "!rootpath {object}",
    "!analyze --heap",
]
COSTLY = [
    "!analyze --heap --report report.html",
    "!classloaders --group --heap",
    "!rootpath --merge java.util.HashMap",
    "!sql SELECT count(target._class), sum(source._retained), (SELECT count(superclass) FROM classes) FROM refs",
]


class PhdSubject(HprofSubject):
    def __init__(self, name):
        stem = name.removesuffix("-phd")
        path = folder_of(stem) / "heapdump.phd" if stem.startswith("j9-") else public(stem)
        self.name, self.registry, self.session = name, Registry(), Session(path)
        self._object = hex(next(self.session.instances("java.util.HashMap")).address)
        self._data = data = path.read_bytes()
        names = [data.find(name) for name in (b"java/lang/Object", b"java/lang/Class\0", b"[Ljava/lang/String;")]
        self._starts, self._heap = [[0, self.session.core.header.end], [at - 24 for at in names]], range(len(data))
        self.healthy = list(outcomes(self.registry, path, self._lines(True, path)))

    def _lines(self, costly, path):
        return [line.format(object=self._object) for line in LINES + COSTLY * costly]
