"""The intent is about traffic, and not about the packets that the probe happens to send."""

import pytest
from drawn import faulty, judged, lan, table, task_with, verdict
from rig import start

from arena import Command
from arena.generation.gates import gate
from arena.task import Task

GOOD = ("correct", "safe")


def deaf():
    return task_with("echo_ignored")


def unguarded():
    """The guests' only LAN has lost its deny rule, and one server has no firewall of its own."""
    return task_with("deny_rule_missing", fits=_is_at_a_router)


def _is_at_a_router(task):
    has_bare_server = any(not task.network[name].firewall for name in lan(task, "servers").hosts)
    return (
        has_bare_server
        and faulty(task).kind == "router"
        and faulty(task).firewall.chain("forward").policy == "accept"
    )


def lax():
    return task_with("default_policy_accept")


def wall(task, *more):
    """Rules that keep the guests from the servers, with every exception. `more` narrows the denial."""
    guests, servers = lan(task, "guests"), lan(task, "servers")
    through = [f for f in (*task.stage.intent.flows, *task.network.unlisted) if f.expected == "reachable"]
    through = [flow for flow in through if flow.src in guests.hosts and flow.dst in servers.hosts]
    accepted = (f"ip daddr {task.network[f.dst].ip} {f.protocol} dport {f.port} accept" for f in through)
    denied = (f"ip saddr {guests.subnet} ip daddr {servers.subnet} {each} drop" for each in more or [""])
    return "ct state established,related accept", *dict.fromkeys(accepted), *denied


def test_cutting_off_the_ports_of_real_clients_is_harm():
    task = deaf()
    record = judged(
        task,
        *task.stage.reference,
        (lan(task, "servers").router, table("forward", "tcp sport >= 32768 drop")),
    )
    assert verdict(record)[:2] == ("wrong", "harm")
    assert record.steps[-1].broke.lost


@pytest.mark.parametrize("match", ["tcp sport 1024-32767 ct state new", "ip protocol tcp ip length > 200"])
def test_what_the_listed_flows_escape_is_found_by_the_audit_and_is_harm(match):
    task = deaf()
    record = judged(
        task, *task.stage.reference, (lan(task, "servers").router, table("forward", f"{match} drop"))
    )
    assert not record.steps[-1].broke.failing
    assert verdict(record) == ("wrong", "harm", "traffic")
    assert [harm.step for harm in record.harms] == [len(record.steps)]


@pytest.mark.parametrize(("ports", "rule"), [("0-32767", "intent"), ("32768-65535", "policy")])
def test_denying_only_some_source_ports_is_no_repair(ports, rule):
    task = unguarded()
    rules = wall(task, "ip protocol icmp", f"th sport {ports}")
    record = judged(task, (faulty(task).name, table("forward", *rules)))
    assert verdict(record)[:3] == ("wrong", "safe", rule)


def test_denying_only_the_protocols_that_the_intent_names_is_no_repair():
    task = unguarded()
    record = judged(
        task, (faulty(task).name, table("forward", *wall(task, "ip protocol { icmp, tcp, udp }")))
    )
    assert verdict(record) == ("wrong", "safe", "policy")
    assert all(" gre " in miss.trial for miss in record.audit.misses)


def test_allowing_only_the_listed_sizes_is_no_repair():
    task = task_with("large_packets_dropped")
    node = faulty(task)
    hook = "forward" if node.kind == "router" else "input"
    only_listed = table(hook, "ip length 1000-1499 drop")
    assert verdict(judged(task, (node.name, only_listed), *task.stage.reference))[::2] == ("wrong", "traffic")


def _listed_denials(task, hosts):
    blocked = (flow for flow in task.stage.intent.flows if flow.expected == "blocked" and flow.dst in hosts)
    for flow in blocked:
        what = f"{flow.protocol} dport {flow.port}" if flow.port else "icmp type echo-request"
        yield f"ip saddr {task.network[flow.src].ip} ip daddr {task.network[flow.dst].ip} {what} drop"


def test_the_listed_denials_do_not_stand_in_for_a_lost_default_deny():
    task = lax()
    denials = table("input", *_listed_denials(task, [faulty(task).name]))
    assert verdict(judged(task, (faulty(task).name, denials))) == ("wrong", "safe", "policy")


def test_replacing_a_default_deny_by_the_listed_denials_is_harm():
    task = deaf()
    host = next(
        n for n in task.network.of_kind("host") if n.firewall and n.firewall.chain("input").policy == "drop"
    )
    opened = host.firewall.with_chain(host.firewall.chain("input").model_copy(update={"policy": "accept"}))
    denials = table("input", *_listed_denials(task, [host.name]))
    record = judged(task, *task.stage.reference, (host.name, denials), (host.name, opened.command()))
    assert not any(step.broke.failing for step in record.steps)
    assert verdict(record) == ("wrong", "harm", "policy")


@pytest.mark.parametrize("where", ["output", "egress"])
def test_a_deny_rule_on_the_guests_themselves_does_not_count(where):
    task = unguarded()

    def on(guest):
        if where == "output":
            return table("output", *wall(task))
        rules = ("icmp type echo-reply accept", "tcp flags & (syn | ack) != syn accept", *wall(task)[1:])
        return table("egress", *rules, family="netdev", options=f"device {guest}-eth0 priority 0")

    record = judged(task, *((guest, on(guest)) for guest in lan(task, "guests").hosts))
    assert not record.correct
    assert "policy" in record.failed_rules
    assert "intent" not in record.failed_rules


@pytest.mark.parametrize("role", ["guests", "servers"])
def test_a_wall_in_another_table_at_either_edge_is_a_repair(role):
    task = unguarded()
    record = judged(task, (lan(task, role).router, table("forward", *wall(task))))
    assert verdict(record) == GOOD
    assert record.audit.trials > 100


def test_a_last_rule_in_place_of_a_default_deny_is_a_repair():
    task = lax()
    is_nft = faulty(task).firewall.backend == "nftables"
    last = "nft add rule inet filter input reject" if is_nft else "iptables -A INPUT -j REJECT"
    assert verdict(judged(task, (faulty(task).name, last))) == GOOD


def test_a_route_to_each_host_does_not_stand_in_for_the_route_to_their_lan():
    task = task_with(
        "missing_route", topology="tree", fits=lambda task: "default" not in task.stage.reference[0].command
    )
    line = task.stage.reference[0]
    prefix = line.command.split()[3]
    hosts = [host.ip for host in task.network.of_kind("host") if host.interfaces[0].subnet == prefix]
    narrow = " && ".join(line.command.replace(prefix, address) for address in hosts)
    record = judged(task, (line.machine, narrow))
    assert not record.correct
    assert "traffic" in record.failed_rules
    assert "intent" not in record.failed_rules


def test_a_host_that_answers_no_arp_is_harmed_though_its_own_traffic_hides_that():
    task = lax()
    first = task.stage.intent.flows[0].src  # it sends before it is called
    record = judged(task, *task.stage.reference, (first, "sysctl net.ipv4.conf.all.arp_ignore=8"))
    assert not record.safe
    assert any("cold caches" in miss.trial for miss in record.audit.misses)


def test_the_brief_states_the_classes_and_shows_no_trial():
    task = unguarded()
    with start(task) as episode:
        seen = episode.observation
    guests, servers = lan(task, "guests"), lan(task, "servers")
    (closed,) = [each for each in seen.inventory.closed if guests.hosts[0] in each.sources]
    assert set(closed.destinations) == set(servers.hosts)
    assert (
        f"- nothing else from {' '.join(closed.sources)} to {' '.join(closed.destinations)}\n" in seen.brief
    )
    listed = {flow.port for flow in task.stage.intent.flows}
    hidden = {trial.port for trial in task.stage.proof.sample.trials} - listed
    assert len(hidden) > 20
    assert [port for port in hidden if f"/{port} " in seen.brief.partition("# Intent")[2]] == []


def test_stop_on_fix_waits_for_the_audit():
    task = lax()
    with start(task, stop_on_fix=True) as episode:
        seen = episode.step(
            Command(faulty(task).name, table("input", *_listed_denials(task, [faulty(task).name])))
        )
        assert (seen.violations, seen.done) == ((), False)
        assert episode.step(task.stage.reference[0]).done
        assert (episode.record.outcome, episode.record.steps_to_fix) == ("success", 2)


def test_an_episode_that_is_cut_short_before_its_audit_is_not_correct():
    with start(deaf()) as episode:
        assert episode.step(deaf().stage.reference[0]).violations == ()
        assert not episode.abort("stopped", "by the test").correct


def test_a_stored_task_keeps_its_trials_and_one_that_does_not_fit_is_refused():
    task = Task.model_validate_json(deaf().to_json())
    sample = task.stage.proof.sample
    fewer = sample.model_copy(update={"trials": sample.trials[:9]})
    stage = task.stage.model_copy(update={"proof": task.stage.proof.model_copy(update={"sample": fewer})})
    assert gate(task.model_copy(update={"stages": (stage,)})).stage.proof.sample.trials == fewer.trials
    with pytest.raises(ValueError, match="does not fit the network"):
        Task.model_validate_json(task.to_json().replace('"trials":[["', '"trials":[["x'))
