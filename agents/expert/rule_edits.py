"""The ways to open a chain to a packet or close it, the one that an operator would try first leading."""

from collections.abc import Iterator
from ipaddress import IPv4Address

from arena.agents.expert.blueprint import Blueprint
from arena.agents.expert.firewall import Chain, Packet, Rule, Ruling
from arena.agents.expert.policy import ANY_PORT

Edit = tuple[str, Chain]


def undone(base: Chain, ruling: Ruling) -> Edit:
    """Without the rule that decided, or else with the other policy."""
    if ruling.rule:
        return ruling.chain.without(ruling.rule)
    return base.with_policy("drop" if ruling.action == "accept" else "accept")


def permissions(chain: Chain) -> int:
    return sum(rule.action == "accept" for rule in chain.rules)


def _narrowed(blueprint: Blueprint, chain: Chain, rule: Rule) -> Edit:
    """In place of a deny rule, one for each two LANs in it that must be kept apart."""
    commands = []
    for src, dst in blueprint.policy.walls:
        if rule.covers(str(src[1]), str(dst[1])):
            command, chain = chain.with_rule("drop", rule, src=str(src), dst=str(dst))
            commands.append(command)
    command, chain = chain.without(rule)
    return "; ".join([*commands, command]), chain


def openings(blueprint: Blueprint, base: Chain, ruling: Ruling) -> Iterator[Edit]:
    _, packet, chain, rule = ruling
    is_stateless = permissions(base) and not any(each.names("state") for each in base.rules)
    if packet.state == "established" and is_stateless:
        yield base.with_rule("accept", base.rules[0], state="established,related")
    yield undone(base, ruling)
    if rule and rule.removal and not rule.names("protocol"):
        yield _narrowed(blueprint, chain, rule)
    if ANY_PORT not in (packet.sport, packet.dport):
        if lan := blueprint.subnets.get(packet.src):
            yield base.with_exception(packet._replace(src=str(lan)), "accept")
        yield base.with_exception(packet, "accept")


def wall(blueprint: Blueprint, base: Chain, packet: Packet) -> Edit | None:
    """A deny rule for the packet's two LANs, below the exceptions and above any general permission."""
    broad = (
        rule
        for rule in base.rules
        if rule.action == "accept"
        and not (rule.names("state") or rule.names("dport"))
        and rule.covers(packet.src, packet.dst)
    )
    for src, dst in blueprint.policy.walls:
        if IPv4Address(packet.src) in src and IPv4Address(packet.dst) in dst:
            return base.with_rule("drop", next(broad, None), src=str(src), dst=str(dst))
    return None
