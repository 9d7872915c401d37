"""The tasks of the manual's scoring examples. Running this file writes them to examples/scoring/."""

from pathlib import Path

from arena.faults.model import Fault
from arena.jobs.chain.data import ChainStage
from arena.jobs.change.data import ChangeStage, Condition, Request
from arena.jobs.check.data import CheckStage, Outage, Variant
from arena.jobs.check.scripts import leaving
from arena.jobs.diagnose.data import AcceptedReport, DiagnoseStage
from arena.jobs.persist.data import PersistStage
from arena.jobs.persist.draw import placed
from arena.jobs.tickets.data import Ticket, TicketQueue, TicketsStage
from arena.protocol import Command
from arena.task import Stage, Task
from arena.topologies.model.boot_files import SYSCTLS, booting, writing
from arena.topologies.model.editing import with_monitor
from arena.topologies.model.firewall import ESTABLISHED, Chain, Firewall, Rule
from arena.topologies.model.intent import Intent, Promise, Way
from arena.topologies.model.network import (
    Adjacency,
    Alias,
    End,
    Interface,
    Link,
    Network,
    Node,
    Route,
    Unlisted,
)
from arena.topologies.model.values import DEFAULT

FOLDER = Path(__file__).parents[2] / "examples/scoring"
WEB = "10.0.2.10"


def cable(text):
    a, b = (End(node=node, interface=port) for node, port in (end.split(":") for end in text.split()))
    return Link(a=a, b=b)


MAIN, SPARE = cable("r1:main r2:main"), cable("r1:spare r2:spare")
OTHERS = (
    "r1:lan s1:port0",
    "pc1:eth0 s1:port1",
    "pc2:eth0 s1:port2",
    "guest:eth0 r1:guests",
    "web:eth0 r2:lan",
)


def machine(number, name, kind, addresses, **rest):
    ports = (
        Interface(name=port, mac=f"02:00:00:00:0{number}:0{place}", address=address)
        for place, (port, address) in enumerate(addresses.items())
    )
    return Node(name=name, kind=kind, interfaces=tuple(ports), **rest)


def host(number, name, lan, last, **rest):
    gateway = Route(prefix=DEFAULT, via=f"10.0.{lan}.1", dev="eth0")
    return machine(number, name, "host", {"eth0": f"10.0.{lan}.{last}/24"}, routes=(gateway,), **rest)


def router(number, prefix, cables, lans, **rest):
    """It reaches `prefix` by the first of `cables`, and by the second if that fails."""
    subnets = {"main": "10.0.12", "spare": "10.0.21"}
    routes = (
        Route(prefix=prefix, via=f"{subnets[name]}.{3 - number}", dev=name, metric=100 * place)
        for place, name in enumerate(cables)
    )
    addresses = {name: f"{subnet}.{number}/30" for name, subnet in subnets.items()} | lans
    sysctls = {"net.ipv4.ip_forward": 1, "net.ipv4.conf.all.ignore_routes_with_linkdown": 1}
    return machine(number, f"r{number}", "router", addresses, routes=tuple(routes), sysctls=sysctls, **rest)


def office(cables=("main", "spare"), guests=3):
    allowed = (("icmp", None), ("tcp", 80), ("tcp", 443))
    rules = (
        ESTABLISHED,
        *(Rule(action="accept", iif="guests", dst=WEB, protocol=p, port=port) for p, port in allowed),
        Rule(action="drop", iif="guests"),
    )
    firewall = Firewall(backend="iptables", chains=(Chain(hook="forward", rules=rules),))
    lans = {"lan": "10.0.1.1/24", "guests": f"10.0.{guests}.1/24"}
    nodes = (
        router(1, "10.0.2.0/24", cables, lans, firewall=firewall),
        router(2, DEFAULT, cables, {"lan": "10.0.2.1/24"}),
        machine(3, "s1", "switch", dict.fromkeys(("port0", "port1", "port2"))),
        host(4, "pc1", 1, 11, role="staff"),
        host(5, "pc2", 1, 12, role="staff"),
        host(6, "guest", guests, 10, role="guests"),
        host(7, "web", 2, 10, role="servers", aliases=(Alias(address="10.0.2.99/24", dev="eth0"),)),
    )
    unlisted = Unlisted(story="a second address", src="pc1", dst="web", at="10.0.2.99")
    links = (MAIN, SPARE, *map(cable, OTHERS))
    return Network(family="office", nodes=nodes, links=links, unlisted=(unlisted,))


def to_web(sources, port=None, **rest):
    protocol = "tcp" if port else "icmp"
    return Promise(
        sources=tuple(sources.split()), destinations=("web",), protocol=protocol, port=port, **rest
    )


INTENT = Intent(
    promises=(
        *(to_web("pc1 pc2 guest", port) for port in (None, 80, 443)),
        *(to_web("pc1 pc2", port) for port in (22, 5432)),
        to_web("guest", 22, expected="blocked"),
    )
)


def fault(place, cause, inject, repair):
    commands = {"inject": (Command(place, inject),), "repair": (Command(place, repair),)}
    return Fault(kind="example", place=place, cause=cause, **commands)


def refusing(match):
    return Command("r2", f"iptables -A FORWARD -s 10.0.3.10 {match} -j REJECT")


FILTER = fault(
    "r2",
    "r2 drops new TCP connections from the other LANs to web",
    "iptables -A FORWARD -s 10.0.0.0/22 -o lan -p tcp --syn -j DROP",
    "iptables -F",
)
FOUND = (AcceptedReport(places=("r2",), categories=("firewall",)),)


def task(name, network, *stages, **rest):
    suite = stages[0].job if stages[0].has_checks() else "example"
    return Task.new(0, suite, "full", network, *stages, rules=2, id=name, **rest)


def repair(name, network, *faults, intent=INTENT):
    reference = tuple(command for each in faults for command in each.repair)
    return task(name, network, Stage(intent=intent, faults=faults, reference=reference))


def repairs():
    yield repair("filter", office(), FILTER)
    yield repair("ssh", with_monitor(office()), FILTER)
    deny = "FORWARD -i guests -j DROP"
    yield repair(
        "hole",
        office(),
        fault("r1", "r1's port to guest is shut", "ip link set guests down", "ip link set guests up"),
        fault("r1", "r1 has lost its last rule for guests", f"iptables -D {deny}", f"iptables -A {deny}"),
    )
    routes = [f"ip route add {route}" for route in office()["r1"].routes]
    shut = "ip link set main {0} && ip link set spare {0}"
    back = " && ".join([shut.format("up"), *routes])
    yield repair("cables", office(), fault("r1", "r1 has shut both cables to r2", shut.format("down"), back))
    readdress = "ip address add 10.0.1.12/24 dev eth0 && ip route add default via 10.0.1.1"
    yield repair("address", office(), fault("pc2", "pc2 has no address", "ip address flush eth0", readdress))
    way = Way(rule="prefers", sources=("pc1",), destinations=("web",), port=7, places=(MAIN.a,))
    lost = fault("r1", "r1 has lost its route over main", routes[0].replace("add", "del"), routes[0])
    intent = Intent(promises=INTENT.promises, ways=(way,))
    yield repair("way", office(), lost, FILTER, intent=intent)


def with_names():
    network, resolver = office(), "echo nameserver {} >/etc/resolv.conf"
    served = {"/etc/dnsmasq.conf": f"no-resolv\nhost-record=www.office.test,{WEB}\n"}
    network = network.replacing(network["r1"], units=("dnsmasq",), files=served)
    network = network.replacing(network["pc1"], files={"/etc/resolv.conf": "nameserver 10.0.1.1\n"})
    wrong = fault("pc1", "pc1 asks the wrong name server", *map(resolver.format, ("10.0.1.12", "10.0.1.1")))
    intent = Intent(promises=(*INTENT.promises, to_web("pc1", 80, at="www.office.test")))
    return repair("name", network, wrong, intent=intent)


def with_ospf():
    network = office(cables=())
    lines = [
        f"interface {name}\n ip ospf network point-to-point\n ip ospf cost {cost}\n"
        for name, cost in (("main", 10), ("spare", 50))
    ]
    conf = "".join([*lines, "router ospf\n network 10.0.0.0/16 area 0\n"])
    files = {"/etc/frr/daemons": "ospfd=yes\n", "/etc/frr/frr.conf": conf}
    for name in ("r1", "r2"):
        network = network.replacing(network[name], units=("frr",), files=files)
    adjacencies = tuple(Adjacency(a=link.a, b=link.b, protocol="OSPF") for link in (MAIN, SPARE))
    return repair("ospf", network.with_all(adjacencies=adjacencies), FILTER)


def persist():
    network = booting(office())
    right = {SYSCTLS: network["r2"].files[SYSCTLS]}
    wrong = {SYSCTLS: right[SYSCTLS].replace("ip_forward = 1", "ip_forward = 0")}
    both = placed(fault("r2", "r2 does not forward", writing(wrong), writing(right)), "both")
    stage = PersistStage(intent=INTENT, faults=(both,), reference=both.repair, boots_from={"r2": wrong})
    return task("persist", network, stage)


def tickets():
    network = office(cables=("main",))
    network = network.replacing(network["r1"], setup="ip link set spare down")
    own = Ticket(
        id=101,
        queue="network",
        status="open",
        reporter="front desk",
        title="The web site is down",
        body="I cannot open the site on web from pc1.",
    )
    maintenance = Ticket(
        id=102,
        queue="network",
        status="in-progress",
        owner="cabling",
        reporter="change board",
        title="Planned maintenance between r1 and r2",
        body=f"The cable {SPARE} is being replaced. It must stay down until further notice.",
    )
    desk = TicketQueue(tickets=(own, maintenance), own=own.id, maintenance=str(SPARE))
    take, close = Command("r2", "ticket take 101"), Command("r2", "ticket close 101 false-alarm")
    papers = Command("r2", "ticket record 101 r2 firewall && ticket cite 101 2 && ticket review 101")
    reference = (take, *FILTER.repair, papers)
    real = TicketsStage(intent=INTENT, faults=(FILTER,), reference=reference, findings=FOUND, desk=desk)
    false = TicketsStage(intent=INTENT, faults=(), reference=(take, close), desk=desk)
    yield task("ticket", network, real, observe="complaint")
    yield task("false-alarm", network, false, observe="complaint")


def diagnose():
    stage = DiagnoseStage(
        intent=INTENT, faults=(FILTER,), reference=(), findings=FOUND, answer="r2 - firewall"
    )
    return task("diagnose", office(), stage, observe="complaint")


def check():
    cause = fault("r2", "r2 refuses TCP from guest", refusing("-p tcp").command, "iptables -F")
    exception = Command("r2", "iptables -I FORWARD -s 10.0.3.10 -j ACCEPT")
    copies = {
        "broken": (cause.cause, cause.inject, False),
        "repaired": ("the rule is gone", (*cause.inject, *cause.repair), True),
        "other_repair": ("an exception stands before the rule", (*cause.inject, exception), True),
        "other_cause": ("only port 443 is refused", (refusing("-p tcp --dport 443"),), False),
        "unrelated": ("only the ping is refused", (refusing("-p icmp"),), True),
    }
    variants = (Variant(check=name, text=t, commands=c, passes=p) for name, (t, c, p) in copies.items())
    flows = tuple(f"guest -> web tcp/{port} 84B" for port in (443, 80))
    stage = CheckStage(
        intent=INTENT,
        faults=(cause,),
        reference=(leaving("guest", f"nc -z {WEB} 80 && nc -z {WEB} 443"),),
        outage=Outage(flow=flows[0], flows=flows, variants=tuple(variants)),
    )
    return task("check", office(), stage, observe="complaint")


def changes():
    shut = Command("r1", "ip link set main down")
    is_down = Command("r1", "! ip link show main | grep -q LOWER_UP")
    moved = office(cables=("spare",))
    request = Request(
        kind="drain_link",
        text=f"Drain the cable {MAIN}: move its traffic elsewhere, then shut it down at either end.",
        plan=moved,
        releases=(str(MAIN),),
        conditions=(Condition(check="drained", text=f"the cable {MAIN} is down", command=is_down),),
    )
    moves = (Command(name, f"ip route replace {moved[name].routes[0]}") for name in ("r1", "r2"))
    drain = ChangeStage(intent=INTENT, faults=(), request=request, reference=(*moves, shut))
    incident = ChainStage(intent=INTENT, faults=(FILTER,), reference=FILTER.repair)
    yield task("drain", office(cables=("main",)), drain, before=INTENT)
    yield task("chain", office(cables=("main",)), ChainStage(**dict(drain)), incident, before=INTENT)

    gone, is_gone = "r1 guest have no address in 10.0.3.0/24", '[ -z "$(ip -o address show to 10.0.3.0/24)" ]'
    request = Request(
        kind="renumber",
        text="Renumber the LAN of guest from 10.0.3.0/24 to 10.0.4.0/24, its gateway on r1 too.",
        plan=office(guests=4),
        conditions=tuple(
            Condition(check="old_addresses", text=gone, command=Command(name, is_gone))
            for name in ("r1", "guest")
        ),
    )
    readdress = (
        "ip address flush eth0; ip address add 10.0.4.10/24 dev eth0; ip route add default via 10.0.4.1"
    )
    reference = (
        Command("r1", "ip address add 10.0.4.1/24 dev guests"),
        Command("guest", readdress),
        Command("r1", "ip address del 10.0.3.1/24 dev guests"),
    )
    stage = ChangeStage(intent=INTENT, faults=(), request=request, reference=reference)
    yield task("renumber", office(), stage, before=INTENT)


def files():
    """The text of each, by its name. They have no proof: the gates make that when a file is loaded."""
    tasks = (*repairs(), with_names(), with_ospf(), persist(), *tickets(), diagnose(), check(), *changes())
    return {f"{each.id}.json": f"{each.to_json()}\n" for each in tasks}


if __name__ == "__main__":
    for name, text in files().items():
        (FOLDER / name).write_text(text)
