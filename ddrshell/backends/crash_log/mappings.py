"""The section "Dynamic libraries": on Linux all of /proc/self/maps, and elsewhere only the libraries.

Source: os::print_dll_info in os_linux.cpp, os_windows.cpp, os_bsd.cpp and os_solaris.cpp, and loadlib_aix.cpp.
"""

from ddrshell.backends.crash_log.log import HEX, Log, pattern
from ddrshell.model.listings import Library, ListedMapping

NUMBER = "([0-9a-f]{1,16})"
LINUX = pattern(rf"{NUMBER}-{NUMBER} ([rwx-]{{3}})[ps] \w{{1,16}} \w{{1,8}}:\w{{1,8}} \d{{1,20}}\s*(.*)")
AIX = pattern(rf"text: +{HEX} - {HEX}, data: +0x\w{{1,16}} - 0x\w{{1,16}} +(.*)")
OTHER = pattern(rf"{HEX}(?: ?- ?{HEX})?\s+(\S.*)")
DELETED = " (deleted)"


def listed_mappings(log: Log) -> tuple[list[ListedMapping], list[Library]]:
    """Return the mappings whose ends are known, by address; and the libraries, or on Linux the files with code."""
    mappings, libraries, with_code = [], dict[str, Library](), set[str]()
    for line in log.after("Dynamic libraries:"):
        if match := LINUX.match(line.text):
            start, end, path = int(match[1], 16), int(match[2], 16), match[4]
            mappings.append(ListedMapping(start, end, match[3], path or None, line.number))
            path = path.removesuffix(DELETED)
            if "x" in match[3] and "/" in path:
                with_code.add(path)
            libraries[path] = libraries.get(path, Library(path, start))._replace(end=end)
        elif match := AIX.match(line.text) or OTHER.match(line.text):
            library = Library(match[3], int(match[1], 16), int(match[2], 16) if match[2] else None)
            libraries[library.path] = library
            with_code.add(library.path)
            if library.start and library.end:
                mappings.append(ListedMapping(library.start, library.end, None, library.path, line.number))
    mappings.sort(key=lambda mapping: mapping.start)
    return mappings, [library for path, library in libraries.items() if path in with_code]
