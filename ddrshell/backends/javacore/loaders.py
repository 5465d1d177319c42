"""A javacore's class loaders, with the names of the classes and libraries that each has loaded."""

import re

from ddrshell.backends.javacore.file import HEX, Sections
from ddrshell.backends.javacore.threads import java_name
from ddrshell.model.listings import ListedClass, ListedLoader

LOADER = re.compile(r"Loader ([^\s(]{1,1000}+)\(" + HEX + r"\)(?:, Parent ([^\s(]{1,1000}+)\(" + HEX + ")?")
CLASS = re.compile(r"(.{1,2000})\(" + HEX + r"(?: shared)?\)")
BOOT = "*System*"


def listed_loaders(sections: Sections) -> list[ListedLoader]:
    """Return the loaders. The VM's own loader of anonymous classes is listed with the boot loader."""
    loaders: dict[int, ListedLoader] = {}
    classes: list[ListedClass] = []
    for entry in sections.section("CL"):
        if entry.tag == "3CLTEXTCLASS":
            if match := CLASS.fullmatch(entry.text):
                classes.append(ListedClass(java_name(match[1]), int(match[2], 16)))
        elif entry.tag in ("2CLTEXTCLLOADER", "2CLTEXTCLLOAD"):
            match, classes = LOADER.search(entry.text), []
            if match:
                address = 0 if match[1] == BOOT or "InternalAnonymous" in match[1] else int(match[2], 16)
                parent = 0 if match[3] == BOOT else int(match[4] or "0", 16)
                name = java_name(match[1]) if address else "boot"
                classes = loaders.setdefault(address, ListedLoader(address, name, parent, [], entry.line)).classes
    return list(loaders.values())
