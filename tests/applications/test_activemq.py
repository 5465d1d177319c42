"""Debian's ActiveMQ 5: a broker, and its clients in another JVM."""

import time

import pytest

from support.applications import await_output, findings, free_port, only, state, told

JARS = ("activemq-broker", "activemq-client", "activemq-openwire-legacy", "hawtbuf", "slf4j-api", "slf4j-simple")
JARS += ("geronimo-jms_1.1_spec", "geronimo-j2ee-management-1.1-spec", "geronimo-annotation-1.3-spec")
JARS += ("jackson-core", "jackson-databind", "jackson-annotations")
PRODUCERS = {f"producer-{number}" for number in range(12)}


def activemq(stage, consumers, producers, pause=5, limit=16, heap="96m", options=()):
    port = free_port()
    broker = stage.java("Broker", port, limit, jars=JARS, heap=heap)
    return broker, stage.java("Messaging", port, consumers, producers, pause, jars=JARS, options=options)


@state("Broker", "Messaging")
def idle(stage):
    broker, client = activemq(stage, consumers=12, producers=0)
    time.sleep(1)
    stage.snapshot(client=client, broker=broker)


@state("Broker", "Messaging")
def loaded(stage):
    broker, client = activemq(stage, consumers=12, producers=12, pause=20)
    time.sleep(2)
    stage.snapshot(client=client, broker=broker)


@state("Broker", "Messaging")
def broker_stopped(stage):
    broker, client = activemq(stage, consumers=2, producers=12, pause=10)
    time.sleep(1)
    stage.freeze(broker)
    time.sleep(7)
    stage.snapshot(client=client)


@state("Broker", "Messaging")
def no_consumer(stage):
    broker, client = activemq(stage, consumers=0, producers=12, options=["-Dpersistent"])
    await_output(broker, "Usage Manager Memory Limit")
    time.sleep(2)
    stage.snapshot(client=client, broker=broker)


@state("Broker", "Messaging")
def small_heap(stage):
    """The limit for messages leaves the broker little of its heap."""
    broker, _ = activemq(stage, consumers=0, producers=1, pause=0, limit=40, heap="60m")
    await_output(broker, "Usage Manager Memory Limit")
    stage.snapshot(broker=broker)


@pytest.mark.parametrize("jvm", ["client", "broker"])
@pytest.mark.parametrize("staged", [idle, loaded])
def test_healthy(staged, jvm, watched):
    assert findings(staged, jvm, watched) == []


def test_broker_stopped(watched):
    finding = only(findings(broker_stopped, "client", watched), "blocked_on_io")
    assert set(finding["threads"]) >= PRODUCERS and "Messaging.produce" in told(finding)


def test_no_consumer_holds_producers_up(watched):
    finding = only(findings(no_consumer, "client", watched), "blocked_on_io")
    assert set(finding["threads"]) >= PRODUCERS and "Messaging.produce" in told(finding)


def test_small_heap(watched):
    finding = only(findings(small_heap, "broker", watched), "queue_backlog", "heap_leak")
    assert "org.apache.activemq.command.ActiveMQTextMessage" in finding["classes"]
