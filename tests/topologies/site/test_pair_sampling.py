"""Networks of hundreds of nodes, whose intent is a covering set."""

from itertools import product
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arena import Episode, InputError, generate
from arena.agents.a2a.prompt import Transcript
from arena.protocol import Command
from arena.protocol.render import narrate
from arena.topologies.draw import draw_network
from arena.topologies.model.paths import Paths
from arena.topologies.site.families import FAMILIES
from arena.topologies.site.pair_sampling import NOTE, Home, covering


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 7), st.booleans(), st.booleans()), min_size=2, max_size=40))
def test_a_cover_has_no_pair_twice_and_leaves_no_host_and_no_route_out(hosts):
    homes = {f"h{n}": Home(f"r{lan // 2}", lan) for n, (lan, _, _) in enumerate(hosts)}
    sources, destinations = (tuple(f"h{n}" for n, host in enumerate(hosts) if host[at]) for at in (1, 2))
    pairs = [(a, b) for ends in covering(sources, destinations, homes) for a, b in product(*ends) if a != b]
    everyone = {(a, b) for a, b in product(sources, destinations) if a != b}
    assert len(set(pairs)) == len(pairs)
    assert everyone.issuperset(pairs)

    def routes(found):
        ways = ((homes[a].gateway, homes[b]) for a, b in found)
        return {(gateway, home.lan) for gateway, home in ways if gateway != home.gateway}

    assert routes(pairs) == routes(everyone)
    for end in (0, 1):
        assert {pair[end] for pair in pairs} == {pair[end] for pair in everyone}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.slow
def test_flows_grow_with_the_nodes_and_each_has_one_way_there_and_back(family):
    network, intent = draw_network(family, 500, Random(family))
    assert (len(network.nodes), network.notes) == (500, (NOTE,))
    assert len(intent.flows) < 12 * 500
    hosts = {host.name for host in network.of_kind("host")}
    working = [flow for flow in intent.flows if flow.expected == "reachable"]
    assert {flow.src for flow in working} == {flow.dst for flow in working} == hosts
    paths = Paths(network)
    for flow in working[::50]:
        there, back = paths.path(flow.src, flow.dst), paths.path(flow.dst, flow.src)
        assert [hop.node.name for hop in there[1:]] == [hop.node.name for hop in back[:0:-1]]


@pytest.mark.parametrize("flows", ["", "flows: [{from: h0, to: h479, protocol: tcp, port: 80}]"])
def test_a_file_may_have_500_nodes(tmp_path, flows):
    kinds = {"r0": "router"} | {f"s{n}": "switch" for n in range(19)} | {f"h{n}": "host" for n in range(480)}
    links = [["r0", f"s{n}"] for n in range(19)] + [[f"h{n}", f"s{n % 19}"] for n in range(480)]
    (tmp_path / "big.yaml").write_text(f"nodes: {kinds}\nlinks: {links}\n{flows}")
    network, intent = draw_network(tmp_path / "big.yaml", "small", Random(0))
    assert (len(network.nodes), network.notes) == (500, (NOTE,))
    assert 480 < len(intent.flows) < 12 * 500


@pytest.mark.opt_in
def test_an_episode_on_500_nodes_is_judged_and_fits_a_context():
    [task] = generate(5, size=500, topology="campus", faults=1, kinds=["forwarding_off"])
    host = task.network.of_kind("host")[-1]
    with Episode(task) as episode:
        assert len(Transcript("zeroshot_base").ask(episode.observation)) < 110_000
        assert len(narrate(episode.observation)) < 9000
        assert episode.step(task.stage.reference[0]).violations == ()
        seen = episode.step(Command(host.name, "ip route del default"))
        record = episode.finish()
    assert seen.violations
    assert all(host.name in (flow.src, flow.dst) for flow in seen.violations)
    assert [harm.step for harm in record.harms] == [2]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"size": 501}, "from 10 to 500 nodes"),
        ({"size": "huge"}, "small, medium, large"),
        ({"size": True}, "small, medium, large"),
        ({"size": 200, "suite": "routing"}, "no number"),
    ],
)
def test_a_size_past_the_limit_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        generate(1, **options)
