"""What users of jdmpview type, as rewrites to our commands. This table also makes the help and docs/peers.md."""

from collections.abc import Callable, Container
from typing import NamedTuple

from ddrshell.plumbing.errors import ShellError, suggestion
from ddrshell.shell.jdmpview import arguments as jdmpview
from ddrshell.shell.jdmpview import internals
from ddrshell.shell.jdmpview.arguments import Misuse, Stages
from ddrshell.shell.jdmpview.lacking import find_lack


class Alias(NamedTuple):
    """A jdmpview command, and the command of ours that it runs.

    Without a `rewrite`, its arguments follow the first command of `ours`. A rewrite returns None to keep the words.
    """

    spellings: str  # with commas between them
    arguments: str
    ours: str
    remark: str = ""
    rewrite: Callable[[list[str]], Stages | None] | None = None

    @property
    def names(self) -> list[str]:
        return self.spellings.split(", ")

    @property
    def usage(self) -> str:
        return f"{self.spellings} {self.arguments}".rstrip()

    def stages(self, words: list[str]) -> Stages | None:
        if self.rewrite is None:
            first, *rest = (stage.split() for stage in self.ours.split(" | "))
            return [first + words, *rest]
        try:
            return self.rewrite(words)
        except Misuse as complaint:
            raise ShellError(f"{self.names[0]} {complaint}. Usage: {self.usage}") from None


def _no_arguments(*words: str) -> Callable[[list[str]], Stages]:
    """Return a rewrite that drops the arguments, for a command of ours that always answers in full."""
    return lambda _: [list(words)]


SEARCH = "PATTERN,START,END,BOUNDARY,BYTES,MATCHES"
ALIASES = [
    Alias("!j9object, !j9indexableobject", "ADDRESS [FROM [TO]]", "!elementinfo", "", jdmpview.java_object),
    Alias("!fj9object", "REFERENCE", "!elementinfo", "The reference is compressed.", jdmpview.compressed_object),
    Alias(
        "x/j", "ADDRESS|CLASS", "!elementinfo", "A class gives each instance.", lambda w: jdmpview.examine(["j", *w])
    ),
    Alias("!hashcode", "ADDRESS", "!elementinfo"),
    Alias("!findinstances", "CLASS", "!instances"),
    Alias("!rootpathfind, !strongrootpathfind, !anyrootpathfind", "ADDRESS", "!rootpath"),
    Alias("!weakrootpathfind", "ADDRESS", "!rootpaths --kind weak --limit 1"),
    Alias("!rootpathfindall, !strongrootpathfindall", "ADDRESS", "!rootpaths"),
    Alias("!weakrootpathfindall", "ADDRESS", "!rootpaths --kind weak"),
    Alias("!anyrootpathfindall", "ADDRESS", "!rootpaths --kind any"),
    Alias("!objectsizeinfo", "[-a] [CLASS]", "!objectsizeinfo", "-a is --unused.", internals.object_sizes),
    Alias("!classforname", "NAME", "!classes --exact"),
    Alias("!methodforname", "NAME", "!methods"),
    Alias("!allclasses", "", "!classes", "", _no_arguments("!classes")),
    Alias("!j9classshape", "CLASS", "!classinfo"),
    Alias("!j9statics", "CLASS", "!elementinfo", "The class is a name, or its J9Class.", jdmpview.statics),
    Alias("!j9vtables", "CLASS", "!vtable"),
    Alias("!dumpromclass", "ADDRESS|name:NAME", "!classfile", "It takes no 'maps'.", internals.rom_class),
    Alias("!romclassforname", "NAME", "!classfile --brief"),
    Alias(
        "!findmodules",
        "[all|name NAME|requires NAME|package NAME]",
        "!findmodules",
        "The last two are --reading and --package.",
        internals.find_modules,
    ),
    Alias("!findallmodules", "", "!findmodules"),
    Alias("!findmodulebyname", "NAME", "!findmodules"),
    Alias("!findallreads", "MODULE", "!findmodules --reading"),
    Alias(
        "!dumpmodule",
        "[all|requires|exports|classes|packages] MODULE",
        "!dumpmodule",
        "The part is --only.",
        internals.module_part,
    ),
    Alias("!dumpmodulereads", "MODULE", "!dumpmodule --only requires"),
    Alias("!dumpmoduleexports", "MODULE", "!dumpmodule --only exports"),
    Alias("!dumpallclassesinmodule", "MODULE", "!dumpmodule --only classes"),
    Alias(
        "!dumppackage", "[all|exportsTo|classes] PACKAGE", "!dumppackage", "The part is --only.", internals.package_part
    ),
    Alias("!dumpmoduledirectedexports", "PACKAGE", "!dumppackage --only exportsTo"),
    Alias("!dumpallsegments", "", "!segments --all"),
    Alias("!dumpsegmentsinlist", "LIST", "!segments --all"),
    Alias("!jitstack", "THREAD,SP,PC[,ELS]", "!jitstack", "The thread alone will do.", internals.jit_stack),
    Alias("!jitstackslots", "THREAD,SP,PC[,ELS]", "!jitstack --slots", "", internals.jit_stack_slots),
    Alias("!continuationstack", "CONTINUATION", "!stack", "It is a J9VMContinuation, or the object."),
    Alias("!continuationstackslots", "CONTINUATION", "!stackslots"),
    Alias("!dumpallclassloaders, !classloaderssummary", "", "!classloaders"),
    Alias("!classloaderssummary segs", "", "!segments --loaders"),
    Alias(
        "info class",
        "[NAME] [-sort:name|count|size]",
        "!histogram --all",
        "A name gives !classinfo.",
        jdmpview.info_class,
    ),
    Alias("info thread", "[ID|*]", "!threads", "With an argument, it gives !stack.", jdmpview.info_thread),
    Alias("!threads stack", "", "!threads | !stack"),
    Alias("!threads stackslots", "", "!threads | !stackslots"),
    Alias("!threads monitors", "", "!threadmonitors"),
    Alias("!threads flags", "", "!threads --flags"),
    Alias("!threads debugEventData", "", "!threads --fields", "It shows all eight.", jdmpview.debug_event_data),
    Alias("!threads trace", "", "!threads --fields osThread,omrVMThread->_trace.uteThread"),
    Alias("!threads search", "TID", "!threads --tid"),
    Alias("!threads help", "", "help !threads"),
    Alias("!vthreads", "", "!threads --virtual"),
    Alias("info lock", "", "!monitors"),
    Alias(
        "!monitors",
        "objects|system|tables [all]|deadlock|object ADDRESS|j9vmthread ADDRESS",
        "!monitors",
        "The last three give !deadlock, !elementinfo and !threadmonitors.",
        jdmpview.monitors,
    ),
    Alias("!monitors help", "", "help !monitors"),
    Alias("info heap", "[*]", "!heap", "With an argument, it lists the regions.", jdmpview.info_heap),
    Alias("!dumpallregions", "", "!heap --regions"),
    Alias("!gccheck", "", "!heapcheck", "Its options are ignored.", _no_arguments("!heapcheck")),
    Alias("!gpinfo", "", "!analyze"),
    Alias("info proc, info process, info sys, info system", "", "!coreinfo"),
    Alias("info memory", "", "!nativememinfo"),
    Alias("info mmap, !ranges", "", "!mappings"),
    Alias("info mod, info sym", "", "!modules"),
    Alias("!nativestacks, !nstack", "", "!nativestack --all"),
    Alias("whatis", "ADDRESS", "!whatis", "Bare digits are hex.", jdmpview.whatis),
    Alias(
        "hexdump", "ADDRESS [LENGTH]", "!hexdump", "The address is hex; a length like 010 is octal.", jdmpview.hexdump
    ),
    Alias(
        "!j9x, !j9xx",
        "ADDRESS[,LENGTH|..END][,WIDTH[,COLUMNS]]",
        "!hexdump --unit 8",
        "The length is hex, d32 is decimal, and -20 reads backwards.",
        jdmpview.j9x,
    ),
    Alias(
        "x/",
        "[COUNT][b|h|w|g][x|d|u|k|i] ADDRESS",
        "!hexdump",
        "In x/4gx, 4 is the count, g the unit and x the format; k names what words point to, and i gives !disassemble.",
        jdmpview.examine,
    ),
    Alias("find", SEARCH, "!find", "Addresses are hex; 0x starts bytes. BYTES is ignored.", jdmpview.find),
    Alias("findptr", SEARCH, "!find --pointer", "The pointer is hex.", jdmpview.find_pointer),
    Alias("!find", "u8|u16|u32|u64|pointer|ascii PATTERN [START]", "!find", "Numbers are hex.", jdmpview.typed_find),
    Alias("!findall", "u8|u16|u32|u64|pointer|ascii PATTERN [START]", "!find --limit 0", "", jdmpview.find_all),
    Alias(
        "!snapformat",
        "[FILE] [-f FILE] [-d DIR] [-t THREAD] [-s FILTER]",
        "!trace --all",
        "Without .dat files, it gives ids and raw arguments.",
        jdmpview.snap_format,
    ),
    Alias("!shrc help", "", "help !shrc"),
    Alias("!j9help", "", "help"),
    Alias("cmdfile", "FILE", "source"),
    Alias("grep-", "PATTERN", "grep -v"),
]
# jdmpview has these both with and without the `!`, and they read numbers differently.
BANG_MATTERS = ("whatis", "hexdump", "find")


def _key(name: str) -> str:
    name = name.lower()
    return name if name.removeprefix("!") in BANG_MATTERS else name.removeprefix("!")


BY_NAME = {_key(name): alias for alias in ALIASES for name in alias.names}
FIRST_WORDS = sorted({name.split()[0] for alias in ALIASES for name in alias.names})


def find_alias(words: list[str], commands: Container[str]) -> tuple[Alias, list[str]] | None:
    """Return the alias that the words start with, and its arguments.

    A command wins over an alias of its name, unless the alias only extends that command.
    """
    first = _key(words[0])
    if len(words) > 1 and (alias := BY_NAME.get(f"{first} {words[1].lower()}")):
        return alias, words[2:]
    if first.startswith("x/") and first != "x/j":
        return BY_NAME["x/"], [first[2:], *words[1:]]
    alias, word = BY_NAME.get(first), first.removeprefix("!")
    if alias and (word not in commands or alias.ours.split()[0] == f"!{word}"):
        return alias, words[1:]
    return None


def topics(word: str) -> list[str]:
    """Return the second words of the aliases that start with a word, such as `info`."""
    return [name.split()[1] for name in BY_NAME if name.startswith(f"{_key(word)} ")]


def rewritten(words: list[str], commands: Container[str]) -> Stages:
    """Return the stages that one command's words stand for: an alias's, or else the words themselves."""
    if _key(words[0]) == "grep":
        return [jdmpview.grep_context(words)]
    if _key(words[0]) in jdmpview.CUTTING_OPTIONS:
        return [jdmpview.cutting(_key(words[0]), words[1:])]
    matched = find_alias(words, commands)
    is_subcommand = matched is not None and " " in matched[0].spellings.partition(",")[0]
    if not is_subcommand and (lack := find_lack(words, commands, only_subcommands=True)):
        raise ShellError(lack)
    if matched is None and _key(words[0]) == "info" and "info" not in commands:
        hint = suggestion(" ".join(words[1:2]), topics("info")) or f"; the topics are {', '.join(topics('info'))}"
        raise ShellError(f"info has no topic '{words[1]}'{hint}" if words[1:] else f"info needs a topic{hint}")
    if matched is None:
        return [words]
    alias, arguments = matched
    if {"--help", "-h"} & set(arguments):
        return [["help", alias.names[0]]]
    return alias.stages(arguments) or [words]
