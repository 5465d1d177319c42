"""What a thread is doing for a client: the HTTP request that it serves, and the SQL that it runs."""

from collections.abc import Iterator

from ddrshell.api import JavaObject, JavaThread, JavaValue, Session, string_text

COYOTE_REQUEST, JETTY_REQUEST = "org.apache.coyote.Request", "org.eclipse.jetty.server.Request"
SERVERS = ("org.apache.coyote.", "org.apache.catalina.", "org.eclipse.jetty.server.")
# From a server's objects to its request.
TO_REQUEST = ("request", "coyoteRequest", "_request")
# Where the drivers of H2, PostgreSQL, MariaDB, MySQL and SQLite keep a prepared statement's text.
TO_SQL = ("sql", "sqlStatement", "originalSql", "nativeSql", "command", "query", "preparedQuery", "key", "delegate")
MAX_TEXT, MAX_LINKS = 2000, 30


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
    """The SQL of the outermost call that executes a java.sql.Statement."""
    for frame in reversed(session.frames(thread)):
        method = frame.method
        if method.name.startswith("execute") and any(t.name == "java.sql.Statement" for t in method.owner.supertypes()):
            objects = session.objects_in(frame)
            takes_text = method.signature.startswith("(Ljava/lang/String;")
            statements = [found for found in objects if found.java_class.extends(method.owner.name)]
            texts = map(_text, objects if takes_text else _reached(statements, TO_SQL))
            if text := next(filter(None, texts), None):
                return text
    return None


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
    is_string = isinstance(value, JavaObject) and value.java_class.name == "java.lang.String"
    return string_text(value, MAX_TEXT) if is_string and isinstance(value, JavaObject) else None
