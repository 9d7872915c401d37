"""The programs that the brief names, if this machine has them."""

from functools import cache

from arena.lab.sandbox.rootfs import has_program

_TOOLS = """
    ip bridge tc ss nft iptables ipset conntrack sysctl ethtool ifconfig netstat ping fping arping traceroute
    tracepath mtr tcpdump dig nslookup host nc curl iperf3 jq
"""
_RUN_BY = {"iptables": "xtables-nft-multi"}


@cache
def installed_tools() -> tuple[str, ...]:
    return tuple(name for name in _TOOLS.split() if has_program(_RUN_BY.get(name, name)))
