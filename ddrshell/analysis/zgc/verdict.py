"""What a word's failed checks add up to."""

from typing import TYPE_CHECKING, Literal

from ddrshell.analysis.zgc import pointer_types as kinds

if TYPE_CHECKING:
    from ddrshell.analysis.zgc.decoding import Reading

Verdict = Literal["sound", "broken colour", "wrong type", "likely memory corruption"]


def judge(reading: "Reading", well_formed: bool) -> tuple[Verdict, str]:
    if not reading.violations:
        return "sound", _why_sound(reading)
    if well_formed and reading.kind == "zaddress" and reading.target:
        return "wrong type", "It is a zaddress_unsafe: it was kept across a relocation, with no barrier."
    if well_formed:
        return "likely memory corruption", (
            "Its bits are valid, but it leads to no object. It was overwritten, or it is left over "
            "from an earlier collection, as the fields of a dead object are."
        )
    if _only_colour_is_broken(reading):
        rest = "is null" if reading.is_null else "is a valid heap address"
        if reading.target:
            rest = "leads to an object"
        return "broken colour", f"The rest of the word {rest}, but no barrier writes this colour."
    if others := [kind for kind in reading.possible if not reading.slot or kind in kinds.REFERENCES]:
        cause = ": it was stored with no barrier" if reading.slot and reading.kind == "zpointer" else ""
        return "wrong type", f"It is not a {reading.kind}, but it is a valid {others[0]}{cause}."
    claim = f"It is far from any {reading.kind}." if reading.possible else "No ZGC type can hold this value."
    return "likely memory corruption", claim + _origin(reading.value)


def _only_colour_is_broken(reading: "Reading") -> bool:
    if reading.kind != "zpointer":
        return False
    if reading.is_null:  # A small number has no colour at all, and breaks several rules.
        return len(reading.violations) == 1
    is_bare_offset = reading.offset == reading.value and not reading.slot
    return reading.offset is not None and not is_bare_offset and (reading.target is not None or not reading.followed)


def _why_sound(reading: "Reading") -> str:
    if reading.is_null:
        return "It is null." if not reading.value else "It is a null with a colour, as the VM writes them."
    if reading.kind == "zpointer" and reading.layout.is_stale(reading.value):
        return "A stale colour is normal: the next load heals it."
    is_in_place = reading.address == reading.layout.address_at(reading.offset or 0)
    if reading.kind == "zaddress_unsafe" and reading.followed and not is_in_place:
        return "It must not be dereferenced as it is, which this type allows."
    return f"It keeps every invariant of a {reading.kind}."


def _origin(value: int) -> str:
    """Return a sentence on what the bytes look like, which may point to their writer, or an empty one."""
    data = value.to_bytes(8, "little")
    if len(set(data)) == 1:
        return f" All its bytes are {data[0]:#04x}, as after a fill."
    if all(0x20 <= byte < 0x7F for byte in data):
        return f" Its bytes are the text {data.decode()!r}."
    return ""
