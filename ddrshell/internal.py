"""What the built-in commands use besides `ddrshell.api`. It is not public, and any release may change it."""

from ddrshell.analysis.expressions.syntax import read_number
from ddrshell.analysis.facts.holders import static_owner
from ddrshell.analysis.facts.loaders import has_only_names
from ddrshell.analysis.facts.phrases import held_words, pool_name, queue_remark, queued_text, wanted_words
from ddrshell.analysis.heap.totals import Group, Grouping
from ddrshell.analysis.locks.ownership import LockEntry, Monitor
from ddrshell.analysis.locks.wait_graph import Queue
from ddrshell.api.c_structures import c_reading
from ddrshell.api.records import Bar
from ddrshell.api.wording import stored_text, threads_text
from ddrshell.javalib.collections import linked, stated_size
from ddrshell.javalib.frames import is_library, relevant_frame
from ddrshell.javalib.strings import string_length
from ddrshell.javalib.summaries import loader_name
from ddrshell.javalib.values import BareName, Entries, Items, Pairs, primitive, simple_value
from ddrshell.model.classes import Namesakes
from ddrshell.model.heap_shape import Space
from ddrshell.model.locks import Mutex
from ddrshell.model.objects import Slot
from ddrshell.model.roots import NO_ROOTS, RootGroup
from ddrshell.model.subtypes import is_subtype
from ddrshell.model.threads import FrameSlot, NamedFrame, RunningThreads, State
from ddrshell.plumbing.text import printable
