"""A ping over IPv6, held to the same proof as one over IPv4. The kernel does the checksums here."""

import socket
from contextlib import suppress

from arena.lab.kernel import linux
from arena.lab.kernel.namespace import Namespace
from arena.lab.probe.listener import Listener

_REQUEST, _REPLY = b"\x80\0\0\0", b"\x81\0\0\0"


def _open(namespace: Namespace) -> socket.socket:
    opened = namespace.open_socket(socket.SOCK_RAW, socket.IPPROTO_ICMPV6, socket.AF_INET6)
    opened.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)
    return opened


def ping6(
    number: int,
    payloads: tuple[bytes, bytes],
    source: Namespace,
    target: Namespace,
    address: str,
    listener: Listener,
) -> tuple[bool, bool]:
    """Whether it arrived, and whether it was answered."""
    packed, arrived = socket.inet_pton(socket.AF_INET6, address), False
    first, second = payloads
    with _open(source) as asker, _open(target) as asked, suppress(OSError):
        asker.setsockopt(socket.IPPROTO_IPV6, linux.IPV6_DONTFRAG, 1)
        asker.sendto(_REQUEST + (number + 1).to_bytes(2) + b"\0\1" + first, (address, 0))
        request = listener.expect(lambda: asked.recvmsg(2048, 64), lambda got: got[0][8:] == first)
        arrived = request is not None
        if request and request[1][0][2][:16] == packed and not target.ignores_pings6():
            as_itself = socket.IPPROTO_IPV6, socket.IPV6_PKTINFO, packed + bytes(4)
            asked.sendmsg([_REPLY + request[0][4:8] + second], [as_itself], 0, request[3])
            reply = listener.expect(lambda: asker.recvfrom(2048), lambda got: got[0][8:] == second)
            return True, reply is not None and reply[0][:1] == _REPLY[:1] and reply[1][0] == address
    return arrived, False
