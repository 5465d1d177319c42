"""What the built-in commands use besides `ddrshell.api`. It is not public, and any release may change it."""

from typing import TYPE_CHECKING

from ddrshell.analysis.expressions.syntax import read_number
from ddrshell.analysis.expressions.values import Gathered
from ddrshell.analysis.heap.totals import Group, Grouping
from ddrshell.api.records import Bar
from ddrshell.api.wording import stored_text, threads_text
from ddrshell.javalib.collections import linked, stated_size
from ddrshell.javalib.strings import string_length
from ddrshell.javalib.summaries import loader_name
from ddrshell.javalib.values import BareName, Entries, Items, Pairs, primitive, simple_value
from ddrshell.model.classes import Namesakes
from ddrshell.model.objects import Slot
from ddrshell.model.roots import NO_ROOTS, RootGroup
from ddrshell.model.subtypes import is_subtype
from ddrshell.model.threads import FrameSlot, NamedFrame, RunningThreads, State
from ddrshell.plumbing.exports import on_first_use
from ddrshell.plumbing.packages import is_short_for, spelt_out
from ddrshell.plumbing.text import printable

# Most commands need none of these modules, so a start does not wait for them.
if TYPE_CHECKING:
    from ddrshell.analysis.facts.holders import static_owner
    from ddrshell.analysis.facts.loaders import has_only_names
    from ddrshell.analysis.facts.phrases import held_words, pool_name, queue_remark, queued_text, wanted_words
    from ddrshell.analysis.heap.waste.kinds import WasteKind
    from ddrshell.analysis.heap.waste.survey import WastedValue, WasteGroup
    from ddrshell.analysis.locks.ownership import LockEntry, Monitor
    from ddrshell.analysis.locks.wait_graph import Queue
    from ddrshell.api.c_structures import c_reading
    from ddrshell.api.waste import waste_of
    from ddrshell.javalib.frames import is_library, relevant_frame
    from ddrshell.model.heap_shape import Space
    from ddrshell.model.locks import Mutex
else:
    __getattr__ = on_first_use(
        __name__,
        {
            "ddrshell.analysis.facts.holders": "static_owner",
            "ddrshell.analysis.facts.loaders": "has_only_names",
            "ddrshell.analysis.facts.phrases": "held_words pool_name queue_remark queued_text wanted_words",
            "ddrshell.analysis.heap.waste.kinds": "WasteKind",
            "ddrshell.analysis.heap.waste.survey": "WastedValue WasteGroup",
            "ddrshell.analysis.locks.ownership": "LockEntry Monitor",
            "ddrshell.analysis.locks.wait_graph": "Queue",
            "ddrshell.api.c_structures": "c_reading",
            "ddrshell.api.waste": "waste_of",
            "ddrshell.javalib.frames": "is_library relevant_frame",
            "ddrshell.model.heap_shape": "Space",
            "ddrshell.model.locks": "Mutex",
        },
    )
