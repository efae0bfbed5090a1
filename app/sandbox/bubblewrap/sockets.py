"""Opens the gate's sockets inside a new sandbox's network, hands them to the worker, and lets the program go.

Only a process with one thread can enter a user namespace, so this runs in a fork of the reaper: see `Helper`.
A socket stays in the network where it was made, so nothing has to stay behind to relay. Every start waits for
this, so it imports next to nothing.
"""

import _socket
import _struct
import ctypes
import os

CLONE_NEWUSER, CLONE_NEWNET, NS_GET_USERNS = 0x10000000, 0x40000000, 0xB701
RTM_NEWADDR, RTM_NEWROUTE, REQUEST_TO_CREATE = 20, 24, 0x405
IP_FREEBIND, SO_ATTACH_FILTER, LOOPBACK = 15, 26, 1
SPARES = 4  # for registries on ports of their own, which are found out later
# A packet filter that keeps a reset with sequence number 0: the kernel's answer at a closed port.
REFUSALS = (
    (0xB1, 0, 0, 0),  # skip the IP header
    (0x50, 0, 0, 13),
    (0x15, 0, 3, 0x14),  # RST and ACK?
    (0x40, 0, 0, 4),
    (0x15, 0, 1, 0),  # sequence number 0?
    (0x06, 0, 0, 64),  # keep
    (0x06, 0, 0, 0),  # drop
)


def main(info: int, go: int, channel: int, own_address: str, places: list[tuple[str, int]]) -> None:
    said = b""
    while b"}" not in said:
        said += os.read(info, 4096)
    enter_network_of(int(said.partition(b'"child-pid":')[2].split()[0].rstrip(b",")))
    add_address(own_address)
    keep_all_addresses_inside()
    opened = [bound("127.0.0.1", 53, _socket.SOCK_DGRAM), watcher()]
    for address in {address for address, _ in places if ":" in address and address != "::1"}:
        add_address(address)
    for address, port in places:
        opened.append(bound(address, port, _socket.SOCK_STREAM))
        opened[-1].listen(512)
    opened += [unbound(_socket.AF_INET, _socket.SOCK_STREAM) for _ in range(SPARES)]
    worker = _socket.socket(fileno=channel)
    for start in range(0, len(opened), 200):
        numbers = b"".join(_struct.pack("i", each.fileno()) for each in opened[start : start + 200])
        worker.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)])
    os.write(go, b".")


def enter_network_of(pid: int) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    owner = libc.ioctl(network, NS_GET_USERNS)
    if owner < 0 or libc.setns(owner, CLONE_NEWUSER) or libc.setns(network, CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def add_address(address: str) -> None:
    """With none but loopback's, some programs take themselves to be offline."""
    family = family_of(address)
    packed = _socket.inet_pton(family, address)
    header = _struct.pack("BBBBI", family, 8 * len(packed), 0, 0, LOOPBACK)
    configure(RTM_NEWADDR, header + _struct.pack("HH", 4 + len(packed), 2) + packed)


def keep_all_addresses_inside() -> None:
    """As `ip route add local default dev lo table main`. There is no other device."""
    header = _struct.pack("8BI", _socket.AF_INET, 0, 0, 0, 254, 4, 254, 2, 0)
    configure(RTM_NEWROUTE, header + _struct.pack("HHI", 8, 4, LOOPBACK))


def configure(kind: int, request: bytes) -> None:
    kernel = _socket.socket(_socket.AF_NETLINK, _socket.SOCK_RAW)
    kernel.send(_struct.pack("IHHII", 16 + len(request), kind, REQUEST_TO_CREATE, 0, 0) + request)
    if error := -_struct.unpack_from("i", kernel.recv(4096), 16)[0]:
        raise OSError(error, os.strerror(error))


def bound(address: str, port: int, kind: int) -> _socket.socket:
    opened = unbound(family_of(address), kind)
    opened.bind((address, port))
    return opened


def unbound(family: int, kind: int) -> _socket.socket:
    opened = _socket.socket(family, kind)
    opened.setsockopt(_socket.SOL_IP, IP_FREEBIND, 1)  # no device has the address that it will get
    return opened


def watcher() -> _socket.socket:
    opened = _socket.socket(_socket.AF_INET, _socket.SOCK_RAW, _socket.IPPROTO_TCP)
    program = ctypes.create_string_buffer(b"".join(_struct.pack("HBBI", *each) for each in REFUSALS))
    described = _struct.pack("HP", len(REFUSALS), ctypes.addressof(program))
    opened.setsockopt(_socket.SOL_SOCKET, SO_ATTACH_FILTER, described)
    return opened


def family_of(address: str) -> int:
    return _socket.AF_INET6 if ":" in address else _socket.AF_INET
