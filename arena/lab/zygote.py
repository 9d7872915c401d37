"""The warm process from which sandboxes are forked. It lives as long as its client does."""

import gc
import resource
import signal
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from mininet.util import numCores

from arena.errors import ArenaError
from arena.lab import server
from arena.lab.clock.sleepers import waiting_calls
from arena.lab.daemons.base import DAEMONS
from arena.lab.sandbox import fork, seccomp, traps
from arena.lab.settle import neighbour_lock


def main(requests: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the keepers
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)  # `nohup` or `&` would have every command ignore them
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # a lab holds ten for each node
    numCores()  # Mininet starts a process for this, once
    seccomp.program()
    traps.compiled()
    waiting_calls()
    len(DAEMONS)  # imports them, which a sandbox cannot
    neighbour_lock.baton()
    gc.freeze()  # a collection in a child would copy every shared page
    gc.set_threshold(20_000)  # a round makes thousands of objects, and few cycles
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        with Connection(descriptors[0]) as client:
            try:
                fork.spawn(client, server.serve, requests)
            except OSError as error:
                with suppress(OSError):
                    client.send(ArenaError(f"cannot fork a sandbox ({error.strerror}); use fewer --workers"))


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
