"""PostgreSQL's driver under HikariCP, against Debian's PostgreSQL."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from support.applications import LOOPBACK, await_output, findings, free_port, only, state, told
from support.cores import missing

JARS = ("HikariCP", "postgresql", "slf4j-api", "slf4j-simple")


def tool(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return found[-1] if found else missing("PostgreSQL is not installed")


def psql(port, statements):
    return [tool("psql"), "-h", LOOPBACK, "-p", str(port), "-U", "billing", "-c", statements, "postgres"]


def billing(stage, rate):
    """Return the client, its own database server, and the port."""
    port, data = free_port(), tempfile.mkdtemp()
    stage.callback(shutil.rmtree, data, ignore_errors=True)
    owner = {"cwd": data}
    if os.geteuid() == 0:  # PostgreSQL does not run as root.
        shutil.chown(data, "postgres")
        owner["user"] = "postgres"
    assert (
        stage.start("initdb", [tool("initdb"), "--no-sync", "-A", "trust", "-U", "billing", data], **owner).wait() == 0
    )
    server = stage.start("postgres", [tool("postgres"), "-D", data, "-h", LOOPBACK, "-p", port, "-k", ""], **owner)
    stage.callback(server.wait)
    stage.callback(server.send_signal, signal.SIGQUIT)  # It then ends its own processes, and frees its shared memory.
    await_output(server, "ready to accept connections")
    subprocess.run(psql(port, "CREATE TABLE invoices (amount int)"), check=True)
    client = stage.java("Billing", port, rate, jars=JARS)
    time.sleep(2)
    return client, server, port


@state("Billing")
def idle(stage):
    client, _, _ = billing(stage, rate=0)
    stage.snapshot(client=client)


@state("Billing")
def loaded(stage):
    client, _, _ = billing(stage, rate=400)
    stage.snapshot(client=client)


@state("Billing")
def table_locked(stage):
    client, _, port = billing(stage, rate=20)
    stage.start("psql", psql(port, "LOCK TABLE invoices; SELECT pg_sleep(600)"))
    time.sleep(3)
    stage.snapshot(client=client)


@state("Billing")
def server_stopped(stage):
    client, server, port = billing(stage, rate=20)
    for process in (server, *psutil.Process(server.pid).children()):
        stage.freeze(process)
        stage.callback(process.send_signal, signal.SIGCONT)
    (stage.folder / "peer").write_text(f"{LOOPBACK}:{port}")
    time.sleep(3)
    stage.snapshot(client=client)


@state("Billing")
def column_renamed(stage):
    """Each statement now fails, and the program's path for that loses a connection."""
    client, _, port = billing(stage, rate=20)
    subprocess.run(psql(port, "ALTER TABLE invoices RENAME amount TO total"), check=True)
    time.sleep(3)
    stage.snapshot(client=client)


@pytest.mark.parametrize("staged", [idle, loaded])
def test_healthy(staged, watched):
    assert findings(staged, "client", watched) == []


def test_table_locked(watched):
    finding = only(findings(table_locked, "client", watched), "blocked_on_io")
    assert "INSERT INTO invoices" in told(finding) and "Billing.bill" in told(finding)


def test_server_stopped(watched):
    finding = only(findings(server_stopped, "client", watched), "blocked_on_io")
    assert (server_stopped() / "peer").read_text().replace(":", " at port ") in told(
        finding
    ) and "Billing.bill" in told(finding)


def test_column_renamed(watched):
    finding = only(findings(column_renamed, "client", watched), "never_released")
    assert len(finding["threads"]) == 16 and "Billing.bill" in told(finding)
