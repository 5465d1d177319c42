"""How large a VM makes its objects, which a heap dump does not record."""

from itertools import product
from typing import NamedTuple

from ddrshell.plumbing.errors import ShellError

# The sizes that VMs use, the commonest first.
HEADERS = (12, 16, 8)
REFERENCES = (4, 8)
ARRAY_HEADERS = (16, 24, 12, 20, 8)


class ObjectLayout(NamedTuple):
    """The bytes in an object's header, in a reference and in an array's header."""

    header: int
    reference: int
    array_header: int

    @classmethod
    def parse(cls, text: str) -> "ObjectLayout":
        for layout in LAYOUTS:
            if str(layout) == text.replace(" ", ""):
                return layout
        raise ShellError(
            f"--object-layout is '{text}', not the bytes of a header (8, 12 or 16), a reference (4 or 8) and an "
            "array's header (8 to 24), such as 12,4,16"
        )

    def __str__(self) -> str:
        return ",".join(map(str, self))


LAYOUTS = [ObjectLayout(*sizes) for sizes in product(HEADERS, REFERENCES, ARRAY_HEADERS)]
