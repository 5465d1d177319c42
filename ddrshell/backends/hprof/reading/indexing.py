"""Puts the passes together."""

from pathlib import Path

import numpy as np

from ddrshell.backends.hprof import format as f
from ddrshell.backends.hprof.catalogue import ELSEWHERE, STATIC_VALUES, STATICS, Catalogue, Writer
from ddrshell.backends.hprof.index_files import IndexFiles
from ddrshell.backends.hprof.kernels import surveying as k
from ddrshell.backends.hprof.reading.class_table import ImageClasses
from ddrshell.backends.hprof.reading.descriptions import Descriptions
from ddrshell.backends.hprof.reading.inference import declared, inferred
from ddrshell.backends.hprof.reading.listing import Listing
from ddrshell.backends.hprof.reading.numbering import Numbering
from ddrshell.backends.hprof.reading.outline import Outline, outline_of
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.progress import progress
from ddrshell.target.containers.contents import Content
from ddrshell.target.object_layout import ObjectLayout

MAX_ALIGNMENT = 256


def index_file(file: Content, folder: Path, given: ObjectLayout | None) -> Catalogue:
    files = IndexFiles(folder)
    with progress("Reading the HPROF file", len(file)) as show:
        outline = outline_of(file, show)
    _require_objects(outline)
    is_whole, described, numbering = not outline.losses, Descriptions(outline), Numbering(outline)
    table, writer = ImageClasses(described.classes, outline.id_size), _writer(outline, described)
    described.renumber(numbering)
    outline.losses += numbering.marking.losses()
    listing, bits = Listing(outline, table, numbering.marking, files), int(outline.counts[k.ID_BITS]) | MAX_ALIGNMENT
    is_recent = any(record.name == "java.lang.Record" for record in described.classes)  # Loaded from JDK 14 on.
    if len(numbering.ids):
        sizes, origin = declared(described, is_recent)
    else:
        sizes, origin = inferred(list(listing.samples()), table.lineages, outline.id_size, bits & -bits, is_recent)
    reference = listing.references(sizes)
    if given and given.reference < reference[0]:
        raise CannotOpen(f"--object-layout {given} has references that cannot reach all of its ids")
    sizes = sizes._replace(layout=given or sizes.layout)
    listing.write(reference, sizes)
    words = [_stored(bits, *reference) if letter == "L" else bits for letter, bits in described.static_values]
    with files.create(STATIC_VALUES) as out:
        statics = [STATICS, STATICS + out.write(np.array([*words, 0], np.uint64).tobytes()), listing.size]
    # Up to JDK 20 the roots come last, and later before the objects. Only the agent puts the classes last.
    last_object = int(outline.counts[k.LAST_OBJECT])
    has_roots = any(root.tag == f.STICKY_CLASS for root in described.roots) and described.last_root < last_object
    has_classes = outline.is_cut_off and last_object > 0 and writer != "agent"
    return Catalogue(
        version=outline.version,
        id_size=outline.id_size,
        milliseconds=outline.milliseconds,
        writer=writer,
        is_renumbered=bool(len(numbering.ids)),
        flattened=int(outline.counts[k.ODD_IDS]) if outline.counts[k.HAS_FLATTENED] and is_recent else 0,
        remarks=outline.remarks,
        classes=described.classes,
        instances=listing.totals[1:, 0].tolist(),
        sizes=listing.totals[1:, 1].tolist(),
        class_row=table.class_row,
        filler_row=table.filler_row,
        has_repeated_ids=numbering.marking.has_repeated_ids,
        roots=described.roots,
        traces=described.traces,
        frames=described.frames,
        losses=outline.losses,
        cut_arrays=[numbering.address_of(outline.unpack("#", at + 1)[0]) for at in outline.cut_arrays],
        is_cut_off=outline.is_cut_off,
        lacks_classes=described.lacks_class_names or not (is_whole or has_classes),
        lacks_roots=not is_whole and not (outline.is_cut_off and has_roots),
        alignment=sizes.alignment,
        layout=list(sizes.layout),
        fills_gaps=sizes.fills_gaps,
        layout_origin=origin,
        reference=reference,
        extents=[*listing.extents, statics],
        cuts=listing.cuts(),
        moved=listing.moved,
        fillers=listing.fillers,
    )


def _stored(address: int, size: int, base: int, shift: int) -> int:
    """Return a reference as the image has it."""
    if size == 8 or not address:
        return address
    word, rest = divmod(address - base, 1 << shift)
    return word if 0 < word < ELSEWHERE and not rest else ELSEWHERE


def _writer(outline: Outline, described: Descriptions) -> Writer:
    """Return what wrote the file.

    jhsdb writes the empty trace twice. JDK 8's has it once and first, as JDK 5's JVM has, but no class is a root there.
    """
    if outline.first_tag == f.SETTINGS:
        return "agent"
    tags, empty_traces = {root.tag for root in described.roots}, sum(not trace.thread for trace in described.traces)
    if outline.first_tag == f.TRACE and (empty_traces == 2 or (f.THREAD in tags and f.STICKY_CLASS not in tags)):
        return "jhsdb"
    return "JVM"


def _require_objects(outline: Outline) -> None:
    if outline.counts[k.PLAIN_IDS] or outline.counts[k.ODD_IDS]:
        return
    if outline.first_tag == f.SETTINGS:
        raise CannotOpen("it is a profile from -agentlib:hprof with no heap dump in it; the option heap=dump adds one")
    reason = (outline.losses or ["it has no heap"])[0]
    if outline.is_cut_off:
        reason += "; from JDK 22, the heap of an unfinished dump is in NAME.p0 and so on, which must lie beside NAME"
    raise CannotOpen(f"it is an HPROF file with no class or object: {reason}")
