"""What belongs to this machine, and to the private networks around it."""

import errno
import socket
from collections.abc import Iterator
from ipaddress import IPv6Address, IPv6Network, ip_address, ip_network

lazy import psutil

# Not the ranges for examples and benchmarks: VPNs and caches use those to stand in for public hosts.
_PRIVATE = [
    ip_network(each)
    for each in (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7", "fec0::/10"),
        *("0.0.0.0/8", "127.0.0.0/8", "::/96", "224.0.0.0/3", "ff00::/8", "64:ff9b:1::/48"),
        *("169.254.0.0/16", "fe80::/10", "192.0.0.0/24", "168.63.129.16/32"),  # clouds' metadata is here
    )
]
_NAT64 = IPv6Network("64:ff9b::/96")


def is_private(text: str) -> bool:
    """This machine's own public address counts too, as no firewall stands before it."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        translated = ip_address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    own = (each.address for device in psutil.net_if_addrs().values() for each in device)
    return any(address in network for network in _PRIVATE) or str(address) in own


def loopback_in_use(port: int) -> Iterator[str]:
    """This machine's loopback addresses at which a server holds the port. None of them is contacted."""
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((address, port))
        except OSError as error:
            # Only root can ask about a low port.
            if error.errno == errno.EADDRINUSE or (error.errno == errno.EACCES and family == socket.AF_INET):
                yield address
