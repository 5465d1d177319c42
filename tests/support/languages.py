"""Dumps of the programs that fill other languages' and libraries' collections."""

from support.cores import JDK_FOLDER, ROOT, missing
from support.programs import program

SOURCES = ROOT / "tests" / "objects"
JARS = ["clojure", "spec.alpha", "core.specs.alpha", "kotlin-stdlib", "groovy-all", "guava", "caffeine"]
JARS += [f"netty-{part}" for part in ("common", "buffer", "codec", "codec-http")]
QUICKLY = "-XX:TieredStopAtLevel=1"
HPROF = ["GC.heap_dump heap.hprof"]


def libraries():
    return program(SOURCES / "Libraries.java", 11, QUICKLY, jars=JARS, ask=HPROF)


def scala(version, with_hprof):
    """2.11 is Debian's, and the others are conda-forge's."""
    jar = "scala-library" if version == "2.11" else JDK_FOLDER / f"scala-{version}/libexec/scala2/lib/scala-library"
    if version != "2.11" and not jar.parent.exists():
        missing(f"no Scala {version} in {JDK_FOLDER}; run 'make jdks'")
    return program(SOURCES / "Scalas.java", 11, QUICKLY, arguments=[version], jars=[str(jar)], ask=HPROF * with_hprof)
