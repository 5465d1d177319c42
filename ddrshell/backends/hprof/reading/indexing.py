"""Puts the passes together."""

import os
from mmap import mmap
from pathlib import Path

from ddrshell.backends.hprof.catalogue import Catalogue, Writer
from ddrshell.backends.hprof.reading import format as f
from ddrshell.backends.hprof.reading import kernels as k
from ddrshell.backends.hprof.reading.class_table import ImageClasses
from ddrshell.backends.hprof.reading.descriptions import Descriptions
from ddrshell.backends.hprof.reading.image import Image
from ddrshell.backends.hprof.reading.inference import declared, inferred
from ddrshell.backends.hprof.reading.numbering import Numbering
from ddrshell.backends.hprof.reading.outline import Outline
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.progress import progress

MAX_ALIGNMENT = 256


def index_file(file: mmap, image_path: Path) -> Catalogue:
    outline = Outline(file)
    with progress("Reading the HPROF file", len(file)) as show:
        outline.read(show)
    _require_objects(outline)
    is_whole, described, numbering = not outline.losses, Descriptions(outline), Numbering(outline)
    table, writer = ImageClasses(described.classes, outline.id_size), _writer(outline, described)
    described.renumber(numbering)
    image, bits = Image(outline, table, numbering), int(outline.counts[k.ID_BITS]) | MAX_ALIGNMENT
    is_recent = any(record.name == "java.lang.Record" for record in described.classes)  # Loaded from JDK 14 on.
    samples = image.mark()
    if len(numbering.ids):
        sizes, origin = declared(described, is_recent)
    else:
        sizes, origin = inferred(samples, table.lineages, outline.id_size, bits & -bits, is_recent)
    reference = image.choose_references(sizes)
    with open(image_path, "w+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as out:
        image.write(out, image_path.parent, described.static_values, sizes)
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
        later_dumps=outline.later_dumps,
        classes=described.classes,
        instances=image.tallies[1:].tolist(),
        roots=described.roots,
        traces=described.traces,
        frames=described.frames,
        losses=outline.losses,
        cut_arrays=list(map(image.address_at, outline.cut_arrays)),
        is_cut_off=outline.is_cut_off,
        lacks_classes=described.lacks_class_names or not (is_whole or has_classes),
        lacks_roots=not is_whole and not (outline.is_cut_off and has_roots),
        alignment=sizes.alignment,
        layout=list(sizes.layout),
        fills_gaps=sizes.fills_gaps,
        layout_origin=origin,
        reference=reference,
        extents=image.extents,
        cuts=image.cuts(),
        moved=image.moved,
    )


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
