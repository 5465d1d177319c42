"""What a thread is doing for a client: the HTTP request that it serves, and the SQL that it runs."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile

from ddrshell.javalib.frameworks.catalogue import any_of, has_role, merged, original_name, recognise
from ddrshell.javalib.frameworks.dump import Stacks
from ddrshell.javalib.strings import string_length, string_text
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread

MAX_TEXT = 2000  # characters of a URL or a statement
MAX_FOLLOWED = 30  # objects whose fields are followed in one search
MAX_BATCH = 20  # statements that are read of a batch


def serves_request(frames: Sequence[Frame]) -> bool:
    """Return whether a stack is handling a request or a message. It needs only the names of the methods."""
    return any(has_role("serves_request", frame.method.class_name, frame.method.name) for frame in frames)


def http_request(stacks: Stacks, thread: JavaThread) -> str | None:
    """Return the request that a thread serves, as in "GET /orders?id=7", or None if its frames refer to none."""
    for frame in stacks.frames(thread):
        if original_name(frame.method.class_name).startswith(tuple(merged("http", "servers"))):
            for candidate in _reachable(stacks.objects_in(frame), merged("http", "links")):
                if line := _request_line(candidate):
                    return line
    return None


def jdbc_call(stacks: Stacks, thread: JavaThread) -> str | None:
    """Return the SQL of the outermost call that executes a java.sql.Statement, or None if none is found.

    A frame need not keep `this` or an argument that it is done with, so the frames that it called are asked next.
    """
    calls = [frame for frame in reversed(stacks.frames(thread)) if frame.method.name.startswith("execute")]
    for frame in dropwhile(lambda frame: not _is_statement(frame.method.owner), calls):
        objects = stacks.objects_in(frame)
        if _is_statement(frame.method.owner) and frame.method.signature.startswith("(Ljava/lang/String;"):
            texts = map(_string, objects)
        else:
            texts = map(_sql_in, filter(_may_hold_sql, objects))
        if text := next(filter(None, texts), None):
            return text
    return None


def in_jdbc_call(stacks: Stacks, thread: JavaThread) -> bool:
    """Return whether the thread executes a statement, whether or not its text can be found."""
    methods = (frame.method for frame in stacks.frames(thread))
    return any(method.name.startswith("execute") and _is_statement(method.owner) for method in methods)


def _is_statement(java_class: JavaClass) -> bool:
    """Return whether it is a java.sql.Statement. Where the dump records no interfaces, its name must tell."""
    if java_class.has(Service.DECLARATIONS):
        return any(supertype.name == "java.sql.Statement" for supertype in java_class.supertypes())
    names = (owner.name for owner in java_class.lineage)
    starts = (name[: max(name.rfind("Statement"), name.rfind("Stmt"), 0)].lower() for name in names)
    return any(word in start for start in starts for word in merged("jdbc", "words"))


def _may_hold_sql(candidate: JavaObject) -> bool:
    is_query = any_of(*merged("jdbc", "queries")).match(candidate.java_class.name.removesuffix("[]").rpartition(".")[2])
    return bool(is_query) or _is_statement(candidate.java_class)


def _sql_in(holder: JavaObject) -> str | None:
    """Return the SQL of a statement or a query. For an array of them, a batch, return each text once."""
    if not holder.java_class.is_array:
        links = [*merged("jdbc", "texts"), *merged("jdbc", "links")]
        return next(filter(None, map(_string, _reachable([holder], links))), None)
    queries = (one for one in holder.elements(0, MAX_BATCH) if isinstance(one, JavaObject))
    texts = dict.fromkeys(_sql_in(query) for query in queries if not query.java_class.is_array)
    text = "; ".join(filter(None, texts))
    return f"{text}; ... (a batch of {len(holder):,})" if text and len(holder) > MAX_BATCH else text


def _reachable(objects: Sequence[JavaObject], links: Sequence[str]) -> Iterator[JavaObject]:
    """Yield these objects, and then those that fields with these names lead to, the nearest first."""
    reached = list(objects)
    for number, holder in enumerate(reached):
        yield holder
        if number < MAX_FOLLOWED:
            values = (holder.field(name) for name in links if holder.has_field(name))
            reached += [value for value in values if isinstance(value, JavaObject) and value not in reached]


def _request_line(request: JavaObject) -> str | None:
    """Return the method and the URL of a server's request, or None for any other object."""
    if (known := recognise("request", request.java_class)) is None:
        return None
    method, path, query = (_text(known.value(request, key)) for key in ("method", "path", "query"))
    if not path:
        return None
    url = f"{path}?{query}" if query else path
    return f"{method} {url}" if method else url


def _text(value: JavaValue) -> str | None:
    """Return the text of a String, or of a server's object that is a range of bytes until its text is asked for."""
    if not isinstance(value, JavaObject) or not (known := recognise("text", value.java_class)):
        return _string(value)
    if not known.expect(value, "is_set", int):
        return None
    text, buffer = _string(known.value(value, "string")), known.value(value, "bytes")
    if text or not isinstance(buffer, JavaObject):
        return text
    start, end = known.expect(value, "start", int), known.expect(value, "end", int)
    return buffer.element_bytes(start, min(end, start + MAX_TEXT)).decode("latin-1")


def _string(value: JavaValue) -> str | None:
    """Return a String's text, which ends in "..." if it is cut; or None for any other value."""
    if not isinstance(value, JavaObject) or value.java_class.name != "java.lang.String":
        return None
    return string_text(value, MAX_TEXT) + ("..." if string_length(value) > MAX_TEXT else "")
