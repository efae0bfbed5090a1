"""A proxy on loopback between a browser and the service, which loses what a test tells it to."""

import re
import select
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class LossyProxy(ThreadingTCPServer):
    """A request's fate is that of the first pattern in `fates` that its "METHOD /path" line matches.

    refused    it never reaches the service
    lost       the service carries it out, and the connection closes in place of the answer
    silent     the same, but the connection stays open
    late       the connection closes, and the request reaches the service only at `deliver_late`
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, service):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = ("127.0.0.1", service.port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.fates, self.late, self.sockets_are_dead = {}, [], False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def fail_at(self, pattern, fate="lost"):
        """That request meets its fate, and no other call gets through until `mend`."""
        self.fates = {pattern: fate, r"\w+ /v1/": "refused"}

    def mend(self):
        self.fates = {}

    def deliver_late(self):
        self.exchange(self.late[0])

    def exchange(self, request):
        with socket.create_connection(self.target) as service, service.makefile("rb") as answer:
            service.sendall(request)
            return answer.read()


class _Relay(BaseRequestHandler):
    def handle(self):
        with suppress(OSError), self.request.makefile("rb") as incoming:
            head = b""
            while not head.endswith(b"\r\n\r\n"):
                if not (line := incoming.readline()):
                    return
                head += line
            if b"upgrade: websocket" in head.lower():
                self._relay_socket(head)
                return
            length = re.search(rb"(?i)\ncontent-length: (\d+)", head)
            body = incoming.read(int(length[1])) if length else b""
            # One request a connection: a browser would by itself repeat one that fails on a used connection.
            self._relay_request(head.replace(b"Connection: keep-alive", b"Connection: close") + body)

    def _relay_request(self, request):
        proxy, line = self.server, request.partition(b" HTTP/")[0].decode()
        match next((fate for pattern, fate in proxy.fates.items() if re.match(pattern, line)), None):
            case None:
                self.request.sendall(proxy.exchange(request))
            case "lost":
                proxy.exchange(request)
            case "silent":
                proxy.exchange(request)
                self.request.recv(1)
            case "late":
                proxy.late.append(request)

    def _relay_socket(self, handshake):
        with socket.create_connection(self.server.target) as service:
            service.sendall(handshake)
            other = {service: self.request, self.request: service}
            while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                if not self.server.sockets_are_dead:
                    other[source].sendall(data)
