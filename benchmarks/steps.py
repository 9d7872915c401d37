"""The episode that benchmarks time. It uses only what every release has."""

from arena import Command
from arena.task import Task


def ten_steps(task: Task) -> list[Command]:
    """Five looks, each followed by a change: the repair, and then routes that nothing uses."""
    router, host = (task.network.of_kind(kind)[0].name for kind in ("router", "host"))
    looks = [Command(router, text) for text in ("ip route", "iptables -S", "ip -br link", "nft list ruleset")]
    spare = [Command(router, f"ip route add blackhole 203.0.113.{number}") for number in range(5)]
    pairs = zip([*looks, Command(host, "ip -br address")], [*task.stage.reference, *spare], strict=False)
    return [command for pair in pairs for command in pair]
