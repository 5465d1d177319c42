"""Debian's Jetty 9, with a second one as its backend."""

import time

import pytest

from support.applications import findings, free_port, only, state, told
from support.browsers import browse, fetch, get, send_and_stall

JARS = (*(f"jetty9-{part}" for part in ("server", "util", "http", "io")), "servlet-api")


def jetty(stage, backend=0):
    port = free_port()
    server = stage.java("JettySite", port, backend, jars=JARS)
    fetch(port, "/page", 20)
    return server, port


@state("JettySite")
def idle(stage):
    server, port = jetty(stage)
    send_and_stall(stage, port, get("/page"), 30)
    time.sleep(1)
    stage.snapshot(server=server)


@state("JettySite")
def loaded(stage):
    _, backend_port = jetty(stage)
    server, port = jetty(stage, backend_port)
    browse(stage, port, "/quote", 16)
    stage.snapshot(server=server)


@state("JettySite")
def loaded_moments(stage):
    server, port = jetty(stage)
    browse(stage, port, "/page", 16)
    stage.snapshot(**dict.fromkeys("abcdefgh", server))


@state("JettySite")
def backend_stopped(stage):
    backend, backend_port = jetty(stage)
    server, port = jetty(stage, backend_port)
    fetch(port, "/quote")
    stage.freeze(backend)
    send_and_stall(stage, port, get("/quote"), 20)
    (stage.folder / "peer").write_text(f"127.0.0.1:{backend_port}")
    time.sleep(3)
    stage.snapshot(server=server)


@state("JettySite")
def uploads_stall(stage):
    server, port = jetty(stage)
    send_and_stall(stage, port, "POST /upload HTTP/1.1\r\nHost: site\r\nContent-Length: 9000\r\n\r\nthe start", 220)
    time.sleep(3)
    stage.snapshot(server=server)


@state("JettySite")
def search_backtracks(stage):
    server, port = jetty(stage)
    send_and_stall(stage, port, get("/search?tags=" + "a" * 60 + "!"), 1)
    time.sleep(4)
    stage.snapshot(server=server)


@pytest.mark.parametrize("staged", [idle, loaded])
def test_healthy(staged, watched):
    assert findings(staged, "server", watched) == []


def test_backend_stopped(watched):
    finding = only(findings(backend_stopped, "server", watched), "blocked_on_io")
    assert len(finding["threads"]) == 20
    assert "JettySite.askBackend" in told(finding) and (backend_stopped() / "peer").read_text().replace(
        ":", " at port "
    ) in told(finding)


def test_uploads_stall(watched):
    finding = only(findings(uploads_stall, "server", watched), "blocked_on_io")
    assert len(finding["threads"]) > 190 and "POST /upload" in told(finding)


def test_search_backtracks(watched):
    finding = only(findings(search_backtracks, "server", watched), "busy_loop")
    assert len(finding["threads"]) == 1 and "JettySite.handle" in told(finding)


def test_a_selector_that_is_caught_at_work_is_no_busy_loop(watched):
    assert [finding for moment in "abcdefgh" for finding in findings(loaded_moments, moment, watched)] == []
