"""Where to look for the files that a process had mapped."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ddrshell.plumbing.errors import ShellError
from ddrshell.target.jdks import files_in_jdk
from ddrshell.target.object_layout import ObjectLayout


class Sources(NamedTuple):
    sysroot: Path | None = None
    java_home: Path | None = None
    ddr_blob: Path | None = None
    object_layout: str | None = None  # for an HPROF file, as ObjectLayout.parse reads it

    def checked(self) -> "Sources":
        for option, folder in (("--sysroot", self.sysroot), ("--java-home", self.java_home)):
            if folder is not None and not folder.is_dir():
                raise ShellError(f"{option} {folder} is not a folder")
        if self.ddr_blob is not None and not self.ddr_blob.is_file():
            raise ShellError(f"--ddr-blob {self.ddr_blob} is not a file")
        if self.object_layout is not None:
            ObjectLayout.parse(self.object_layout)
        return self

    def candidates(self, recorded: str, members: Mapping[str, Path]) -> Iterator[tuple[str, Path]]:
        """Yield the files that may be a copy of a mapped one, each with how to name it to the user."""
        name = PurePosixPath(recorded).name
        for member, path in members.items():
            if member.replace("\\", "/").rpartition("/")[2] == name:
                yield str(path) if path.name == name else f"{member} in the archive", path
        paths = [self.sysroot / os.path.normpath(f"/{recorded}").lstrip("/")] if self.sysroot else []
        if self.java_home:
            paths += files_in_jdk(self.java_home, name)
        if recorded.startswith("/"):
            paths.append(Path(recorded))
        yield from ((str(path), path) for path in paths)


NO_SOURCES = Sources()


class Sampling(NamedTuple):
    """How a running JVM is watched before its snapshot, which counts as the last sample."""

    samples: int = 1
    interval: float = 2  # seconds


NO_SAMPLING = Sampling()
