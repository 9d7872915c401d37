"""Names, NAT, DHCP, IPv6 and streams, where the verdict must be what the node's own programs would find."""

import re
from functools import cache
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rig import needs, promise

from arena.faults.services.edits import NEEDS
from arena.lab.client import Lab
from arena.lab.probe.dhcp import offers_the_plan
from arena.lab.probe.dns import first_address
from arena.protocol import Command
from arena.topologies.designs.base import DESIGNS
from arena.topologies.site.families import FAMILIES


@cache
def site(family="ring", size="small"):
    rng = Random(family)
    return DESIGNS["services"].draw(family, size, (), rng)


def flow(**fields):
    return next(
        f for f in site()[1].flows if all(getattr(f, name) == value for name, value in fields.items())
    )


@pytest.fixture
def run():
    """Runs a command, and returns its output and what fails afterwards."""
    needs(*NEEDS)
    with Lab(*site()) as lab:
        assert lab.probe().evidence.failing == ()
        yield lambda machine, command: (lab.run(Command(machine, command)).output, lab.probe().violations)


@pytest.mark.parametrize(("family", "size"), [*((family, "small") for family in FAMILIES), ("isp", "medium")])
def test_every_family_is_healthy(family, size):
    needs(*NEEDS)
    with Lab(*site(family, size)) as lab:
        assert lab.probe().evidence.failing == ()


@pytest.mark.opt_in
def test_many_drawn_sites_are_healthy():
    needs(*NEEDS)
    for seed in range(120):
        rng = Random(seed)
        with Lab(*DESIGNS["services"].draw(None, "small", (), rng)) as lab:
            assert lab.probe().evidence.failing == (), seed


def test_a_name_works_exactly_when_curl_finds_it(run):
    web = next(f for f in site()[1].flows if f.src == "b1" and str(f.at).startswith("www."))
    address = site()[0][web.dst].ip
    server = site()[0]["b1"].files["/etc/resolv.conf"].split()[-1]
    for change, works in [
        ("true", True),
        ("cp /etc/resolv.conf /run/stub; ln -sf /run/stub /etc/resolv.conf", True),
        ("echo nameserver 127.0.0.1 >/run/stub", False),
        (f"echo nameserver {server} >>/run/stub", True),
        (f"echo '127.0.0.1 {web.at.upper()}' >>/etc/hosts", False),
        ("echo 'hosts: dns files' >/etc/nsswitch.conf", True),
        ("rm /etc/resolv.conf", False),
        (f"echo '{address} {web.at} # moved' >/etc/hosts", True),
    ]:
        output, wrong = run("b1", f"{change}; curl -4sm 5 http://{web.at}:{web.port}")
        assert (output == "ok\n", web not in wrong) == (works, works), change


def test_odd_files_in_place_of_the_resolvers_only_lose_the_names(run):
    named = {f for f in site()[1].flows if f.src == "b1" and f.at}
    for change in (
        "mkfifo resolv.conf",
        "mkdir resolv.conf",
        "ln -s resolv.conf resolv.conf",
        "ln -s /dev/zero resolv.conf",
    ):
        assert set(run("b1", f"cd /etc; rm -r resolv.conf; {change}")[1]) == named
    assert (
        set(
            run(
                "b1",
                "cd /etc; rm resolv.conf; printf 'nameserver %b\\n' 'a\\0b' '' ::1 >resolv.conf",
            )[1]
        )
        == named
    )


def test_dhcp_works_exactly_when_a_real_client_gets_the_planned_lease(run):
    asking = flow(protocol="dhcp")
    port = site()[0][asking.src].interfaces[0]
    client = f"busybox udhcpc -nqs true -t 1 -T 1 -i {port.name}"
    output, wrong = run(asking.src, client)
    assert (f"lease of {port.ip} obtained" in output, wrong) == (True, ())
    # As with the real service, a reload does not read the configuration.
    assert run(asking.dst, f"sed -i /{port.mac}/d /etc/dnsmasq.conf; systemctl reload dnsmasq") == ("", ())
    assert run(asking.dst, "systemctl restart dnsmasq") == ("", (asking,))
    assert "no lease" in run(asking.src, client)[0]


def test_answering_for_a_server_at_the_edge_is_no_port_forward_and_no_ipv6_host(run):
    published, host = flow(src="ext1", expected="reachable", ipv6=False), site()[0]["b1"].interfaces[0]
    assert published in run("edge", "iptables -t nat -R PREROUTING 1 -p tcp -i edge-eth1 -j REDIRECT")[1]
    pings = {f for f in site()[1].flows if f.dst == "b1" and f.ipv6}
    assert pings <= set(run("edge", f"ip address add {host.ip6}/128 dev lo")[1])


def test_warm_ipv6_caches_hide_nothing_and_a_tentative_address_is_waited_for(run):
    large = flow(src="b1", ipv6=True, size=1500)
    assert run("branch", "ip6tables -A OUTPUT -p icmpv6 --icmpv6-type packet-too-big -j DROP")[1] == (large,)
    own = site()[0]["b1"]
    routes = f"ip route add default via {own.gateway}; {re.findall('ip -6 route add .*', own.setup)[0]}"
    clamp = "ip6tables -t mangle -A FORWARD -p tcp --tcp-flags SYN SYN -j TCPMSS --set-mss 1300"
    assert run("branch", f"{clamp} || ip6tables -F OUTPUT")[1] == ()
    bounce = "sysctl -q net.ipv6.conf.b1-eth0.accept_dad=1; ip link set b1-eth0 down; ip link set b1-eth0 up"
    assert run("b1", f"{bounce}; {routes}")[1] == ()
    gateway = site()[0]["branch"].interfaces[0]
    assert (
        flow(src="b1", ipv6=True) in run("branch", f"ip address del {gateway.address6} dev {gateway.name}")[1]
    )


def test_a_stream_needs_its_rate_and_a_deep_queue_is_no_substitute(run):
    stream, shape = flow(count=32), "tc qdisc replace dev branch-eth0 root tbf burst 3200 limit 200000 rate"
    assert run("branch", f"{shape} 200kbit")[1] == (stream,)
    assert run("branch", f"{shape} 200mbit")[1] == ()


@pytest.mark.parametrize(
    "fields",
    [
        {"at": "www.a.test"},
        {"ipv6": True},
        {"count": 2},
        {"protocol": "dhcp"},
        {"protocol": "udp", "port": 1, "ipv6": True},
    ],
)
def test_a_promise_that_the_probe_could_not_judge_is_refused(fields):
    with pytest.raises(ValueError, match="validation error"):
        promise("h1", "h2", **fields)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.binary(max_size=300))
def test_any_answer_is_read_without_an_error(noise):
    assert first_address(b"\0\0\x81\x80\0\1\0\2\0\0\0\0" + noise) in (
        None,
        *(".".join(map(str, noise[n : n + 4])) for n in range(300)),
    )
    assert not offers_the_plan(bytes(240) + noise, site()[0]["b1"])
