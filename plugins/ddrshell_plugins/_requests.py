"""What a thread is doing for a client: the HTTP request that it serves, and the SQL that it runs."""

import re
from collections.abc import Iterator
from itertools import dropwhile

from ddrshell.api import JavaClass, JavaObject, JavaThread, JavaValue, Session, string_length, string_text

COYOTE_REQUEST, JETTY_REQUEST = "org.apache.coyote.Request", "org.eclipse.jetty.server.Request"
SERVERS = ("org.apache.coyote.", "org.apache.catalina.", "org.eclipse.jetty.server.")
# From a server's objects to its request.
TO_REQUEST = ("request", "coyoteRequest", "_request")
# Where the drivers of H2, PostgreSQL, MariaDB, MySQL and SQLite keep a prepared statement's text.
TO_SQL = (
    *("sql", "sqlStatement", "originalSql", "nativeSql"),
    *("command", "query", "preparedQuery", "nativeQuery", "key", "delegate"),
)
# The name of a driver's or a pool's statement class. Test frameworks and parsers have other classes called Statement.
STATEMENT_NAME = re.compile(r"(?i:jdbc|sql|mariadb|hikari|dbcp|c3p0|druid|derby|db2).*(Statement|Stmt)")
SQL_HOLDER = re.compile(r"(Query|Command\w*)(\[\])?$")  # what drivers pass on in place of the statement
MAX_TEXT = 2000
MAX_LINKS = 30
MAX_BATCH = 20


def http_request(session: Session, thread: JavaThread) -> str | None:
    """As in "GET /orders?id=7"."""
    for frame in session.frames(thread):
        if frame.method.owner.name.startswith(SERVERS):
            for found in _reached(session.objects_in(frame), TO_REQUEST):
                if found.java_class.name == COYOTE_REQUEST and (text := _tomcat_request(found)):
                    return text
                if found.java_class.extends(JETTY_REQUEST) and (text := _jetty_request(found)):
                    return text
    return None


def jdbc_call(session: Session, thread: JavaThread) -> str | None:
    """Return the SQL of the outermost call that executes a java.sql.Statement.

    A frame need not keep `this` or an argument that it is done with, so the frames that it called are asked next.
    """
    calls = [frame for frame in reversed(session.frames(thread)) if frame.method.name.startswith("execute")]
    for frame in dropwhile(lambda frame: not is_statement(frame.method.owner), calls):
        objects = session.objects_in(frame)
        if is_statement(frame.method.owner) and frame.method.signature.startswith("(Ljava/lang/String;"):
            text = next(filter(None, map(_text, objects)), None)
        else:
            holders = (one for one in objects if is_statement(one.java_class) or SQL_HOLDER.search(one.java_class.name))
            text = next(filter(None, map(_sql_in, holders)), None)
        if text:
            return text
    return None


def in_jdbc_call(session: Session, thread: JavaThread) -> bool:
    """Return whether the thread executes a statement, whether or not its text can be found."""
    methods = (frame.method for frame in session.frames(thread))
    return any(method.name.startswith("execute") and is_statement(method.owner) for method in methods)


def is_statement(java_class: JavaClass) -> bool:
    """Return whether it is a java.sql.Statement. Where the dump records no interfaces, its name must tell."""
    if java_class.is_declared:
        return any(supertype.name == "java.sql.Statement" for supertype in java_class.supertypes())
    return any(STATEMENT_NAME.search(owner.name) for owner in java_class.lineage)


def _sql_in(holder: JavaObject) -> str | None:
    """Return the SQL of a statement or a query. For an array of them, a batch, return each text once."""
    if not holder.java_class.is_array:
        return next(filter(None, map(_text, _reached([holder], TO_SQL))), None)
    queries = (one for one in holder.elements(0, MAX_BATCH) if isinstance(one, JavaObject))
    texts = dict.fromkeys(_sql_in(query) for query in queries if not query.java_class.is_array)
    text = "; ".join(filter(None, texts))
    return f"{text}; ... (a batch of {len(holder):,})" if text and len(holder) > MAX_BATCH else text


def _reached(objects: list[JavaObject], links: tuple[str, ...]) -> Iterator[JavaObject]:
    reached = list(objects)
    for number, found in enumerate(reached):
        yield found
        if number < MAX_LINKS:
            values = (found.field(name) for name in links if found.has_field(name))
            reached += [value for value in values if isinstance(value, JavaObject) and value not in reached]


def _tomcat_request(request: JavaObject) -> str | None:
    method, path, query = (
        _message(request.field(name)) if request.has_field(name) else None for name in ("methodMB", "uriMB", "queryMB")
    )
    return _request_line(method, path, query)


def _message(message: JavaValue) -> str | None:
    """A MessageBytes is a range of the connection's buffer until somebody asks for its text."""
    if not isinstance(message, JavaObject) or not message.integer("type"):
        return None
    chunk = message.required("byteC")
    if (text := _text(message.field("strValue"))) or not (buffer := chunk.reference("buff")):
        return text
    start = chunk.integer("start")
    return buffer.element_bytes(start, min(chunk.integer("end"), start + MAX_TEXT)).decode("latin-1")


def _jetty_request(request: JavaObject) -> str | None:
    about = request.reference("_metaData") if request.has_field("_metaData") else None
    uri = about and about.reference("_uri")
    if not (about and uri):
        return None
    return _request_line(_text(about.field("_method")), _text(uri.field("_path")), _text(uri.field("_query")))


def _request_line(method: str | None, path: str | None, query: str | None) -> str | None:
    return " ".join(filter(None, [method, f"{path}?{query}" if query else path])) if path else None


def _text(value: JavaValue) -> str | None:
    """Return a String's text, which ends in "..." if it is cut; or None for any other value."""
    if not isinstance(value, JavaObject) or value.java_class.name != "java.lang.String":
        return None
    return string_text(value, MAX_TEXT) + ("..." if string_length(value) > MAX_TEXT else "")
