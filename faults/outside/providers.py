"""Mistakes on a provider's router, to which nobody of ours can log in."""

from collections.abc import Iterator
from random import Random

from arena.faults.mutation.frr import Frr
from arena.faults.mutation.lines import LANGUAGES, Edit, Line
from arena.faults.outside.model import Outside, outside
from arena.protocol import Command
from arena.topologies.model.frr_conf import PATH, UNICAST
from arena.topologies.model.network import Link, Network


def _circuits(network: Network) -> Iterator[Link]:
    for ours, theirs in network.cable_ends():
        near, far = network[ours.node], network[theirs.node]
        if far.is_foreign and far.asn and near.asn and not near.is_foreign:
            yield Link(a=ours, b=theirs)


def _configured(network: Network, link: Link, setting: str, cause: str, *within: str) -> Outside:
    """`setting` is for the provider's session with us."""
    frr, provider = LANGUAGES[Frr.name], network[link.b.node]
    text = f"neighbor {network[link.a.node].interface(link.a.interface).ip} {setting}"
    section = f"router bgp {provider.asn}", *within
    last = [each.text for each in frr.read(provider) if each.section == section][-1]
    edit = Edit(None, Line(provider.name, frr, PATH, section, text, last))
    inject, mending = frr.injecting([edit], ()), frr.applying([~edit], ())
    commands = (Command(provider.name, inject),), (Command(provider.name, mending),)
    return Outside(link, f"the provider {provider.name} {cause}", *commands, (provider.name,))


@outside()
def provider_shuts_session(network: Network, rng: Random) -> Iterator[Outside]:
    """A provider has shut its session with us, and all is right on our side."""
    for link in _circuits(network):
        peer = network[link.b.node].interface(link.b.interface).ip
        asking = (
            f"ping -c1 -W1 {peer} && vtysh -c 'show bgp neighbors {peer}' | grep 'BGP state' | grep -v Estab"
        )
        found = _configured(network, link, "shutdown", f"has shut its session with {link.a.node}")
        yield found._replace(proof=f'ssh {link.a.node} "{asking}"', shows="BGP state")


@outside()
def provider_refuses_our_routes(network: Network, rng: Random) -> Iterator[Outside]:
    """A provider filters out what we announce, so that traffic to us takes the other one."""
    for link in _circuits(network):
        # A list that does not exist permits nothing.
        yield _configured(
            network, link, "filter-list HOLD in", f"refuses what {link.a.node} announces", UNICAST
        )


@outside()
def provider_drops_traffic(network: Network, rng: Random) -> Iterator[Outside]:
    """A provider keeps its session and its routes, and forwards nothing that we hand it."""
    for link in _circuits(network):
        name = link.b.node
        chain = f"chain c {{ type filter hook forward priority 0; iifname {link.b.interface} drop; }}"
        yield Outside(
            link,
            f"the provider {name} drops the traffic that {link.a.node} hands it",
            (Command(name, f"nft 'table ip outage {{ {chain}; }}'"),),
            (Command(name, "nft delete table ip outage"),),
            (name,),
        )
