"""A private network namespace in which every address is local, and small servers to put in it."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import pytest

from app.sandbox.bubblewrap.sockets import keep_all_addresses_inside
from tests.support.real_agents import own_loopback

PUBLIC, PRIVATE = "203.0.113.7", "10.0.0.7"


@contextmanager
def island():
    """For this thread and all that it starts. Nothing in it can reach a real host."""
    with own_loopback() as private:
        if not private:
            pytest.skip("a network namespace needs root on Linux")
        keep_all_addresses_inside()
        yield


class _Serving:
    daemon_threads, allow_reuse_address, request_queue_size = True, True, 128

    def __init__(self, reply, port=0, address="0.0.0.0"):
        self.reply, self.heard = reply, []
        super().__init__((address, port), None)
        self.port = self.server_address[1]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Tcp(_Serving, socketserver.ThreadingTCPServer):
    """`reply` gets each connection, and the list `heard` to add to."""

    connections = 0

    def finish_request(self, connection, _address):
        self.connections += 1
        with suppress(OSError):
            self.reply(connection, self.heard)


class Udp(_Serving, socketserver.UDPServer):
    def finish_request(self, request, address):
        self.heard.append(request[0])
        if answer := self.reply(request[0]):
            request[1].sendto(answer, address)


def read_head(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head.decode()


def web_page(connection, heard):
    heard.append(read_head(connection))
    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nConnection: close\r\n\r\nhello")


def relay(one, other):
    def pour(source, target):
        with suppress(OSError):
            while chunk := source.recv(65536):
                target.sendall(chunk)
            target.shutdown(socket.SHUT_WR)

    back = threading.Thread(target=pour, args=(other, one), daemon=True)
    back.start()
    pour(one, other)
    back.join()
