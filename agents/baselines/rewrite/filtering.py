"""The policy in nftables. Each machine enforces what it must not receive, in one atomic load."""

from collections.abc import Iterable, Iterator

from arena.agents.baselines.rewrite.site import Site
from arena.protocol import Expectation, Flow, Promise

_ANSWERS = "ct state established,related accept"
_CHAINS = "nft list chains | awk '/^table/ {t = $2 FS $3} /^\\tchain/ {c = $2} / hook / {print $4, t, c}'"


def _set(items: Iterable[object]) -> str:
    return f"{{ {', '.join(dict.fromkeys(map(str, items)))} }}"


def _service(flow: Flow) -> str:
    return f"{flow.protocol} dport {flow.port}" if flow.port else "icmp type echo-request"


def _promises(site: Site, expected: Expectation) -> list[Promise]:
    return [
        each
        for each in site.plan.intent
        if each.flow.expected == expected and each.flow.protocol != "dhcp" and not each.flow.ipv6
    ]


def _ends(site: Site, sources: Iterable[str], destinations: Iterable[str], by_lan: bool) -> str:
    """With `by_lan`, a LAN whose hosts are all among them stands for its other addresses too."""
    sources, destinations = list(sources), list(destinations)
    named = {*sources, *(destinations if len(destinations) == 1 else ())}
    mixed = {site.first[name].network for name in site.hosts if name not in named}
    callers = (
        address.network if by_lan and site.first[name].network not in mixed else address.ip
        for name in sources
        for address in site.addresses(name)
    )
    called = (address.ip for name in destinations for address in site.addresses(name))
    return f"ip saddr {_set(callers)} ip daddr {_set(called)}"


def _listed(site: Site, expected: Expectation, to: str | None = None) -> Iterator[str]:
    for each in _promises(site, expected):
        if to is None or to in each.destinations:
            ends = _ends(site, each.sources, [to] if to else each.destinations, not each.flow.port)
            yield f"{ends} {_service(each.flow)} {'accept' if expected == 'reachable' else 'drop'}"


def _closed_to(site: Site, name: str) -> list[str]:
    lines = (each for each in site.plan.closed if name in each.destinations and not each.ipv6)
    return [source for each in lines for source in each.sources]


def _closed(site: Site, name: str, flushes: bool) -> Iterator[str]:
    """An unlisted exception may be at any port that the intent does not name, so care stops short there."""
    promises = [*_promises(site, "reachable"), *_promises(site, "blocked")]
    services = dict.fromkeys(_service(each.flow) for each in promises)
    unanswered = [each for each in _promises(site, "blocked") if not each.flow.port]

    def has_no_exception(source: str) -> bool:
        is_isolated = all(
            any(a in each.sources and b in each.destinations for each in unanswered)
            for a, b in ((source, name), (name, source))
        )
        return flushes or is_isolated or any(site.first[n].network in site.new_lans for n in (source, name))

    sources = _closed_to(site, name)
    if plain := list(filter(has_no_exception, sources)):
        yield f"{_ends(site, plain, [name], True)} drop"
    if len(plain) < len(sources):
        yield from (f"{_ends(site, sources, [name], True)} {each} drop" for each in services)


def firewall(site: Site, name: str, flushes: bool) -> Iterator[str]:
    """Unless it `flushes` the rules that are there, it puts the listed traffic first in each chain."""
    if not flushes:
        passes = ["icmp type echo-reply accept", *_listed(site, "reachable")]
        yield f"{_CHAINS} | while read -r hook chain; do"
        yield "nft -f - <<RULES"
        yield from (f"insert rule $chain {rule}" for rule in passes)
        yield "RULES"
        yield f'case $hook in input | forward) nft "insert rule $chain {_ANSWERS}"; esac'
        if site.plan.closed and {name, *_closed_to(site, name)} == set(site.hosts):
            yield '[ "$hook" != input ] || nft "chain $chain { policy drop; }"'
        yield "done"
    rules = [*_listed(site, "blocked", name), *_listed(site, "reachable", name)]
    yield "nft -f - <<'RULES'"
    yield "flush ruleset" if flushes else "add table ip rewrite; delete table ip rewrite"
    if rules := [*rules, *_closed(site, name, flushes)]:
        yield "table ip rewrite { chain input { type filter hook input priority 0;"
        yield from ("iifname lo accept", _ANSWERS, *rules, "}", "}")
    yield "RULES"
