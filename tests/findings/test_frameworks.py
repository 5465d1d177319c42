"""The data files on frameworks, and Debian's Tomcat, HikariCP, H2, Jetty and Netty after Jar Jar Links shaded them."""

import subprocess
import sys
import tomllib
from pathlib import Path
from typing import get_args

import pytest

from ddrshell.api import has_role, items_of
from ddrshell.javalib.frameworks.catalogue import DATA, Kind, Role, original_name
from support.cores import captured, java_home, recipe
from support.programs import debian_jar, printed, program
from support.running import records, session_of
from support.sample import SAMPLE

HERE = Path(__file__).parent
# As Flink, Spark and others do it: some packages get a prefix, and some lose their start.
RELOCATED = {
    "io.netty": "org.apache.flink.shaded.netty4.io.netty",
    "org.eclipse.jetty": "org.sparkproject.jetty",
    "com.zaxxer.hikari": "shop.libs.hikari",
    "org.h2": "shop.libs.h2",
    "org.apache": "shop.libs",
}
SHADED_JARS = {
    "Shop": ("tomcat10-embed-core", "HikariCP", "h2"),
    "Gateway": ("jetty9-server", "jetty9-util", "jetty9-http", "jetty9-io", "netty-buffer", "netty-common"),
}
OTHER_JARS = {"Shop": ("tomcat10-annotations-api", "slf4j-api"), "Gateway": ("servlet-api", "jctools-core")}
# The program's own classes, which end as a framework's do but have other fields.
LOOK_ALIKES = {
    "shop.hikari.pool.HikariPool": "String poolName;",
    "shop.netty.buffer.PoolArena": "int chunks;",
    "shop.tomcat.util.collections.SynchronizedStack": "Object[] stack = {1};",
    "shop.jetty.util.thread.QueuedThreadPool": """{ new Thread(new Runner()).start(); }
        class Runner implements Runnable {
            public void run() { for (;;) java.util.concurrent.locks.LockSupport.park(QueuedThreadPool.this); }
        }""",
}


def shaded(name, *options, arguments=()):
    """Return the core of a program that was built on shaded jars, and that has an instance of each look-alike."""
    home, source = java_home(17), HERE / f"{name}.java"

    def build(folder):
        def run(tool, *words):
            subprocess.run([home / "bin" / tool, *words], cwd=folder, check=True, capture_output=True)

        (folder / "rules").write_text("".join(f"rule {old}.** {new}.@1\n" for old, new in RELOCATED.items()))
        for jar in SHADED_JARS[name]:
            run("java", "-jar", debian_jar("jarjar"), "process", "rules", debian_jar(jar), f"{jar}.jar")
        for full_name, body in LOOK_ALIKES.items():
            package, _, simple = full_name.rpartition(".")
            (folder / f"{simple}.java").write_text(f"package {package}; public class {simple} {{ {body} }}")
        run("javac", "-d", "own", *(f"{full_name.rpartition('.')[2]}.java" for full_name in LOOK_ALIKES))
        run("jar", "cf", "own.jar", "-C", "own", ".")
        text = source.read_text()
        for old, new in RELOCATED.items():
            text = text.replace(f"import {old}.", f"import  {new}.")
        instances = ", ".join(f"new {full_name}()" for full_name in LOOK_ALIKES)
        (folder / source.name).write_text(
            text.replace(f"class {name} {{", f"class {name} {{ static Object[] own = {{{instances}}};")
        )

    built = captured(f"shaded-{name}-{recipe(home, [source], RELOCATED, LOOK_ALIKES, SHADED_JARS)}", build)
    jars = (*(str(built / jar) for jar in (*SHADED_JARS[name], "own")), *OTHER_JARS[name])
    return program(built / source.name, 17, *options, arguments=arguments, jars=jars)


def shaded_shop():
    # Jar Jar Links does not rewrite the file that registers the driver.
    return shaded("Shop", "-Xss512k", f"-Djdbc.drivers={RELOCATED['org.h2']}.Driver", arguments=["troubled"])


def test_shaded_jetty_and_netty():
    core = shaded("Gateway")
    assert not [each for each in session_of(core).classes() if each.name.startswith(("io.netty", "org.eclipse"))]
    assert [record["request"] for record in records(core, "!requests", kind="request")] == ["POST /upload?part=2"]
    (pool,) = (each for each in records(core, "!executors", kind="executor") if "QueuedThreadPool" in each["class"])
    assert pool["class"] == "org.sparkproject.jetty.util.thread.QueuedThreadPool"
    assert (pool["size"], pool["maximum"], pool["queued"]) == (int(printed(core)["threads"]), 20, 0)
    (arena,) = (each for each in records(core, "!netty") if each["chunks"])
    assert (arena["direct"], arena["bytes"], arena["used"]) == (True, int(printed(core)["netty"]), 10 << 18)


def test_look_alikes_are_not_taken_for_a_framework():
    core = shaded("Gateway")
    own = list(session_of(core).value("Gateway.own"))
    assert [each.java_class.name for each in own] == list(LOOK_ALIKES)
    assert [items_of(each) for each in own] == [None] * len(own)
    assert records(core, "!hikari", kind="connection_pool") == []
    assert {hex(each.address) for each in own}.isdisjoint(arena["address"] for arena in records(core, "!netty"))
    assert records(core, "!analyze --heap", kind="finding") == []


def test_shaded_tomcat_hikari_and_h2():
    core = shaded_shop()
    requests = records(core, "!requests", kind="request")
    assert [record["request"] for record in requests] == ["GET /shop/orders?pause=600000"] * 20
    querying = {record["thread"]: record["sql"] for record in requests if record["sql"]}
    assert list(querying.values()) == ["SELECT PAUSE(?)"] * 3
    (pool,) = records(core, "!hikari")
    assert (pool["name"], pool["in_use"], pool["idle"], pool["waiting"]) == ("orders-db", 3, 0, 17)
    assert set(pool["borrowers"]) == set(querying)


def test_the_findings_hold_when_the_frameworks_are_shaded():
    held_up, leak = records(shaded_shop(), "!analyze --heap", kind="finding")
    assert (held_up["cause"], leak["cause"]) == ("bottleneck", "loader_leak")
    assert "17 of the 20" in held_up["summary"] and "orders-db has 3 of its 3 connections" in held_up["summary"]
    assert leak["summary"].startswith("3 class loaders (shop.libs.catalina.loader.")


@pytest.mark.parametrize(
    ("role", "method", "expected"),
    [
        ("serves_request", "org.eclipse.jetty.server.HttpChannel.handle", True),
        ("serves_request", "org.sparkproject.jetty.server.HttpChannel.handle", True),
        ("serves_request", "wiremock.org.eclipse.jetty.server.HttpChannelOverHttp.handleException", True),
        ("serves_request", "jakarta.servlet.http.HttpServlet.service", True),
        ("serves_request", "shop.server.HttpChannel.handle", False),
        ("serves_request", "shop.jetty.Launcher.handle", False),
        ("borrows_connection", "org.apache.hive.com.zaxxer.hikari.pool.HikariPool.getConnection", True),
        ("borrows_connection", "com.zaxxer.hikari.pool.HikariPool.shutdown", False),
        ("borrows_connection", "shop.pool.HikariPool.getConnection", False),
        ("language_runtime", "kotlin.reflect.jvm.internal.impl.load.kotlin.Reader.read", True),
        ("language_runtime", "shadow.kotlin.collections.CollectionsKt___CollectionsKt.joinTo", True),
        ("language_runtime", "shaded.scala.collection.immutable.List.foreach", True),
        ("language_runtime", "shop.kotlin.Orders.place", False),
        ("language_runtime", "shop.scala.collection.Orders.place", False),
    ],
)
def test_a_role_needs_only_the_names_in_a_stack_trace(role, method, expected):
    assert has_role(role, *method.rsplit(".", 1)) is expected


@pytest.mark.parametrize(
    "package", ["io.netty", "io.grpc.netty.shaded.io.netty", "com.datastax.shaded.netty", "org.acme.jetty.netty4"]
)
def test_the_last_word_of_a_framework_in_a_package_decides(package):
    assert original_name(f"{package}.buffer.PoolArena") == "io.netty.buffer.PoolArena"


@pytest.mark.parametrize("file", sorted(DATA.glob("*.toml")), ids=lambda file: file.stem)
def test_a_file_has_only_keys_that_are_read_and_classes_that_can_be_found(file):
    data = tomllib.loads(file.read_text())
    lists = {"methods": get_args(Role), "http": ("servers", "links"), "jdbc": ("words", "texts", "links", "queries")}
    assert set(data) <= {"packages", *lists, *get_args(Kind)}
    assert [key for section, keys in lists.items() for key in data.get(section, {}) if key not in keys] == []
    for word, package in data.get("packages", {}).items():
        assert original_name(f"shaded.{word}.Name") == f"{package}.Name"
    for table in (table for kind in get_args(Kind) for table in data.get(kind, ())):
        assert table["fields"] and original_name(f"shaded.{table['class']}") == table["class"]


def test_no_file_is_parsed_for_a_program_with_no_framework():
    code = f"""import sys, ddrshell
session = ddrshell.open({str(SAMPLE)!r})
assert list(ddrshell.run(session, "!threads")) and list(ddrshell.run(session, "!print scenario.Stage.specimen"))
assert "tomllib" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)
