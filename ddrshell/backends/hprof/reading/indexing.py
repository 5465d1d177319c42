"""Puts the passes together."""

import os
from mmap import mmap
from pathlib import Path

from ddrshell.backends.hprof.catalogue import Catalogue
from ddrshell.backends.hprof.reading import format as f
from ddrshell.backends.hprof.reading import kernels as k
from ddrshell.backends.hprof.reading.class_table import ClassTable
from ddrshell.backends.hprof.reading.descriptions import Descriptions
from ddrshell.backends.hprof.reading.image import Image
from ddrshell.backends.hprof.reading.inference import inferred
from ddrshell.backends.hprof.reading.outline import Outline
from ddrshell.errors import CannotOpen
from ddrshell.progress import progress

MAX_ALIGNMENT = 256


def index_file(file: mmap, image_path: Path) -> Catalogue:
    outline = Outline(file)
    with progress("Reading the HPROF file", len(file)) as show:
        outline.read(show)
    _require_objects(outline)
    is_whole, described = not outline.losses, Descriptions(outline)
    table = ClassTable(described.classes, outline.id_size)
    image, bits = Image(outline, table), int(outline.counts[k.ID_BITS]) | MAX_ALIGNMENT
    is_recent = any(record.name == "java.lang.Record" for record in described.classes)  # Loaded from JDK 14 on.
    sizes, agreement = inferred(image.mark(), table.lineages, outline.id_size, bits & -bits, is_recent)
    reference = image.choose_references(sizes)
    with open(image_path, "w+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as out:
        image.write(out, image_path.parent, described.static_values)
    # Up to JDK 20 the roots come last, and later before the objects. Either way the classes come first.
    last_object = int(outline.counts[k.LAST_OBJECT])
    has_roots = any(root.tag == f.STICKY_CLASS for root in described.roots) and described.last_root < last_object
    return Catalogue(
        version=outline.version,
        id_size=outline.id_size,
        milliseconds=outline.milliseconds,
        classes=described.classes,
        instances=image.tallies[1:].tolist(),
        roots=described.roots,
        traces=described.traces,
        frames=described.frames,
        losses=outline.losses,
        is_cut_off=outline.is_cut_off,
        lacks_classes=not is_whole and not (outline.is_cut_off and last_object),
        lacks_roots=not is_whole and not (outline.is_cut_off and has_roots),
        alignment=sizes.alignment,
        layout=list(sizes.layout),
        fills_gaps=sizes.fills_gaps,
        agreement=agreement,
        reference=reference,
        extents=image.extents,
        cuts=image.cuts(),
        moved=image.moved,
    )


def _require_objects(outline: Outline) -> None:
    if outline.counts[k.ODD_IDS] > outline.counts[k.PLAIN_IDS]:
        raise CannotOpen(
            "its ids are not addresses, as in a file from the old hprof agent; "
            "take a dump with 'jcmd PID GC.heap_dump' or jmap"
        )
    if not outline.counts[k.PLAIN_IDS]:
        raise CannotOpen(f"it is an HPROF file with no class or object: {(outline.losses or ['it has no heap'])[0]}")
