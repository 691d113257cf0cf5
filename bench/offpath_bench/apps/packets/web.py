"""The load balancer's built-in workload: HTTP servers and clients on this machine's loopback."""

import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

_TIMEOUT_S = 60


class _Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        lines = iter(self.rfile.readline, b"")
        asked = next(lines, b"").strip()
        next((line for line in lines if not line.strip()), None)
        body = b"%d %s" % (self.connection.getsockname()[1], asked)
        self.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + body)


class _Server(socketserver.TCPServer):
    request_queue_size = 128


@contextmanager
def servers(count: int) -> Iterator[str]:
    """As for `--servers`. Each answers with its port and the request's line."""
    with ExitStack() as stack:
        own = [stack.enter_context(_Server(("127.0.0.1", 0), _Handler)) for _ in range(count)]
        for server in own:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
        yield ",".join(f"127.0.0.1:{server.server_address[1]}" for server in own)


def fetch(port: int, path: str) -> bytes:
    with socket.create_connection(("127.0.0.1", port), _TIMEOUT_S) as connection:
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: example.org\r\n\r\n".encode())
        return connection.makefile("rb").read()


def load(port: int, duration_s: float, clients: int = 4) -> float:
    """Connections per second. Raises `OSError` if one gets another's answer, or none."""
    began = time.monotonic()

    def call(client: int) -> int:
        count = 0
        while time.monotonic() < began + duration_s:
            count += 1
            if f"/{client}/{count} ".encode() not in fetch(port, f"/{client}/{count}"):
                raise OSError("a connection got no answer")
        return count

    with ThreadPoolExecutor(clients) as threads:
        return sum(threads.map(call, range(clients))) / (time.monotonic() - began)
