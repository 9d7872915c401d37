"""The bash that brings one machine to its plan, whatever state it is in."""

from collections.abc import Collection, Iterable, Iterator
from ipaddress import IPv4Interface, IPv4Network
from typing import Literal

from arena.agents.baselines.rewrite.filtering import firewall
from arena.agents.baselines.rewrite.routing import Table
from arena.agents.baselines.rewrite.site import Site
from arena.protocol import Machine

Sort = Literal["addresses", "routes", "rules", "neighbours", "taps", "firewall"]

_RETURNED = 250  # the table for packets that come back from the primary next hop
_SAVED = "/etc/network/rewrite.sh"


def _batch(tool: str, lines: Iterable[str]) -> list[str]:
    """Most of the deletions find nothing, so it goes on after an error."""
    return [f"{tool} -force -batch - <<'BATCH'", *lines, "BATCH"]


def _settings(machine: Machine, ports: Iterable[str]) -> str:
    values = {"ip_default_ttl": 64, "icmp_echo_ignore_all": 0, "conf/all/promote_secondaries": 1}
    for port in ("all", *ports):
        values[f"conf/{port}/rp_filter"] = 0
        if machine.kind == "router":
            values |= {f"conf/{port}/forwarding": 1, f"conf/{port}/ignore_routes_with_linkdown": 1}
    return "sysctl -qw " + " ".join(f"net/ipv4/{key}={value}" for key, value in values.items())


def _links(site: Site, machine: Machine, ports: Iterable[str]) -> Iterator[str]:
    bridge = site.plan.bridge
    is_bridge = machine.kind == "switch" and "openvswitch-switch" not in site.plan.daemons
    if is_bridge:
        yield from (f"link add {bridge} type bridge mcast_snooping 0", f"link set {bridge} up")
    for port in ports:
        yield f"link set {port} up mtu {site.plan.mtu} arp on"
        if is_bridge:  # a port that leaves forgets its settings and its fixed entries
            yield from (f"link set {port} nomaster", f"link set {port} master {bridge}")


def _flushes(machine: Machine, ports: Collection[str], flushed: Collection[Sort]) -> Iterator[str]:
    if "addresses" in flushed:
        kept = " ".join(f"-e {address}" for address in ("127.0.0.1/8", *machine.addresses.values()))
        yield f"""ip -o -4 address | awk '{{print "address del", $4, "dev", $2}}' | grep -vwF {kept} |"""
        yield "ip -force -batch -"
    if "routes" in flushed:
        yield "ip -4 route flush table main"
    if "rules" in flushed:
        yield "ip rule flush"
    for port in ports:
        if "neighbours" in flushed:
            yield f"ip neigh flush dev {port} nud permanent"
        if "taps" in flushed:
            yield f"tc qdisc del dev {port} ingress"


def _unpinned(site: Site, machine: Machine) -> Iterator[str]:
    """One command each, since a batch ends at the first entry that is not there."""
    planned = [IPv4Interface(each).ip for other in site.plan.machines for each in other.addresses.values()]
    for dev, own in machine.addresses.items():
        yield from (f"ip neigh del {ip} dev {dev}" for ip in planned if ip in IPv4Interface(own).network)


def _claims(site: Site, machine: Machine) -> Iterator[str]:
    """Deletes whatever could take a planned address's traffic. Unlisted traffic is at other addresses."""
    own = {dev: IPv4Interface(address) for dev, address in machine.addresses.items()}
    for dev, address in own.items():
        others = (length for length in range(1, 33) if length != address.network.prefixlen)
        yield from (f"address del {address.ip}/{length} dev {dev}" for length in others)
    for other in (other for other in site.plan.machines if other is not machine):
        yield from (f"address flush to {IPv4Interface(each).ip}/32" for each in other.addresses.values())
    hosts = [site.first[name] for name in site.hosts]
    parts = (
        IPv4Network((host.ip, length), strict=False)
        for host in hosts
        for length in range(host.network.prefixlen + 1, 33)
    )
    yield from (f"route del {part}" for part in dict.fromkeys(parts))
    yield from (f"route del default table {table}" for table in range(1, _RETURNED))
    yield from ("rule del pref 0 prohibit", "rule add pref 32766 lookup main protocol kernel")
    yield from (f"rule del to {lan} prohibit" for lan in site.lans)
    yield from (f"rule add pref 2 to {host.ip} lookup main" for host in hosts)


def _routes(site: Site, machine: Machine, table: Table) -> Iterator[str]:
    own = {dev: IPv4Interface(address) for dev, address in machine.addresses.items()}
    for dev, address in own.items():
        yield f"route replace {address.network} dev {dev} proto kernel src {address.ip}"
    if machine.gateway:
        remote = [lan for lan in site.lans if all(lan != address.network for address in own.values())]
        way = f"via {machine.gateway} src {site.first[machine.name].ip}"
        yield from (f"route replace {to} {way}" for to in ("default", *remote))
    for lan, (primary, backup) in table.items():
        for prefix in filter(None, (lan, site.former.get(lan))):
            yield f"route replace {prefix} via {primary.via} dev {primary.dev}"
        if backup:
            yield f"route replace {lan} via {backup.via} dev {backup.dev} metric 1"
            yield f"route replace {lan} via {backup.via} dev {backup.dev} table {_RETURNED}"
            yield f"rule add pref 1 to {lan} iif {primary.dev} lookup {_RETURNED}"


def script(site: Site, machine: Machine, table: Table, flushed: Collection[Sort]) -> str:
    """`table` has a router's routes, and `flushed` the sorts of configuration that are wiped."""
    ports = list(site.plan.peers(machine.name))
    addresses = [f"address add {address} dev {dev}" for dev, address in machine.addresses.items()]
    lines = [*firewall(site, machine.name, "firewall" in flushed), _settings(machine, ports)]
    lines += _batch("tc", (f"qdisc del dev {port} root" for port in ports))
    lines += _batch("ip", [*_links(site, machine, ports), *addresses])
    lines += [*_flushes(machine, ports, flushed), *_unpinned(site, machine)]
    if machine.addresses:
        lines += _batch("ip", [*_claims(site, machine), *_routes(site, machine, table)])
    return "\n".join(["{", *lines, "} >/dev/null 2>&1"])


def saved(site: Site, machine: Machine, text: str) -> str:
    """Makes the script the end of every boot, and boots, which also undoes what is wrong only live."""
    ports = " ".join(site.plan.peers(machine.name)) if machine.addresses else ""
    stanza = f"auto {ports} rewrite\niface rewrite inet manual\nbridge_ports none\npost-up bash {_SAVED}"
    return (
        f"cat >{_SAVED} <<'SCRIPT'\n{text}\nSCRIPT\n"
        f"cat >>/etc/network/interfaces <<'STANZA'\n{stanza}\nSTANZA\nsystemctl restart networking"
    )
