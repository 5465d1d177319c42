"""Where a value in a query comes from, and which uses of it would give a wrong answer.

To DuckDB an address is a number like any other, and the text of a number sorts like any other text.
"""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import NamedTuple

from ddrshell.plumbing.errors import ShellError

LEAST_ADDRESS = 1 << 16  # Linux maps nothing below vm.mmap_min_addr.


class Kind(Enum):
    REFERENCE = auto()  # a field, a key or a value, which the query gets as its target's address
    ADDRESS = auto()  # a column that is an address by its name, such as _address or source
    TEXT = auto()  # the text of a number or a time
    LITERAL = auto()  # a whole number in the query
    OFFSET = auto()  # computed from an ADDRESS
    UNSIGNED = auto()  # of an address's type, but a hash or a count
    PLAIN = auto()


class Origin(NamedTuple):
    kind: Kind
    column: str = ""
    table: str = ""
    example: str = ""  # the class of some of its objects
    value_path: str = ""  # the path that gives their values, if they have any
    is_mixed: bool = False  # Some of the texts are of other things than numbers and times.
    is_disguised: bool = False  # The address was cast to another type.
    number: int = 0


Origins = frozenset[Origin]
PLAIN: Origins = frozenset([Origin(Kind.PLAIN)])
ADDRESSES = (Kind.REFERENCE, Kind.ADDRESS)


def merged(several: Iterable[Origins]) -> Origins:
    return frozenset().union(*several)


def of_kind(origins: Origins, *kinds: Kind) -> list[Origin]:
    return sorted((origin for origin in origins if origin.kind in kinds), key=lambda origin: origin[1:])


class AddressGuard:
    """Refuses a use of a column with a ShellError, or adds to `notes`. `is_address` judges a number in the query."""

    def __init__(self, is_address: Callable[[int], bool]) -> None:
        self._is_address = is_address
        self.notes: list[str] = []

    def computed(self, origins: Origins, operation: str, is_aggregate: bool = False) -> Origins:
        """Judge an operation that needs values. Return the origins of its result."""
        for origin in of_kind(origins, Kind.REFERENCE):
            raise _misuse_error(origin, f"{operation} would compute on the address")
        addresses = of_kind(origins, Kind.ADDRESS)
        for origin in addresses:
            if is_aggregate:
                raise _misuse_error(origin, f"{operation} of addresses means nothing")
            self.notes.append(f"{origin.column} is an address, and the query computes on it as a number.")
        return frozenset([Origin(Kind.OFFSET)]) if addresses or of_kind(origins, Kind.OFFSET) else PLAIN

    def compared(self, left: Origins, right: Origins) -> None:
        """Refuse to compare an address with what is no address."""
        for ours, theirs in ((left, right), (right, left)):
            if of_kind(theirs, *ADDRESSES, Kind.OFFSET):
                if of_kind(theirs, Kind.REFERENCE):
                    self.matched(ours)
                continue
            for origin in of_kind(ours, *ADDRESSES):
                if mismatches := [other for other in theirs if not self._may_match(origin, other)]:
                    numbers = [other.number for other in mismatches if other.kind is Kind.LITERAL]
                    raise _misuse_error(origin, f"it is compared with {min(numbers, default='a value')}")

    def ordered(self, origins: Origins, operation: str) -> None:
        """Judge a sort or a `<`: refuse one that would go by address or by the text of a number, or else add a note."""
        for origin in of_kind(origins, Kind.REFERENCE):
            if origin.value_path:
                raise _misuse_error(origin, f"{operation} would go by the address")
            self.notes.append(f"{_origin_text(origin)}, so {operation} goes by where the objects lie.")
        for origin in of_kind(origins, Kind.TEXT):
            fault = f"{operation} puts '100' before '9'"
            if not origin.is_mixed:
                raise ShellError(f"{_origin_text(origin)}, and as text {fault}; {_remedy(origin)}")
            self.notes.append(f"{_origin_text(origin)}, and as text {fault}; {_remedy(origin)}.")

    def matched(self, origins: Origins) -> None:
        """Note that two equal values in two objects count as different."""
        for origin in of_kind(origins, Kind.REFERENCE):
            if origin.value_path:
                self.notes.append(f"{_origin_text(origin)}; {origin.value_path} has the value.")

    def shown(self, origins: Origins) -> None:
        """Judge a column of the result, in which an address that has lost its type would pass for a value."""
        self.computed(frozenset(origin for origin in origins if origin.is_disguised), "a cast")

    def _may_match(self, address: Origin, other: Origin) -> bool:
        if address.kind is Kind.REFERENCE:
            return other.kind is Kind.LITERAL and self._is_address(other.number)
        return not 0 < other.number < LEAST_ADDRESS or self._is_address(other.number)


def _misuse_error(origin: Origin, fault: str) -> ShellError:
    has_remedy = origin.value_path or origin.kind is Kind.REFERENCE
    return ShellError(f"{_origin_text(origin)}, and {fault}" + (f"; {_remedy(origin)}" if has_remedy else ""))


def _origin_text(origin: Origin) -> str:
    what = "text" if origin.kind is Kind.TEXT else "an address"
    return f"{origin.column} is {what}" + (f", as of a {origin.example}" if origin.example else "")


def _remedy(origin: Origin) -> str:
    wanted = origin.value_path or f"{origin.column}.FIELD"
    place = f"write {wanted} in the SELECT that reads {origin.table}"
    return f"{place}, or {origin.column}._address if the address is meant" if origin.kind is Kind.REFERENCE else place
