"""Tickets in users' words. Who writes is always right; what they blame is drawn by chance."""

from random import Random

from arena.protocol import Flow
from arena.topologies.model.network import MTU, Network

_SERVICES = {
    **dict.fromkeys((80, 443, 8080, 8443), "the intranet site"),
    **dict.fromkeys((3306, 5432, 6379), "the database"),
    **dict.fromkeys((445, 2049), "the file share"),
    22: "SSH",
    53: "the name server",
    123: "the time server",
    161: "monitoring",
    389: "the directory",
    514: "logging",
    3389: "remote desktop",
    4500: "the VPN",
    5004: "video calls",
}
_OUTAGES = (
    ("Can't get to {dst}", "I'm on {src}, and {what} has been dead since I came in."),
    ("{dst} down??", "Tried {what} from {src} five times. Nothing."),
    ("Network broken for {src}", "Nothing works. Well, {what} doesn't, and that is all I need."),
    (
        "Time-outs between {src} and {dst}",
        "Our job on {src} logs time-outs for {what}. It ran fine last night.",
    ),
    ("URGENT: need {dst}", "pls fix, {what} not working from {src}, have a deadline!!"),
    ("Flaky connection", "Sitting at {src}. I think {what} is slow, or maybe it never loads at all."),
)
_BREACHES = (
    ("Audit finding on {dst}", "A scan from {src} got through to {what}. I was told that it should not."),
    ("Is {dst} meant to be open?", "Just noticed that {what} can be reached from {src}. Probably nothing."),
    ("{src} sees too much", "Somebody on {src} says that they got at {what}. Please lock it down."),
)
_GUESSES = (
    "It must be DNS.",
    "I bet it's the firewall on {router} again.",
    "A colleague says that {router} needs a restart.",
    "Could it be the maintenance? Maybe just switch that cable back on.",
    "I already rebooted my machine.",
    "It's surely {host}, somebody was fiddling with it.",
    "Same as last month, when it was a bad route.",
    "",
)


def complaint(flow: Flow, is_breach: bool, network: Network, rng: Random) -> dict[str, str]:
    """The `reporter`, `title` and `body` of a ticket."""
    service = _SERVICES.get(flow.port or 0, f"port {flow.port}")
    what = f"{service} on {flow.dst}" if flow.port else flow.dst
    if flow.size == MTU and not flow.port and not is_breach:
        what = f"sending anything big to {flow.dst}"
    if flow.protocol == "dhcp":
        what = f"getting an address from {flow.dst}"
    what += " over IPv6" if flow.ipv6 else f" at {flow.at}" if flow.at else ""
    names = {
        "router": rng.choice(network.of_kind("router") or network.nodes).name,
        "host": rng.choice(network.of_kind("host")).name,
    }
    title, body = rng.choice(_BREACHES if is_breach else _OUTAGES)
    words = {"src": flow.src, "dst": flow.dst, "what": what, **names}
    reporter = "security" if is_breach else f"the user of {flow.src}"
    body = f"{body} {rng.choice(_GUESSES)}".strip()
    return {"reporter": reporter, "title": title.format(**words), "body": body.format(**words)}
