"""The episodes that benchmarks time. They use only what every release has."""

from arena import Command
from arena.task import Task


def ten_steps(task: Task) -> list[Command]:
    """Five looks, each followed by a change: the repair, and then routes that nothing uses."""
    router, host = (task.network.of_kind(kind)[0].name for kind in ("router", "host"))
    looks = [Command(router, text) for text in ("ip route", "iptables -S", "ip -br link", "nft list ruleset")]
    spare = [Command(router, f"ip route add blackhole 203.0.113.{number}") for number in range(5)]
    pairs = zip([*looks, Command(host, "ip -br address")], [*task.stage.reference, *spare], strict=False)
    return [command for pair in pairs for command in pair]


def ten_steps_on_routers(task: Task) -> list[Command]:
    """Four looks, a route that nothing uses, the repair, and the four looks again."""
    repair, protocol = task.stage.reference[0], "bgp" if task.network.of_kind("router")[0].asn else "ospf"
    shown = f"vtysh -c 'show ip {protocol} neighbor'", "vtysh -c 'show running-config'"
    looks = ["ip route", *shown, "systemctl status frr"]
    spare = "vtysh -c 'configure terminal' -c 'ip route 192.0.2.0/24 blackhole'"
    return [Command(repair.machine, text) for text in (*looks, spare, repair.command, *looks)]
