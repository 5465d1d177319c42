import re
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Literal

from ddrshell.analysis.expressions.methods import find_method
from ddrshell.api import Fields, Pointer, Record, Service, Session, ShellError, caveat, heading, labelled, note, record
from ddrshell.model.shared_cache import CacheEntry, SharedCache

from .report import content_rows, entry_record, layer_records, path_records

Action = Literal[
    "stats", "allstats", "rcstats", "orphanstats", "cpstats", "aotstats", "invaotstats", "jitpstats", "jithstats",
    "scopestats", "bytestats", "ubytestats", "startuphint", "stalestats", "clstats", "preqstats",
    "findclass", "findclassp", "findaot", "findaotp", "findjitp", "findjitpp", "findjith", "findjithp",
    "rcfor", "aotfor", "jitpfor", "jithfor", "method", "incache", "classpath", "rtflags", "extraflags", "name",
]  # fmt: skip
CLASSES = ("ROMCLASS", "ORPHAN", "CLASS")
PATHS = ("CLASSPATH", "URL", "TOKEN")
AOT = ("AOT", "INVALIDATED_AOT")
# The types of entry that each action lists, searches by name, or searches by address.
LISTED = {
    "rcstats": ("ROMCLASS", "CLASS"),
    "orphanstats": ("ORPHAN",),
    "cpstats": PATHS,
    "aotstats": ("AOT",),
    "invaotstats": ("INVALIDATED_AOT",),
    "jitpstats": ("JITPROFILE",),
    "jithstats": ("JITHINT",),
    "scopestats": ("SCOPE",),
    "bytestats": ("BYTEDATA",),
    "ubytestats": ("UNINDEXED",),
    "clstats": ("CACHELET",),
    "preqstats": ("PREREQ",),
}
BY_NAME = {"findclass": CLASSES, "findaot": AOT, "findjitp": ("JITPROFILE",), "findjith": ("JITHINT",)}
BY_ADDRESS = {"rcfor": CLASSES, "aotfor": AOT, "jitpfor": ("JITPROFILE",), "jithfor": ("JITHINT",)}
Test = Callable[[CacheEntry], bool]


class CachePlaceFields(Fields, kind="cache_place"):
    address: Pointer
    layer: int | None
    area: str | None
    class_: str | None
    rom_class: Pointer | None


class CacheNameFields(Fields, kind="cache_name"):
    name: str | None
    path: str | None


class CacheFlagFields(Fields, kind="cache_flags"):
    layer: int | None
    value: int
    flags: list[str]


def run(
    session: Session,
    action: Annotated[Action, "what to show"] = "stats",
    subject: Annotated[str | None, "a name or an address; for a list, layer=N, START..END or corrupt"] = None,
) -> Iterator[Record]:
    """Show OpenJ9's shared class cache: how full it is, and the classes, AOT code and data in it.

    The actions are jdmpview's. Those that end in "stats" list entries, and those that start with "find" search by name,
    or with a last "p" by its start. rcfor, aotfor, jitpfor, jithfor and method take a ROM class or a ROM method, or
    else a loaded one by its address or name. On HotSpot it shows the loaded classes that came from the class archive.

    Example:
        !shrc stats
        !shrc findclass java/lang/String
        !classes java.lang.String --exact | !shrc rcfor
    """
    cache: SharedCache = session.require(Service.SHARED_CACHE)
    takes_subject = action in (*BY_ADDRESS, "method", "incache", "classpath") or action.startswith("find")
    if takes_subject and not subject:
        raise ShellError(f"!shrc {action} needs {'a name' if action.startswith('find') else 'an address'}")
    if subject and action in ("name", "rtflags"):
        raise ShellError(f"!shrc {action} does not take '{subject}'")
    if not cache.layers():
        yield note("The VM runs with no shared class cache.")
    elif action in ("incache", "method"):
        address = _address(session, subject or "") if action == "incache" else _stored(session, cache, action, subject)
        yield _place(cache, address)
    elif action == "classpath":
        yield from _class_path(session, cache, _address(session, subject or ""))
    elif action == "name":
        name, path = cache.file()
        lines = labelled([("Name", name or "not known"), ("Path", path)], indent=0)
        yield record(CacheNameFields(name=name, path=path), lines)
    elif action in ("rtflags", "extraflags"):
        layer = cache.layers()[_layer_position(cache, subject) if subject else -1] if action == "extraflags" else None
        value, names = cache.flags(layer)
        fields = CacheFlagFields(layer=layer.number if layer else None, value=value, flags=list(names))
        yield record(fields, [hex(value), *(f"  {name}" for name in names)])
    else:
        yield from _listing(session, cache, action, subject)


def _listing(session: Session, cache: SharedCache, action: str, subject: str | None) -> Iterator[Record]:
    entries = list(filter(_test(session, cache, action, subject), cache.entries()))
    if action == "stats":
        for layer in cache.layers():
            if not subject or any(entry.layer == layer.number for entry in entries):
                yield from (*layer_records(layer), heading())
        yield from content_rows(entries, session.problems.partial)
    else:
        for entry in entries:
            yield entry_record(entry)
            if entry.type in PATHS:
                with session.problems.guard(f"the class path at {entry.address:#x}"):
                    yield from path_records(entry.address, cache.class_path(entry.address))
    if not cache.entries() and session.problems.partial:
        yield note("No entry of the cache could be read.")
    elif not entries:
        yield note(f"No such entry is in the cache{session.problems.among('entries')}.")
    if cache.omission:
        yield caveat(cache.omission)


def _test(session: Session, cache: SharedCache, action: str, subject: str | None) -> Test:
    if action in BY_ADDRESS:
        address = _stored(session, cache, action, subject)
        return lambda entry: entry.type in BY_ADDRESS[action] and entry.address == address
    if action.startswith("find"):
        is_prefix, wanted = action not in BY_NAME, subject or ""
        types = BY_NAME[action[:-1] if is_prefix else action]
        return lambda entry: entry.type in types and _is_named(entry, wanted.replace(".", "/"), is_prefix)
    limits = [_limit(session, cache, word) for word in (subject or "").split()]
    if action in LISTED:
        limits.append(lambda entry: entry.type in LISTED[action])
    elif action == "stalestats":
        limits.append(lambda entry: entry.is_stale)
    elif action == "startuphint":
        limits.append(lambda entry: entry.details.get("content") == "STARTUP_HINTS")
    return lambda entry: all(limit(entry) for limit in limits)


def _is_named(entry: CacheEntry, wanted: str, is_prefix: bool) -> bool:
    """Return whether an entry has a name. A method may be named with its class, and with its signature."""
    names = [entry.name or "", *([f"{entry.owner[0]}/{entry.name}"] if entry.owner else [])]
    return any(name.startswith(wanted) if is_prefix else wanted in (name, name.partition("(")[0]) for name in names)


def _limit(session: Session, cache: SharedCache, word: str) -> Test:
    if word.lower() == "corrupt":
        return lambda entry: "corrupt" in entry.details
    if ".." in word:
        start, end = (_address(session, part) for part in word.split("..", 1))
        if start > end:
            raise ShellError(f"the range {word} ends before it starts")
        return lambda entry: start <= (entry.item or entry.address) <= end
    number = cache.layers()[_layer_position(cache, word)].number
    return lambda entry: entry.layer == number


def _layer_position(cache: SharedCache, word: str) -> int:
    if not (given := re.fullmatch(r"layer=(\d{1,9})", word, re.IGNORECASE)):
        raise ShellError(f"'{word}' is not layer=N, or for a list START..END or corrupt")
    numbers = [layer.number for layer in cache.layers()]
    if int(given[1]) not in numbers:
        raise ShellError(f"the cache has no layer {given[1]}; its top layer is {numbers[-1]}")
    return numbers.index(int(given[1]))


def _address(session: Session, word: str) -> int:
    return session.evaluate(word).as_address()


def _stored(session: Session, cache: SharedCache, action: str, word: str | None) -> int:
    """Return the address in the cache that a word means. Outside it, that is a loaded class or method."""
    word = word or ""
    address = _address(session, word) if word[0].isdigit() else None
    if address is not None and _area_at(cache, address):
        return address
    try:
        return cache.stored_form(session.class_of(word) if action == "rcfor" else find_method(session.vm, word))
    except ShellError:
        if address is None:
            raise
        return address  # It may be a ROM class or a ROM method that is not shared.


def _area_at(cache: SharedCache, address: int) -> tuple[int, str] | None:
    areas = ((layer.number, area) for layer in cache.layers() for area in layer.areas)
    return next(((number, area.name) for number, area in areas if area.start <= address < area.end), None)


def _place(cache: SharedCache, address: int) -> Record:
    layer, area = _area_at(cache, address) or (None, None)
    entries: Sequence[CacheEntry] = cache.entries() if area == "ROM classes" else ()
    holder = next((entry for entry in entries if 0 <= address - entry.address < entry.extent), None)
    link = Pointer(holder.address, "!j9romclass") if holder else None
    name = holder.name.replace("/", ".") if holder and holder.name else None
    text = f"{address:#x} is in the {area} of layer {layer}" if area else f"{address:#x} is not in the shared cache"
    fields = CachePlaceFields(address=Pointer(address), layer=layer, area=area, class_=name, rom_class=link)
    return record(fields, f"{text}, in {name}  {link}" if holder else f"{text}.")


def _class_path(session: Session, cache: SharedCache, address: int) -> Iterator[Record]:
    entry = next((entry for entry in cache.entries() if entry.type in PATHS and entry.address == address), None)
    if entry is None:
        raise ShellError(f"no class path is at {address:#x}{session.problems.among('entries')}; see !shrc cpstats")
    yield entry_record(entry)
    yield from path_records(address, cache.class_path(address))
