"""The `memtag` record: one native block, its tags and their damage."""

from typing import Any

from ddrshell.analysis.native.block_damage import likely_cause
from ddrshell.api import Fields, Pointer, Record, Session, labelled, record
from ddrshell.model.native_blocks import Block, Damage, Neighbours, Verdict

from .._memory_rows import characters
from .._native_blocks import owner_of


class MemtagFields(Fields, kind="memtag"):
    address: Pointer
    verdict: str
    aborted_on: bool
    size: int | None = None
    freed: bool | None = None
    header: Pointer | None = None
    padding: Pointer | None = None
    footer: Pointer | None = None
    callsite: str | None = None
    category: str | None = None
    cause: str | None = None
    explanation: str | None = None
    owner: Pointer | None = None
    damage: list[dict[str, object]]
    written: list[dict[str, object]]
    inside: dict[str, Any] | None
    before: dict[str, Any] | None
    after: dict[str, Any] | None


def aborted_on(session: Session) -> int | None:
    return session.problems.attempt("the block that the VM aborted on", lambda: session.vm.native_blocks.aborted_on())


def examine(session: Session, address: int, owners: bool) -> Record:
    block = session.vm.native_blocks.at(address)
    return block_record(session, block, owners) if block else _no_block_record(session, address)


def block_record(session: Session, block: Block, owners: bool) -> Record:
    blocks = session.vm.native_blocks
    aborted = block.address == aborted_on(session)
    neighbours, cause = Neighbours(None, None), None
    if block.damage or aborted:
        neighbours = blocks.neighbours(block.header)
        cause = likely_cause(block, neighbours, aborted)
    spans = [span for span in (block.changed_before, block.changed_after) if span]
    written = [(span.start, session.memory.read(span.start, len(span))) for span in spans]
    owner = owner_of(session, block, owners)
    padding = block.footer - block.data_end
    details = [
        ("header", Pointer(block.header)),
        ("data", f"{Pointer(block.address)}  {block.size:,} bytes"),
        ("padding", f"{Pointer(block.data_end)}  {padding} bytes" if padding else "none"),
        ("footer", Pointer(block.footer)),
        ("call site", block.callsite),
        ("category", block.category),
        ("owner", owner.text),
        ("note", block.remark),
        *(("damage", _damage_text(damage)) for damage in block.damage),
        *(("written", f"{start:#x}  {data.hex(' ', -4)}  |{characters(data)}|") for start, data in written),
        ("cause", cause and f"likely {cause.name}: {cause.explanation}"),
        *_neighbour_lines(neighbours),
    ]
    title = f"{block.verdict}: {'freed' if block.freed else 'live'} block {Pointer(block.address, '!memtag')}"
    return record(
        MemtagFields(
            **_summary(block),
            freed=block.freed,
            aborted_on=aborted,
            header=Pointer(block.header),
            padding=Pointer(block.data_end) if padding else None,
            footer=Pointer(block.footer),
            category=block.category,
            owner=owner.buffer,
            damage=[_damage_fields(damage) for damage in block.damage],
            written=[{"address": Pointer(start), "bytes": data.hex()} for start, data in written],
            cause=cause and cause.name,
            explanation=cause and cause.explanation,
            inside=None,
            **_neighbour_fields(neighbours),
        ),
        [title + (", which the VM aborted on" if aborted else ""), *labelled(details)],
    )


def _no_block_record(session: Session, address: int) -> Record:
    blocks = session.vm.native_blocks
    aborted = address == aborted_on(session)
    outer = blocks.containing(address)
    neighbours = Neighbours(None, None) if outer else blocks.neighbours(address)
    details = [
        ("it is", outer and f"{blocks.describe_inside(outer, address)} of a live block"),
        ("block", outer and _brief(outer)),
        ("note", "the VM aborted on it: it never was a block, or both of its tags are gone" if aborted else None),
        *_neighbour_lines(neighbours),
    ]
    return record(
        MemtagFields(
            address=Pointer(address, "!memtag"),
            verdict=Verdict.NOT_A_TAG.value,
            aborted_on=aborted,
            damage=[],
            written=[],
            inside=_summary(outer) if outer else None,
            **_neighbour_fields(neighbours),
        ),
        [f"{Verdict.NOT_A_TAG}: no block starts at {address:#x}", *labelled(details)],
    )


def _summary(block: Block) -> dict[str, Any]:
    address = Pointer(block.address, "!memtag")
    return {"address": address, "size": block.size, "verdict": block.verdict.value, "callsite": block.callsite}


def _brief(block: Block) -> str:
    return f"{Pointer(block.address, '!memtag')}  {block.size:,} bytes  {block.verdict}  {block.source}"


def _neighbour_fields(neighbours: Neighbours) -> dict[str, Any]:
    return {side: block and _summary(block) for side, block in neighbours._asdict().items()}


def _neighbour_lines(neighbours: Neighbours) -> list[tuple[str, str]]:
    return [(side, _brief(block)) for side, block in neighbours._asdict().items() if block]


def _shown(damage: Damage, content: bytes | None) -> str | None:
    """Return padding in hex as it lies in memory, and a tag's field as a number."""
    if content is None:
        return None
    return content.hex() if damage.part == "padding" else "0x" + content[::-1].hex()


def _damage_fields(damage: Damage) -> dict[str, object]:
    values = {"expected": _shown(damage, damage.expected), "found": _shown(damage, damage.found)}
    return {"part": damage.part, "field": damage.field, "address": Pointer(damage.address), **values}


def _damage_text(damage: Damage) -> str:
    wording = "expected {expected}, found {found}" if damage.expected else "{found} is not possible"
    return ("{part} {field}: " + wording).format_map(_damage_fields(damage))
