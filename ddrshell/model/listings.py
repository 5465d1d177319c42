"""Native frames, libraries, mappings and class loaders, as a VM lists them in text."""

from typing import NamedTuple

from ddrshell.model.threads import Frame


class Library(NamedTuple):
    path: str  # or only its name
    start: int | None = None
    end: int | None = None

    @property
    def name(self) -> str:
        return self.path.replace("\\", "/").rpartition("/")[2]


class ListedFrame(NamedTuple):
    """A function, a stub or a Java frame. What the text does not tell is None."""

    pc: int | None = None
    symbol: str | None = None
    offset: int | None = None  # from the symbol, or with none from the start of the library
    library: str | None = None
    java: Frame | None = None
    is_stub: bool = False
    dump_line: int | None = None
    gap: str | None = None  # why frames may be missing before it


class ListedClass(NamedTuple):
    name: str
    address: int


class ListedLoader(NamedTuple):
    address: int  # of its object; 0 is the boot loader
    class_name: str
    parent: int  # 0 if it has none
    classes: list[ListedClass]  # that it defined, array classes included
    dump_line: int | None = None


class ListedMapping(NamedTuple):
    start: int
    end: int
    permissions: str | None  # as in /proc/PID/maps: "r-x"
    path: str | None
    dump_line: int | None = None
