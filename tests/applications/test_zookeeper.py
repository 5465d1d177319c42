"""Debian's ZooKeeper 3.8: a standalone server, and a client in another JVM."""

import shutil
import tempfile
import time

import pytest

from support.applications import LOOPBACK, await_output, findings, free_port, only, state, told
from support.browsers import send_and_stall

JARS = ("zookeeper", "slf4j-simple")
SERVER = "org.apache.zookeeper.server.ZooKeeperServerMain"
SETTINGS = ("admin.enableServer=false", "maxClientCnxns=0", "maxSessionTimeout=300000", "preAllocSize=1024")
ENDLESS = 10**9


def zookeeper(stage, **options):
    port, data = free_port(), tempfile.mkdtemp()
    stage.callback(shutil.rmtree, data)
    settings = [*SETTINGS, f"dataDir={data}", f"clientPortAddress={LOOPBACK}", f"clientPort={port}"]
    (stage.folder / "zoo.cfg").write_text("\n".join(settings))
    return stage.java(SERVER, "zoo.cfg", jars=JARS, ready="Using checkIntervalMs", **options), port


@state("Registry")
def idle(stage):
    server, port = zookeeper(stage)
    client = stage.java("Registry", port, 4, 100, 10, jars=JARS)
    await_output(client, "published", 4)
    stage.snapshot(client=client, server=server)


@state("Registry")
def loaded(stage):
    server, port = zookeeper(stage)
    client = stage.java("Registry", port, 12, 100, ENDLESS, jars=JARS)
    time.sleep(2)
    stage.snapshot(client=client, server=server)


@state("Registry")
def server_stopped(stage):
    server, port = zookeeper(stage)
    client = stage.java("Registry", port, 12, 100, ENDLESS, jars=JARS)
    stage.freeze(server)
    time.sleep(2)
    stage.snapshot(client=client)


@state("Registry")
def small_heap(stage):
    """The server keeps its last 500 transactions, however large."""
    server, port = zookeeper(stage, heap="64m")
    await_output(stage.java("Registry", port, 1, 100_000, 155, jars=JARS), "published")
    stage.snapshot(server=server)


@state()
def few_descriptors(stage):
    server, port = zookeeper(stage, descriptors=128)
    for _ in range(110):
        send_and_stall(stage, port, "", 1)
        time.sleep(0.01)
    await_output(server, "Too many open files")
    stage.snapshot(server=server)


@pytest.mark.parametrize("jvm", ["client", "server"])
@pytest.mark.parametrize("staged", [idle, loaded])
def test_healthy(staged, jvm, watched):
    assert findings(staged, jvm, watched) == []


def test_server_stopped(watched):
    finding = only(findings(server_stopped, "client", watched), "blocked_on_io")
    assert set(finding["threads"]) >= {f"publisher-{number}" for number in range(12)}
    assert "Registry.publish" in told(finding)


def test_small_heap(watched):
    finding = only(findings(small_heap, "server", watched), "heap_leak")
    assert "ZKDatabase.committedLog" in finding["summary"]


def test_few_descriptors(watched):
    finding = only(findings(few_descriptors, "server", watched), "descriptor_leak")
    assert "128" in finding["summary"] and "socket" in told(finding)
