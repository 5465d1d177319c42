"""The JDKs that this machine has, and where a JDK keeps its files."""

import os
import shutil
from collections.abc import Iterator
from glob import glob
from pathlib import Path

# Where JDKs keep their libraries, from 8 on. The last two are for a folder of loose files, and a JRE.
JDK_FOLDERS = ("lib", "lib/*", "jre/lib/*", "jre/lib/*/*", "bin", "jre/bin", ".", "lib/*/*")
USUAL_HOMES = (
    *("/usr/lib/jvm/*", "/usr/lib64/jvm/*", "/usr/java/*", "/opt/java/*", "/opt/*jdk*"),
    *("~/.sdkman/candidates/java/*", "~/.jdks/*", "~/.gradle/jdks/*"),
)


def local_jdks() -> list[Path]:
    """Return $JAVA_HOME, the JDK of the java on PATH, and then those in the usual folders."""
    homes = [home] if (home := os.environ.get("JAVA_HOME")) else []
    if java := shutil.which("java"):
        homes.append(str(Path(java).resolve().parent.parent))
    homes += [home for pattern in USUAL_HOMES for home in sorted(glob(os.path.expanduser(pattern)))]
    return list(dict.fromkeys(Path(os.path.realpath(home)) for home in homes))


def files_in_jdk(home: Path, name: str) -> Iterator[Path]:
    for pattern in JDK_FOLDERS:
        for folder in sorted(glob(pattern, root_dir=home)):
            if os.path.lexists(path := home / folder / name):
                yield path
