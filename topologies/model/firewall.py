"""A node's packet filter, and how iptables and nftables spell it."""

from collections.abc import Iterable
from typing import Literal

from arena.protocol import Frozen, Transport
from arena.topologies.model.values import Name, Port, Prefix

Hook = Literal["input", "forward", "output"]
Backend = Literal["iptables", "nftables"]
BACKENDS: tuple[Backend, ...] = ("iptables", "nftables")
LOADERS = {"iptables": ["iptables-restore"], "nftables": ["nft", "-f", "-"]}  # they read their standard input
RULESETS: dict[Backend, str] = {"nftables": "/etc/nftables.conf", "iptables": "/etc/iptables/rules.v4"}


def loading(backend: Backend) -> str:
    """The command that loads its saved ruleset."""
    return f"{' '.join(LOADERS[backend])} <{RULESETS[backend]}"


class Rule(Frozen):
    action: Literal["accept", "drop", "reject"]
    iif: Name | None = None
    src: Prefix | None = None
    dst: Prefix | None = None
    protocol: Transport | None = None
    port: Port | None = None
    established: bool = False
    min_length: Port | None = None

    def iptables(self) -> str:
        return _joined(
            self.iif and f"-i {self.iif}",
            self.src and f"-s {self.src}",
            self.dst and f"-d {self.dst}",
            self.protocol and f"-p {self.protocol}",
            self.port and f"--dport {self.port}",
            self.established and "-m conntrack --ctstate RELATED,ESTABLISHED",
            self.min_length and f"-m length --length {self.min_length}:65535",
            f"-j {self.action.upper()}",
        )

    def nftables(self) -> str:
        transport = f"{self.protocol} dport {self.port}" if self.port else f"ip protocol {self.protocol}"
        return _joined(
            self.iif and f"iifname {self.iif}",
            self.src and f"ip saddr {self.src}",
            self.dst and f"ip daddr {self.dst}",
            self.protocol and transport,
            self.established and "ct state established,related",
            self.min_length and f"ip length >= {self.min_length}",
            f"counter {self.action}",
        )


ESTABLISHED = Rule(action="accept", established=True)


class Chain(Frozen):
    hook: Hook
    policy: Literal["accept", "drop"] = "accept"
    rules: tuple[Rule, ...] = ()


class Firewall(Frozen):
    backend: Backend
    chains: tuple[Chain, ...] = ()

    def chain(self, hook: Hook) -> Chain:
        return next((chain for chain in self.chains if chain.hook == hook), Chain(hook=hook))

    def with_chain(self, new: Chain) -> "Firewall":
        chains = {chain.hook: chain for chain in self.chains} | {new.hook: new}
        return Firewall(backend=self.backend, chains=tuple(chains.values()))

    def with_rules(self, hook: Hook, rules: Iterable[Rule]) -> "Firewall":
        return self.with_chain(Chain(hook=hook, policy=self.chain(hook).policy, rules=tuple(rules)))

    def command(self) -> str:
        return f"{' '.join(LOADERS[self.backend])} <<'END'\n{self.ruleset()}END"

    def ruleset(self) -> str:
        """Text that replaces the whole filter table in one transaction."""
        if self.backend == "iptables":
            lines = ["*filter", *(f":{c.hook.upper()} {c.policy.upper()}" for c in self.chains)]
            lines += [f"-A {c.hook.upper()} {rule.iptables()}" for c in self.chains for rule in c.rules]
            return "\n".join([*lines, "COMMIT\n"])
        lines = ["add table inet filter", "delete table inet filter", "table inet filter {"]
        for chain in self.chains:
            lines.append(f"chain {chain.hook} {{")
            lines.append(f"type filter hook {chain.hook} priority 0; policy {chain.policy};")
            lines += [*(rule.nftables() for rule in chain.rules), "}"]
        return "\n".join([*lines, "}\n"])


def _joined(*words: str | int | None) -> str:
    return " ".join(str(word) for word in words if word)
