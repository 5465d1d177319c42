"""HTTP clients, well and badly behaved, for a server on a `Stage`."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

from support.applications import LOOPBACK, PATIENCE


def fetch(port, path, times=1, headers=None):
    with closing(HTTPConnection(LOOPBACK, port, timeout=PATIENCE)) as connection:
        for _ in range(times):
            connection.request("GET", path, headers=headers or {})
            answer = connection.getresponse()
            assert answer.read() is not None and answer.status == 200


def browse(stage, port, path, clients):
    """Fetch the page without pause until the stage ends, which fails if a request has."""
    over = threading.Event()

    def client():
        while not over.is_set():
            fetch(port, path, 20)

    pool = stage.enter_context(ThreadPoolExecutor(clients))
    for _ in range(clients):
        stage.callback(pool.submit(client).result)
    stage.callback(over.set)
    time.sleep(2)


def send_and_stall(stage, port, request, clients):
    """Open connections that send this, and then neither send nor read."""
    for _ in range(clients):
        connection = stage.enter_context(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.settimeout(PATIENCE)
        connection.connect((LOOPBACK, port))
        connection.sendall(request.encode())


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: site\r\n\r\n"
