"""Debian's Tomcat 10."""

import time

import pytest

from support.applications import await_output, findings, free_port, only, state, told
from support.browsers import browse, fetch, get, send_and_stall

JARS = ("tomcat10-embed-core", "tomcat10-annotations-api")


def tomcat(stage, **options):
    port = free_port()
    server = stage.java("TomcatSite", port, jars=JARS, **options)
    fetch(port, "/page", 20)
    return server, port


@state("TomcatSite")
def idle(stage):
    server, port = tomcat(stage)
    send_and_stall(stage, port, get("/visit"), 30)
    time.sleep(1)
    stage.snapshot(server=server)


@state("TomcatSite")
def loaded(stage):
    server, port = tomcat(stage)
    browse(stage, port, "/page", 16)
    stage.snapshot(server=server)


@state("TomcatSite")
def clients_stop_reading(stage):
    server, port = tomcat(stage)
    send_and_stall(stage, port, get("/export"), 12)
    time.sleep(8)
    stage.snapshot(server=server)


@state("TomcatSite")
def few_descriptors(stage):
    server, port = tomcat(stage, descriptors=128)
    send_and_stall(stage, port, get("/page"), 150)
    await_output(server, "Too many open files")
    stage.snapshot(server=server)


@state("TomcatSite")
def crawler_without_cookies(stage):
    server, port = tomcat(stage, heap="48m")
    fetch(port, "/visit", 4300, {"Referer": "x" * 7000})
    stage.snapshot(server=server)


@pytest.mark.parametrize("staged", [idle, loaded])
def test_healthy(staged, watched):
    assert findings(staged, "server", watched) == []


def test_clients_stop_reading(watched):
    finding = only(findings(clients_stop_reading, "server", watched), "blocked_on_io")
    assert len(finding["threads"]) == 12
    assert "TomcatSite.writeRows" in told(finding) and "GET /export" in told(finding)


def test_few_descriptors(watched):
    finding = only(findings(few_descriptors, "server", watched), "descriptor_leak")
    assert "128" in finding["summary"] and "socket" in told(finding)


def test_crawler_without_cookies(watched):
    finding = only(findings(crawler_without_cookies, "server", watched), "heap_leak")
    assert "org.apache.catalina.session.StandardSession" in finding["classes"] and "sessions" in finding["summary"]
