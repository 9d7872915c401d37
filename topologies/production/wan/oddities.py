"""Traffic that the brief does not list. It rests on lines that look as if they could go."""

from collections.abc import Callable

from arena.topologies.model.frr_conf import UNICAST
from arena.topologies.model.network import Unlisted
from arena.topologies.production.builder import Machine
from arena.topologies.production.wan.circuits import static_route
from arena.topologies.production.wan.core import REFLECTED, Core
from arena.topologies.production.wan.filters import allow
from arena.topologies.production.wan.internet import Internet
from arena.topologies.production.wan.plan import Plan, Site, address_of, nth
from arena.topologies.production.wan.ruleset import Rule, Ruleset


class Oddities:
    def __init__(self, plan: Plan, core: Core, internet: Internet) -> None:
        self._plan, self._core, self._internet, self._rng = plan, core, internet, plan.rng
        self._centre = plan.of_kind("data centre")[0]
        self._spare = iter(self._rng.sample(range(100, 250), 4))  # addresses on the probes' LANs

    def add(self) -> None:
        optional: list[Callable[[], None]] = [
            self._subnet_behind_a_host,
            self._refused_subnet,
            self._outbound_exception,
            self._port_forward,
            self._database_exception,
            self._null_route,
            self._prohibited_port,
            self._guests_printer,
            self._partners_upload,
        ]
        always = [self._old_server_address, self._second_subnet, self._allow_list]
        unsaved = [self._unsaved_route, self._unsaved_announcement, self._unsaved_entry]
        for add in (*always, *unsaved, *self._rng.sample(optional, self._rng.randint(5, len(optional)))):
            add()

    def _note(self, story: str, src: Machine, dst: Machine, service: str = "icmp", **rest: object) -> None:
        protocol, _, port = service.partition("/")
        flow = {"src": src.name, "dst": dst.name, "protocol": protocol, "port": port or None}
        self._plan.builder.unlisted.append(Unlisted.model_validate({"story": story, **flow, **rest}))

    def _desk(self, away_from: Site | None = None) -> Machine:
        sites = (site for site in self._plan.sites if site is not away_from)
        return self._rng.choice([host for site in sites for host in site.hosts("staff")])

    def _office(self, kind: str) -> tuple[Site, Machine]:
        site = self._rng.choice(self._plan.of_kind(kind))
        return site, self._rng.choice(site.hosts("staff"))

    def _alias(self, host: Machine, subnet: str, length: int = 32) -> str:
        address = nth(subnet, self._rng.randint(5, 60))
        host.setup.append(f"ip address add {address}/{length} dev {'lo' if length == 32 else 'eth0'}")
        return address

    def _probes_alias(self, probe: Machine) -> str:
        address = nth(probe.interfaces[0].subnet, next(self._spare))
        probe.setup.append(f"ip address add {address}/24 dev eth0")
        return address

    def _reflect(self, prefix: str) -> None:
        for reflector in self._core.reflectors:
            reflector.prefix_list(REFLECTED, [prefix])

    def _admit(self, site: Site, prefix: str) -> None:
        for router, purpose in (check for way in site.checks for check in way):
            router.prefix_list(purpose, [prefix])
        self._reflect(prefix)

    def _on_the_lan(self, site: Site, host: Machine, subnet: str) -> str:
        site.routers[0].setup.append(
            f"ip address add {nth(subnet, 1)}/24 dev {site.lans['staff'].ports[0].interface}"
        )
        return self._alias(host, subnet, 24)

    def _old_server_address(self) -> None:
        site, server = self._centre, self._plan.server(self._rng.choice(("web", "mail")))
        address = self._alias(server, next(self._plan.odd_subnets))
        for router, end in zip(site.routers, site.lans["front"].ports, strict=True):
            router.frr[()].append(f"ip route {address}/32 {address_of(server)} {end.interface}")
            router.unicast.append(f"network {address}/32")
        self._admit(site, f"{address}/32")
        allow(site.routers, "from_staff", Rule("accept", dst=address, service="tcp/8080"))
        story = "old clients call a server at the address that it had before it moved"
        self._note(story, self._desk(), server, "tcp/8080", at=address, own=f"{address}/32")

    def _second_subnet(self) -> None:
        (site, host), subnet = self._office("branch"), next(self._plan.odd_subnets)
        address = self._on_the_lan(site, host, subnet)
        site.routers[0].unicast.append(f"network {subnet}")
        self._admit(site, subnet)
        story = "a branch's printers were never renumbered"
        self._note(story, self._desk(site), host, "tcp/9100", at=address, own=subnet)

    def _refused_subnet(self) -> None:
        site, host = self._office("branch")
        subnet = site.subnet(14)
        address = self._on_the_lan(site, host, subnet)
        site.routers[0].unicast.append(f"network {subnet}")
        for router, purpose in (check for way in site.checks for check in way):
            router.lists[purpose].insert(0, f"deny {subnet}")
        story = "the core refuses a branch's test subnet"
        source = self._rng.choice(self._plan.of_kind("campus")[0].hosts("staff"))
        self._note(story, source, host, at=address, own=subnet, expected="blocked")

    def _behind(self, site: Site, host: Machine, subnet: str) -> str:
        router = site.routers[0]
        if router.frr:
            router.frr[()].append(f"ip route {subnet} {address_of(host)}")
        else:
            router.setup.append(f"ip route add {subnet} via {address_of(host)}")
        return self._alias(host, subnet)

    def _subnet_behind_a_host(self) -> None:
        (site, host), subnet = self._office("static"), next(self._plan.odd_subnets)
        address = self._behind(site, host, subnet)
        for number, cable in enumerate(site.circuits):
            cable.peer.frr[()].append(static_route(cable, subnet, not number))
        self._reflect(subnet)
        story = "a building's controllers are behind a host"
        self._note(story, self._desk(site), host, "udp/47808", at=address, own=subnet)

    def _unsaved_route(self) -> None:
        site, host = self._office("static")
        subnet, cable = site.subnet(13), site.circuits[0]
        cable.peer.machine.unsaved[()].append(static_route(cable, subnet, True))
        story = "a new subnet's route was typed in the core and never saved"
        self._note(story, self._desk(site), host, at=self._behind(site, host, subnet), own=subnet)

    def _unsaved_announcement(self) -> None:
        site, host = self._office("branch")
        subnet, machine = site.subnet(13), site.routers[0].machine
        section = f"router bgp {machine.asn}"
        machine.unsaved[section,] = []
        machine.unsaved[section, UNICAST].append(f"network {subnet}")
        story = "a branch's new subnet is announced by a line that was never saved"
        self._note(story, self._desk(site), host, at=self._on_the_lan(site, host, subnet), own=subnet)

    def _unsaved_entry(self) -> None:
        (site, host), subnet = self._office("branch"), next(self._plan.odd_subnets)
        site.routers[0].unicast.append(f"network {subnet}")
        self._reflect(subnet)
        for router, purpose in site.checks[0]:
            entries = router.machine.unsaved[()]
            entries.append(f"ip prefix-list {router.prefix_list(purpose)} seq 1 permit {subnet}")
        story = "the core accepts a branch's cameras by an entry that was never saved"
        address = self._on_the_lan(site, host, subnet)
        self._note(story, self._desk(site), host, "tcp/554", at=address, own=subnet)

    def _allow_list(self) -> None:
        internet, desk, probe = self._internet, self._desk(), self._rng.choice(self._internet.probes)
        address, known = self._probes_alias(probe), internet.nat["listed"]
        theirs = Ruleset("nftables")
        theirs.chains["input"] = [Rule("accept", known, address), Rule("drop", dst=address)]
        probe.rulesets[theirs.backend] = theirs.render()
        allow(internet.firewalls, "postrouting", Rule(f"snat {known}", address_of(desk), address))
        story = "a bank takes calls from one public address only"
        self._note(story, desk, probe, "tcp/443", at=address, own=f"{address}/32")

    def _outbound_exception(self) -> None:
        desk, probe = self._desk(), self._rng.choice(self._internet.probes)
        service = f"tcp/{self._rng.choice((2222, 5061, 8883, 9418))}"
        rule = Rule(
            "accept", address_of(desk), address_of(probe), service, note=f"temp {self._plan.ticket()}"
        )
        allow(self._internet.firewalls, "from_staff", rule)
        self._note("one desk may reach a supplier on an odd port", desk, probe, service, by_filter=True)

    def _port_forward(self) -> None:
        internet, desk, probe = self._internet, self._desk(), self._rng.choice(self._internet.probes)
        service, public = f"tcp/{self._rng.choice((3389, 5900, 8291))}", internet.nat["forward"]
        allow(internet.firewalls, "prerouting", Rule(f"dnat {address_of(desk)}", dst=public, service=service))
        allow(internet.firewalls, "inbound", Rule("accept", address_of(probe), address_of(desk), service))
        self._note("a vendor looks after one machine", probe, desk, service, at=public, is_forwarded=True)

    def _database_exception(self) -> None:
        desk, server = self._desk(), self._plan.server("db")
        rule = Rule("accept", address_of(desk), address_of(server), "tcp/1521", note="until migration")
        allow(self._centre.routers, "to_data", rule)
        self._note("one desk still reads the old database", desk, server, "tcp/1521", by_filter=True)

    def _partners_upload(self) -> None:
        site, server = self._rng.choice(self._plan.of_kind("partner")), self._plan.server("mail")
        rule = Rule("accept", site.subnet(15), address_of(server), "tcp/990", note=self._plan.ticket())
        allow(self._centre.routers, "to_front", rule)
        self._note("a partner uploads its orders", site.hosts("partner")[0], server, "tcp/990")

    def _guests_printer(self) -> None:
        site = self._plan.of_kind("campus")[0]
        guest, printer = site.hosts("guest")[0], site.hosts("staff")[0]
        allow(site.routers, "from_guests", Rule("accept", dst=address_of(printer), service="tcp/631"))
        # Without state, since each LAN may have another master.
        allow(site.routers, "to_guests", Rule("accept", address_of(printer), service="tcp/32768-60999"))
        self._note("guests may print in the lobby", guest, printer, "tcp/631")

    def _null_route(self) -> None:
        probe = self._rng.choice(self._internet.probes)
        address = self._probes_alias(probe)
        for edge in self._internet.edges:
            edge.frr[()].append(f"ip route {address}/32 blackhole")
        story = "an address that malware calls is routed to nowhere"
        self._note(story, self._desk(), probe, "tcp/443", at=address, own=f"{address}/32", expected="blocked")

    def _prohibited_port(self) -> None:
        site, host = self._office(self._rng.choice(("branch", "static")))
        site.routers[0].setup.append(
            f"ip rule add pref 900 from {address_of(host)} ipproto tcp dport 445 prohibit"
        )
        story = "a machine that cannot be patched is kept from others' file shares"
        self._note(story, host, self._desk(site), "tcp/445", expected="blocked")
