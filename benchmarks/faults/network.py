"""Several hosts on one machine: network namespaces on a bridge, with links that can be cut.

The bridge has a namespace of its own, and no host has a route beyond it, so the machine's network is never
touched. This needs root, iproute2 and nftables.
"""

import ctypes
import subprocess
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self
from uuid import uuid4

INTERFACE, SUBNET = "eth0", "192.168.77"
# Packets are dropped as they arrive. If they were dropped as they left, their sender would be told.
RULES = """table ip cuts {
    set peers { type ipv4_addr; }
    chain input { type filter hook input priority 0; ip saddr @peers drop; }
}"""
CLONE_NEWNET = 0x40000000


class Host(NamedTuple):
    """An address, in a namespace. With none, it is this machine's own."""

    address: str
    namespace: str | None = None

    def command(self, *words: str | Path) -> list[str]:
        """The command that runs a program on this host."""
        assert self.namespace
        return ["ip", "netns", "exec", self.namespace, *map(str, words)]

    def enter(self) -> None:
        """Move the calling thread here, with the threads that it starts afterwards."""
        if self.namespace:
            with Path("/run/netns", self.namespace).open() as file:
                # Python has `os.setns` only from 3.12.
                if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), CLONE_NEWNET):
                    raise OSError(ctypes.get_errno(), f"Cannot enter {self.namespace}")


LOOPBACK = Host("127.0.0.1")


class Network:
    """A bridge and its hosts, until the context ends. Their processes must have ended by then."""

    def __init__(self) -> None:
        self.hosts: list[Host] = []
        self._bridge = f"dmp-{uuid4().hex[:12]}"
        self._cut: set[Host] = set()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            undo.push(self)
            self._add_namespace(self._bridge)
            _ip(self._bridge, "link add name bridge0 up type bridge")
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def add_host(self) -> Host:
        number = len(self.hosts) + 1
        name = f"{self._bridge}-{number}"
        self._add_namespace(name)
        pair = f"type veth peer name {INTERFACE} netns {name}"
        _ip(self._bridge, f"link add name port{number} master bridge0 up {pair}")
        host = Host(f"{SUBNET}.{number}", name)
        _ip(
            name,
            f"address add {host.address}/24 dev {INTERFACE}",
            f"link set {INTERFACE} up",
            "link set lo up",
        )
        _nft(host, RULES)
        self.hosts.append(host)
        return host

    def cut(self, one: Host, other: Host) -> None:
        """Silently drop every packet between two hosts."""
        for host, peer in ((one, other), (other, one)):
            self._cut.add(host)
            _nft(host, f"add element ip cuts peers {{ {peer.address} }}")

    def restore(self) -> None:
        """Undo every cut."""
        while self._cut:
            _nft(self._cut.pop(), "flush set ip cuts peers")

    def _add_namespace(self, name: str) -> None:
        _run(["ip", "netns", "add", name])
        self._cleanup.callback(_run, ["ip", "netns", "delete", name])


@cache
def why_no_network() -> str | None:
    """What keeps this process from making hosts, if anything."""
    try:
        with Network() as network:
            network.add_host()
    except OSError as error:
        return str(error)
    return None


def _ip(namespace: str, *lines: str) -> None:
    _run(["ip", "-netns", namespace, "-batch", "-"], "\n".join(lines))


def _nft(host: Host, rules: str) -> None:
    _run(host.command("nft", "--file", "-"), rules)


def _run(command: list[str], text: str = "") -> None:
    ended = subprocess.run(command, input=text + "\n", capture_output=True, text=True)
    if ended.returncode:
        raise OSError(f"{' '.join(command)}: {ended.stderr.strip()}")
