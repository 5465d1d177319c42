"""All that a plugin or a script imports.

A command is a file `NAME.py` with a generator `run(session, ...)`. Its docstring is its help. Its
positional parameters are the arguments and its keyword-only parameters the options; each is read
according to its annotation, which `Annotated[TYPE, "text"]` can describe.
"""

from typing import TYPE_CHECKING

from ddrshell.analysis.expressions.values import Address, Value
from ddrshell.analysis.facts.summary import changes, summed
from ddrshell.analysis.heap.strength import Strength
from ddrshell.analysis.heap.totals import Total
from ddrshell.api.records import Fields, Pointer, Record, caveat, heading, labelled, note, omitted, record, row
from ddrshell.api.session import Session
from ddrshell.api.wording import class_link, frame_text, object_link, object_text, thread_link, thread_text, value_text
from ddrshell.javalib.collections import entries_of, items_of, size_of
from ddrshell.javalib.readable.forms import readable
from ddrshell.javalib.strings import string_text
from ddrshell.javalib.summaries import summary
from ddrshell.model.classes import JavaClass, JavaField, JavaMethod
from ddrshell.model.objects import JavaObject, JavaValue, NamedObject
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.errors import Damaged, Fault, NoSuchField, PartialAnswer, ShellError, Unsupported
from ddrshell.plumbing.exports import on_first_use
from ddrshell.plumbing.scope import Scope
from ddrshell.plumbing.text import counted, matcher, quoted, size_text

# Most commands need none of these modules, so a start does not wait for them.
if TYPE_CHECKING:
    from ddrshell.analysis.facts.data import Data, sentence
    from ddrshell.analysis.facts.holders import contents_text, main_classes
    from ddrshell.analysis.heap.object_sets import ObjectSet
    from ddrshell.analysis.heap.queries import MergedPath, Reference, RootPath
    from ddrshell.analysis.locks.ownership import Awaited, Hold
    from ddrshell.analysis.locks.wait_graph import Cycle, Starvation, WaitGraph
    from ddrshell.analysis.verdict.findings import Cited, Finding, Measure, NextStep, Rank
    from ddrshell.api.findings import Case, FindingFields
    from ddrshell.javalib.executors import Executor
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
    from ddrshell.model.vitals import MemoryArea, OutOfMemory
else:
    __getattr__ = on_first_use(
        __name__,
        {
            "ddrshell.analysis.facts.data": "Data sentence",
            "ddrshell.analysis.facts.holders": "contents_text main_classes",
            "ddrshell.analysis.heap.object_sets": "ObjectSet",
            "ddrshell.analysis.heap.queries": "MergedPath Reference RootPath",
            "ddrshell.analysis.locks.ownership": "Awaited Hold",
            "ddrshell.analysis.locks.wait_graph": "Cycle Starvation WaitGraph",
            "ddrshell.analysis.verdict.findings": "Cited Finding Measure NextStep Rank",
            "ddrshell.api.findings": "Case FindingFields",
            "ddrshell.javalib.executors": "Executor",
            "ddrshell.javalib.frameworks.catalogue": "has_role",
            "ddrshell.javalib.frameworks.loaders": "is_application_loader is_stopped",
            "ddrshell.javalib.frameworks.pools": (
                "BufferArena ConnectionPool awaited_pool buffer_arena connection_pool framework_objects"
            ),
            "ddrshell.javalib.frameworks.requests": "http_request in_jdbc_call jdbc_call serves_request",
            "ddrshell.model.vitals": "MemoryArea OutOfMemory",
        },
    )

__all__ = [
    "Address",
    "Awaited",
    "BufferArena",
    "Case",
    "Cited",
    "ConnectionPool",
    "Cycle",
    "Damaged",
    "Data",
    "Executor",
    "Fault",
    "Fields",
    "Finding",
    "FindingFields",
    "Frame",
    "Hold",
    "JavaClass",
    "JavaField",
    "JavaMethod",
    "JavaObject",
    "JavaThread",
    "JavaValue",
    "Measure",
    "MemoryArea",
    "MergedPath",
    "NamedObject",
    "NextStep",
    "NoSuchField",
    "ObjectSet",
    "OutOfMemory",
    "PartialAnswer",
    "Pointer",
    "Rank",
    "Record",
    "Reference",
    "RootPath",
    "Scope",
    "Service",
    "Session",
    "ShellError",
    "Starvation",
    "Strength",
    "Total",
    "Unsupported",
    "Value",
    "WaitGraph",
    "awaited_pool",
    "buffer_arena",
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
    "http_request",
    "in_jdbc_call",
    "is_application_loader",
    "is_stopped",
    "items_of",
    "jdbc_call",
    "labelled",
    "main_classes",
    "matcher",
    "note",
    "object_link",
    "object_text",
    "omitted",
    "quoted",
    "readable",
    "record",
    "row",
    "sentence",
    "serves_request",
    "size_of",
    "size_text",
    "string_text",
    "summary",
    "summed",
    "thread_link",
    "thread_text",
    "value_text",
]
