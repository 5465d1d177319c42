"""The commands of jdmpview and jhsdb that ddrshell lacks, each with the nearest that it has.

These tables also make those of docs/peers.md. A command, an alias or a C type of the same name wins over them.
"""

import re
from collections.abc import Container
from typing import NamedTuple


class Lack(NamedTuple):
    spellings: str  # with commas between them
    nearest: str
    remark: str = ""  # what the nearest does, or how it differs

    @property
    def names(self) -> list[str]:
        return self.spellings.split(", ")


JDMPVIEW = [
    Lack("close", "open FILE", "It closes the dump that was open."),
    Lack("context", "!case", "It lists the dumps that came together, and moves to one."),
    Lack("!setvm", "!findvm", "A dump is read as having one VM."),
    Lack("cd, pwd", "!python", "Paths count from the folder that ddrshell was started in; os.chdir changes that."),
    Lack("log", "help", "There is no internal log; DDRSHELL_DEBUG=1 shows where an internal error arose."),
    Lack("plugins", "help", "It lists the plugins' commands too. --plugin-dir adds a folder at the start."),
    Lack("history, his", "source FILE", "At the prompt, the Up key and Ctrl-R recall commands."),
    Lack("set logging, show logging", "!threads >> FILE", "Any command can be redirected; -outfile copies them all."),
    Lack("!time", "!python", "Time ddrshell.run(session, LINE) there, or the whole run in the system's shell."),
    Lack("set heapdump, show heapdump", "!heapdump FILE", "It writes HPROF, and neither PHD nor text."),
    Lack("+, -", "!hexdump ADDRESS LENGTH", "It takes sums, such as 0x1000+256."),
    Lack("findnext", "!find PATTERN --from ADDRESS", "Each search prints the --from that goes on."),
    Lack("!findpattern", "!find --bytes HEX"),
    Lack("!extractmemory", "!hexdump ADDRESS LENGTH > FILE", "For raw bytes, use session.read in !python."),
    Lack("!whatissetdepth", "!whatis ADDRESS", "It looks addresses up, and has no depth to set."),
    Lack("!dclibs", "!pack FILE", "It collects the libraries with the dump; !modules lists them."),
    Lack("!vmcheck", "!heapcheck", "!memtag --corrupt checks native blocks, and every command reports damage."),
    Lack("!vmconstantpool", "!type --constants J9VMCONSTANTPOOL", "It gives the indexes, not the entries."),
    Lack("info jitm", "!whatis ADDRESS", "It names the compiled method at an address; nothing lists them all."),
    Lack("!monitors j9thread", "!threadmonitors THREAD", "It takes a name, an id or a J9VMThread."),
    Lack("!monitors owned, !monitors waiting, !monitors blocked", "!monitors", "Pick from its lines with grep."),
    Lack("!dumpcontload", "!monitors", "It shows who waits for a class loader's lock, and !deadlock for a class."),
    Lack("!flatobject", "!elementinfo OBJECT"),
    Lack("!fj9objecttoj9object", "!print compressed(REFERENCE)"),
    Lack("!j9objecttofj9object", "!coreinfo", "It gives the shift; !print ADDRESS / 8 applies one of 3."),
    Lack("!rootpathverbose, !rootpathnoverbose", "!rootpath OBJECT", "It always names each field and class."),
    Lack("!markmap", "!elementinfo --reach OBJECT", "It works out what is reachable, and does not read the marks."),
    Lack("!ac, !acforobject, !dumpsegregatedstats", "!heap --regions", "It lists the regions, and how full each is."),
    Lack("!dumpalloffheapentries", "!heap", "!elementinfo reads an array whose data is off the heap."),
    Lack("!printallcallsites", "!findcallsite SITE", "It lists one site's blocks; !findallcallsites lists the sites."),
    Lack("!printfreedcallsites", "!findfreedcallsite SITE", "!findfreedcallsites lists the sites."),
    Lack("!itablesize, !cpdescription", "!classinfo CLASS", "!j9class ADDRESS leads to the tables themselves."),
    Lack("!ramclasssummary", "!classloaders", "!memory gives what all classes take."),
    Lack("!dumpramclasslinear, !dumpallramclasslinear", "!j9class ADDRESS", "It shows the header, field by field."),
    Lack("!dumpromclasslinear, !dumpallromclasslinear, !queryromclass", "!j9romclass ADDRESS", "See also !classinfo."),
    Lack("!analyseromClassutf8, !walkinterntable", "!shrc stats", "It gives the size of shared classes and strings."),
    Lack("!dumprommethod", "!bytecodes METHOD", "!j9rommethod ADDRESS shows the header."),
    Lack("!localmap, !stackmap", "!stackslots THREAD", "It says which slots of each frame hold objects."),
    Lack("!j9extendedmethodflaginfo", "!j9method ADDRESS"),
    Lack("!shrc write", "!shrc name", "It gives the cache's file, to copy from the machine."),
    Lack("!shrc cachelet", "!shrc clstats", "No release that ddrshell reads makes cachelets."),
]
JHSDB = [
    Lack("clhsdb, hsdb, debugd", "help", "This shell is the only interface, and has no server."),
    Lack("jstack, where", "!stack --all", "!threadmonitors and !deadlock show locks."),
    Lack("pstack", "!nativestack --all"),
    Lack("thread", "!threads NAME", "!javathread ADDRESS shows the C structure."),
    Lack("threadcontext", "!registers THREAD"),
    Lack("jmap, universe", "!heap", "For jmap's options, see !histogram, !heapdump, !classloaders and !memory."),
    Lack("g1regiondetails", "!heap --regions"),
    Lack("jhisto", "!histogram --all"),
    Lack("dumpheap", "!heapdump FILE"),
    Lack("jinfo", "!flags", "!sysprops gives the properties."),
    Lack("jsnap", "!memory", "The performance counters are not listed."),
    Lack("inspect", "!elementinfo OBJECT"),
    Lack("printas", "!struct --as TYPE ADDRESS"),
    Lack("printstatics", "!struct TYPE::FIELD", "!TYPE with no address shows all of a type's."),
    Lack("scanoops", "!instances CLASS"),
    Lack("revptrs", "!referrers OBJECT", "!rootpath goes on to a root."),
    Lack("examine, mem", "!hexdump ADDRESS LENGTH --format pointers"),
    Lack("search", "!find --pointer ADDRESS"),
    Lack("findpc", "!whatis ADDRESS"),
    Lack("findsym", "!sym NAME"),
    Lack("symbol", "!struct --as Symbol ADDRESS"),
    Lack("pmap", "!mappings"),
    Lack("class, dumpclass, buildreplayjars", "!classinfo CLASS", "No class file is written."),
    Lack("jdis, printall, printmdo", "!bytecodes METHOD", "It takes one method, and shows no profile."),
    Lack("dis", "!disassemble ADDRESS"),
    Lack(
        "dumpcodecache, livenmethods", "!stack --all", "It marks compiled frames; !memory gives the code cache's use."
    ),
    Lack("field, vmstructsdump", "!type TYPE", "It cannot define one."),
    Lack("intConstant, longConstant", "!type --constants", "It cannot define one."),
    Lack("detach, reattach", "!case", "--pid reads a snapshot while the JVM runs on; start again for a new one."),
    Lack("echo", "source FILE", "--echo on the command line shows each command."),
    Lack("verbose, assert, versioncheck", "!coreinfo", "Checks are always on, and what fails one is a problem."),
    Lack("tokenize", "!print EXPRESSION", "It shows what an argument stands for."),
    Lack("!N", "source FILE", "At the prompt, the Up key and Ctrl-R recall commands."),
]
PEERS = {"jdmpview": JDMPVIEW, "jhsdb": JHSDB}
# Our commands of these names lack some of the peer's subcommands.
IN_PART = ("set", "monitors", "shrc")
BY_NAME = {
    name.lower().removeprefix("!"): (peer, name, lack)
    for peer, lacks in PEERS.items()
    for lack in lacks
    for name in lack.names
}


def find_lack(words: list[str], commands: Container[str], only_subcommands: bool = False) -> str | None:
    """Return what to tell a user who typed one of these, or None if the words are no such command."""
    first = "n" if re.fullmatch(r"!\d+", words[0]) else words[0].lower().removeprefix("!")
    if (first in commands and first not in IN_PART) or words[0].lower() == "n":
        return None
    # A filter of !monitors stands after its topic.
    keys = [f"{first} {word.lower()}" for word in words[1 : 3 if first == "monitors" else 2]]
    for key in keys if only_subcommands else [*keys, first]:
        if key in BY_NAME:
            peer, name, lack = BY_NAME[key]
            return f"ddrshell lacks {peer}'s {name}; the nearest is '{lack.nearest}'. {lack.remark}".rstrip(". ")
    return None
