"""Opens a real core as if its vmStructs lacked one entry, as those of a later release may.

An entry is spelt `Type`, `Type.field` or `Scope::constant`.
"""

import io
import json
from unittest.mock import patch

from ddrshell.api.session import Session
from ddrshell.backends.hotspot import vm as backend
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.shell.dispatcher import Dispatcher
from ddrshell.shell.registry import Registry
from ddrshell.shell.render.renderers import JsonRenderer

REGISTRY = Registry()


def entries_of(types):
    for name in ["", *types.names()]:
        yield from [name] if name else []
        yield from (f"{name}.{field}" for field in types[name].fields)
        yield from (f"{name}::{constant}".removeprefix("::") for constant in types[name].constants)


def without(tables, entry):
    """A type takes its fields and constants with it."""
    kept = {
        "types": [row for row in tables["types"] if row[0] != entry],
        "fields": [row for row in tables["fields"] if entry not in (row[0], f"{row[0]}.{row[1]}")],
    }
    for table in ("ints", "longs"):
        kept[table] = [row for row in tables[table] if entry not in (row[0], row[0].rpartition("::")[0])]
    assert entry is None or kept != {name: list(rows) for name, rows in tables.items()}, f"there is no {entry}"
    return kept


def session_without(core, entry):
    with patch.object(backend, "VmStructs", lambda memory, tables: VmStructs(memory, without(tables, entry))):
        return Session(core)


def answers(session, commands):
    """The records of each command."""
    found = {}
    for command in commands:
        output = io.StringIO()
        dispatcher = Dispatcher(REGISTRY, JsonRenderer(output))
        dispatcher.session = session
        dispatcher.run(command)
        found[command] = [json.loads(line) for line in output.getvalue().splitlines()]
    return found


def flaw(entry, whole, partial):
    """What is wrong with an answer that was given without the entry; None if it is unchanged, or says why not."""
    complaints = [record["message"] for record in partial if record["kind"] in ("problem", "error", "note")]
    if broken := [message for message in complaints if "internal error" in message]:
        return broken[0]
    name = entry.rpartition(".")[2].rpartition("::")[2]
    if partial == whole or any(name in message for message in complaints):
        return None
    changed = [record for record in partial if record not in whole] or [r for r in whole if r not in partial]
    return f"it changed without naming {name}: {changed[:1]}"
