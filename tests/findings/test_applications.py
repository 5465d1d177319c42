"""Debian's Tomcat, HikariCP, H2, Jetty and Netty on loopback, and the JDK's javac."""

from pathlib import Path

from support.cores import core_of
from support.programs import printed, program
from support.running import records, shell

HERE = Path(__file__).parent
SHOP_JARS = ("tomcat10-embed-core", "tomcat10-annotations-api", "HikariCP", "h2", "slf4j-api")
GATEWAY_JARS = (*(f"jetty9-{part}" for part in ("server", "util", "http", "io")), "servlet-api")
GATEWAY_JARS += ("netty-buffer", "netty-common", "jctools-core")


def shop(state):
    return program(HERE / "Shop.java", 17, "-Xss512k", arguments=[state], jars=SHOP_JARS)


def test_an_idle_tomcat_has_no_finding():
    assert records(shop("idle"), "!analyze --heap", kind="finding") == []


def test_a_contended_tomcat_on_openj9():
    first, *_ = records("j9-11-tomcat-aot", "!analyze", kind="finding")
    requests = [record["request"] for record in records("j9-11-tomcat-aot", "!requests", kind="request")]
    assert first["cause"] == "bottleneck" and len(requests) >= len(first["threads"])
    assert all(request.startswith("GET /shop?k=item") for request in requests)


def test_a_busy_javac_has_no_finding():
    """A dump in the midst of a pause may be partial, and is as healthy. Its running thread may be an observation."""
    done = shell(core_of(program(HERE / "Compiling.java", 21, "-Xmx256m")), "-c", "!analyze --heap")
    assert done.returncode in (0, 4) and "\nNo finding" in f"\n{done.stdout}"


def test_a_drained_pool_and_redeployed_applications_give_both_causes():
    held_up, leak = records(shop("troubled"), "!analyze --heap", kind="finding")
    assert (held_up["cause"], leak["cause"]) == ("bottleneck", "loader_leak")
    assert "17 of the 20" in held_up["summary"] and "orders-db has 3 of its 3 connections" in held_up["summary"]
    assert "3 threads running SELECT PAUSE(?)" in held_up["evidence"]
    assert leak["summary"].startswith("3 class loaders") and "static hooks" in " ".join(leak["evidence"])


def test_no_data_leaves_out_urls_sql_and_pool_names(tmp_path):
    found = records(shop("troubled"), f"!analyze --heap --no-data --report {tmp_path}/page.html")
    shown = str(found) + (tmp_path / "page.html").read_text()
    assert [secret for secret in ("pause=", "PAUSE", "orders-db", "http-nio") if secret in shown] == []


def test_requests_statements_and_connections():
    requests = records(shop("troubled"), "!requests", kind="request")
    assert [record["request"] for record in requests] == ["GET /shop/orders?pause=600000"] * 20
    querying = {record["thread"]: record["sql"] for record in requests if record["sql"]}
    assert list(querying.values()) == ["SELECT PAUSE(?)"] * 3
    (pool,) = records(shop("troubled"), "!hikari")
    assert (pool["name"], pool["in_use"], pool["idle"], pool["waiting"]) == ("orders-db", 3, 0, 17)
    assert set(pool["borrowers"]) == set(querying)
    (http,) = (found for found in records(shop("troubled"), "!executors", kind="executor") if "-exec-" in found["name"])
    assert (http["busy"], http["maximum"], http["queued"]) == (20, 200, 0)


def test_jetty_and_netty():
    folder = program(HERE / "Gateway.java", 17, jars=GATEWAY_JARS)
    assert [record["request"] for record in records(folder, "!requests", kind="request")] == ["POST /upload?part=2"]
    (pool,) = (
        found for found in records(folder, "!executors", kind="executor") if "QueuedThreadPool" in found["class"]
    )
    assert (pool["size"], pool["maximum"]) == (int(printed(folder)["threads"]), 20)
    (arena,) = (found for found in records(folder, "!netty") if found["chunks"])
    assert (arena["direct"], arena["bytes"], arena["used"]) == (True, int(printed(folder)["netty"]), 10 << 18)
    assert records(folder, "!analyze --heap", kind="finding") == []
