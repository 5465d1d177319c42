"""All that a plugin or a script imports.

A command is a file `NAME.py` with a generator `run(session, ...)`. Its docstring is its help. Its
positional parameters are the arguments and its keyword-only parameters the options; each is read
according to its annotation, which `Annotated[TYPE, "text"]` can describe.
"""

from ddrshell.analysis.expressions.syntax import read_number
from ddrshell.analysis.expressions.values import Address, Value
from ddrshell.analysis.facts.data import Data, sentence
from ddrshell.analysis.facts.holders import contents_text, main_classes, static_owner
from ddrshell.analysis.facts.phrases import held_words, pool_name, queue_remark, queued_text, wanted_words
from ddrshell.analysis.facts.summary import changes, summed
from ddrshell.analysis.heap.object_sets import ObjectSet
from ddrshell.analysis.heap.queries import MergedPath, Reference, RootPath
from ddrshell.analysis.heap.strength import Strength
from ddrshell.analysis.heap.totals import Group, Grouping, Total
from ddrshell.analysis.locks.ownership import Awaited, Hold, LockEntry, Monitor
from ddrshell.analysis.locks.wait_graph import Cycle, Queue, Starvation, WaitGraph
from ddrshell.analysis.verdict.findings import Finding, Measure, NextStep, Rank
from ddrshell.api.c_structures import c_reading
from ddrshell.api.findings import Case, FindingFields
from ddrshell.api.records import Bar, Fields, Pointer, Record, caveat, heading, labelled, note, omitted, record, row
from ddrshell.api.session import Session
from ddrshell.api.wording import (
    class_link,
    frame_text,
    object_link,
    object_text,
    stored_text,
    thread_link,
    thread_text,
    threads_text,
    value_text,
)
from ddrshell.javalib.collections import entries_of, is_queue, items_of, linked, size_of, stated_size
from ddrshell.javalib.collections.sampling import sampled
from ddrshell.javalib.executors import Executor, task_class
from ddrshell.javalib.frames import is_library, relevant_frame
from ddrshell.javalib.frameworks.catalogue import has_role
from ddrshell.javalib.frameworks.loaders import is_application_loader, is_stopped
from ddrshell.javalib.frameworks.pools import (
    BufferArena,
    ConnectionPool,
    awaited_pool,
    buffer_arena,
    connection_pool,
    framework_objects,
)
from ddrshell.javalib.frameworks.requests import http_request, in_jdbc_call, jdbc_call, serves_request
from ddrshell.javalib.readable.forms import readable
from ddrshell.javalib.strings import string_length, string_text
from ddrshell.javalib.summaries import loader_name, summary
from ddrshell.javalib.values import BareName, Entries, Items, Pairs, primitive, simple_value
from ddrshell.model.classes import JavaClass, JavaField, JavaMethod, Namesakes
from ddrshell.model.heap_shape import Space
from ddrshell.model.locks import Mutex
from ddrshell.model.objects import JavaObject, JavaValue, NamedObject, Slot
from ddrshell.model.roots import RootGroup
from ddrshell.model.services import Service
from ddrshell.model.subtypes import is_subtype
from ddrshell.model.threads import Frame, FrameSlot, JavaThread, RunningThreads, State
from ddrshell.model.vitals import MemoryArea, OutOfMemory
from ddrshell.plumbing.errors import Damaged, Fault, NoSuchField, PartialAnswer, ShellError, Unsupported
from ddrshell.plumbing.scope import Scope
from ddrshell.plumbing.text import counted, matcher, printable, quoted, size_text

__all__ = [
    "Address",
    "Awaited",
    "Bar",
    "BareName",
    "BufferArena",
    "Case",
    "ConnectionPool",
    "Cycle",
    "Damaged",
    "Data",
    "Entries",
    "Executor",
    "Fault",
    "Fields",
    "Finding",
    "FindingFields",
    "Frame",
    "FrameSlot",
    "Group",
    "Grouping",
    "Hold",
    "Items",
    "JavaClass",
    "JavaField",
    "JavaMethod",
    "JavaObject",
    "JavaThread",
    "JavaValue",
    "LockEntry",
    "Measure",
    "MemoryArea",
    "MergedPath",
    "Monitor",
    "Mutex",
    "NamedObject",
    "Namesakes",
    "NextStep",
    "NoSuchField",
    "ObjectSet",
    "OutOfMemory",
    "Pairs",
    "PartialAnswer",
    "Pointer",
    "Queue",
    "Rank",
    "Record",
    "Reference",
    "RootGroup",
    "RootPath",
    "RunningThreads",
    "Scope",
    "Service",
    "Session",
    "ShellError",
    "Slot",
    "Space",
    "Starvation",
    "State",
    "Strength",
    "Total",
    "Unsupported",
    "Value",
    "WaitGraph",
    "awaited_pool",
    "buffer_arena",
    "c_reading",
    "caveat",
    "changes",
    "class_link",
    "connection_pool",
    "contents_text",
    "counted",
    "entries_of",
    "frame_text",
    "framework_objects",
    "has_role",
    "heading",
    "held_words",
    "http_request",
    "in_jdbc_call",
    "is_application_loader",
    "is_library",
    "is_queue",
    "is_stopped",
    "is_subtype",
    "items_of",
    "jdbc_call",
    "labelled",
    "linked",
    "loader_name",
    "main_classes",
    "matcher",
    "note",
    "object_link",
    "object_text",
    "omitted",
    "pool_name",
    "primitive",
    "printable",
    "queue_remark",
    "queued_text",
    "quoted",
    "read_number",
    "readable",
    "record",
    "relevant_frame",
    "row",
    "sampled",
    "sentence",
    "serves_request",
    "simple_value",
    "size_of",
    "size_text",
    "stated_size",
    "static_owner",
    "stored_text",
    "string_length",
    "string_text",
    "summary",
    "summed",
    "task_class",
    "thread_link",
    "thread_text",
    "threads_text",
    "value_text",
    "wanted_words",
]
