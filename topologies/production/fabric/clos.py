"""Draws a fabric's routers, their numbers, and the cables between them."""

from random import Random
from typing import Literal, NamedTuple, get_args

from arena.topologies.model.network import Adjacency
from arena.topologies.production.builder import Builder, Machine
from arena.topologies.production.fabric.plan import Habit, Leaf, Plan, Pod, Port, Router, Tag, address, part
from arena.topologies.production.habits import Style

SIZES = {"small": (3, (9, 10)), "medium": (4, (19, 21)), "large": (6, (35, 37))}  # pods, and leaves in all

# Before Linux 6.11 all namespaces hash with one key, so tiers that hashed the same fields would all make the
# same choice, and leave half of the paths idle. Each has both ports, since an answer has the client's last.
_HASHED = {"leaf": 0x37, "spine": 0x33, "super-spine": 0x35, "border": 0x36, "external": 0x34}


class _Names(NamedTuple):
    leaf: str
    spine: str
    super_spine: str
    border: str


_NAMES = (
    _Names("leaf{}{}", "spine{}{}", "super{}{}", "border{}"),
    _Names("p{}-tor{}", "p{}-agg{}", "core{}-{}", "edge{}"),
    _Names("lf{}0{}", "sp{}0{}", "ss{}0{}", "bl0{}"),
    _Names("pod{}-l{}", "pod{}-s{}", "plane{}-x{}", "exit{}"),
)


def _habits(rng: Random) -> list[Habit]:
    """Three teams, of which no two agree on everything."""

    def mixed() -> list[bool]:
        return rng.sample([True, False, rng.random() < 0.5], 3)

    origins: list[Literal["network", "redistribute", "aggregate"]] = ["network", "redistribute", "aggregate"]
    rng.shuffle(origins)
    choices = zip(mixed(), mixed(), mixed(), mixed(), origins, mixed(), strict=True)
    return [
        Habit(Style.draw(rng), groups, names, activates, policy, origin, "nftables" if nft else "iptables")
        for groups, names, activates, policy, origin, nft in choices
    ]


def _blocks(rng: Random) -> Plan:
    site, own, retired = rng.sample(range(8, 250), 3)
    loopbacks, services = rng.sample(range(256), 2)
    owner, values = rng.randrange(64600, 64700), rng.sample(range(10, 1000, 10), len(get_args(Tag)))
    return Plan(
        Builder(rng),
        site=f"10.{site}.0.0/16",
        loopbacks=f"10.{own}.{loopbacks}.0/24",
        services=f"10.{own}.{services}.0/24",
        former=f"172.{rng.randint(24, 31)}.{rng.randrange(256)}.0/24",
        offices=f"172.{rng.randint(16, 23)}.0.0/16",
        retired=f"10.{retired}.0.0/16",
        mtu=rng.choice((1600, 9000, 9100, 9216)),
        tags={tag: f"{owner}:{value}" for tag, value in zip(get_args(Tag), values, strict=True)},
    )


def _machine(plan: Plan, name: str, role: str, number: int, asn: int) -> Machine:
    hashing = {"net.ipv4.fib_multipath_hash_policy": 3, "net.ipv4.fib_multipath_hash_fields": _HASHED[role]}
    loopback = address(plan.loopbacks, number)
    return plan.builder.add(Machine(name, "router", role, loopback, asn, sysctls=hashing))


def _secret(rng: Random) -> str:
    return "".join(rng.choices("abcdefghjkmnpqrstuvwxyzACDEFHKLMNPRTXY2345679", k=10))


def _join(plan: Plan, lower: Router, upper: Router, password: str | None, subnet: str | None = None) -> None:
    near, far = (address(subnet, 0), address(subnet, 1)) if subnet else (None, None)
    link = plan.builder.cable(lower.machine, upper.machine, near and f"{near}/31", far and f"{far}/31")
    plan.builder.adjacencies.append(Adjacency(a=link.a, b=link.b, protocol="BGP"))
    lower.up.append(Port(link.a.interface, upper.machine, password, far))
    upper.down.append(Port(link.b.interface, lower.machine, password, near))
    for router, port in () if subnet else ((lower, link.a.interface), (upper, link.b.interface)):
        # The kernel's timers keep real time, so nothing may wait for one: neither DAD nor a solicitation.
        settings = {"accept_dad": 0, "accept_ra": 0, "router_solicitations": 0, "disable_ipv6": 0}
        router.machine.sysctls |= {"net.ipv6.conf.all.accept_dad": 0, "net.ipv6.conf.all.forwarding": 1}
        router.machine.sysctls |= {f"net.ipv6.conf.{port}.{key}": value for key, value in settings.items()}
        router.machine.setup.append(f"ip link set {port} mtu {plan.mtu}")


def _pods(plan: Plan, size: str, names: _Names, first_as: int, habits: list[Habit]) -> None:
    rng, (count, bounds) = plan.rng, SIZES[size]
    total = rng.randint(*bounds)
    widths = rng.sample([total // count + (n < total % count) for n in range(count)], count)
    # The oldest pod has an AS for each spine. The two newest were built from one template, ASes and all.
    oldest, model, copy = rng.sample(range(1, count + 1), 3)
    for number, width in enumerate(widths, start=1):
        block, own_as = part(plan.site, 19, number), first_as + 100 * number
        leaf_as = first_as + 100 * (model if number == copy else number) + 10

        def habit(usual: Habit = habits[number % 3]) -> Habit:
            return usual if rng.random() < 0.7 else rng.choice(habits)

        pod = Pod(number, block, [], [])
        for n in (1, 2):
            asn = own_as + n * (number == oldest)
            spine = _machine(plan, names.spine.format(number, n), "spine", 32 * number + n, asn)
            pod.spines.append(Router(spine, habit()))
        for n in range(1, width + 1):
            leaf = _machine(plan, names.leaf.format(number, n), "leaf", 32 * number + 10 + n, leaf_as + n)
            pod.leaves.append(Leaf(leaf, habit(), block=part(block, 22, n)))
        plan.pods.append(pod)


def _cables(plan: Plan) -> None:
    rng = plan.rng
    pairs: list[tuple[Router, Router, str | None]] = []
    for pod in plan.pods:
        secret = _secret(rng) if pod.number % 2 else None
        pairs += [(leaf, spine, secret) for leaf in pod.leaves for spine in pod.spines]
    for side, plane in enumerate(plan.planes):
        secret = _secret(rng) if rng.random() < 0.4 else None
        pairs += [(pod.spines[side], top, secret) for pod in plan.pods for top in plane]
    pairs += [(border, top, None) for border in plan.borders for top in plan.supers]
    for lower, upper, secret in rng.sample(pairs, len(pairs)):
        _join(plan, lower, upper, secret)
    transfers = f"100.{rng.randint(64, 127)}.{rng.randrange(256)}.0/24"
    for n, outer in enumerate(plan.outside):
        for m, border in enumerate(plan.borders):
            _join(plan, outer, border, _secret(rng), part(transfers, 31, 2 * n + m))


def draw_clos(size: str, rng: Random) -> Plan:
    plan, names, habits = _blocks(rng), rng.choice(_NAMES), _habits(rng)
    first_as = rng.choice((64700, 64800, 4_200_000_000 + 1000 * rng.randrange(1, 9000)))
    for side in (1, 2):
        tops = (
            _machine(plan, names.super_spine.format(side, n), "super-spine", 4 * side + n, first_as + side)
            for n in (1, 2)
        )
        plan.planes.append([Router(top, rng.choice(habits)) for top in tops])
    for n, habit in enumerate(rng.sample(habits, 2), start=1):
        plan.borders.append(
            Router(_machine(plan, names.border.format(n), "border", n, first_as + 10 + n), habit)
        )
    rng.shuffle(plan.borders)
    _pods(plan, size, names, first_as, habits)
    *foreign, plan.known_as = rng.sample(range(64496, 64512), 3)
    for n, name in enumerate(("wan", "partner-gw")[: rng.choice((1, 2, 2))]):
        outer = _machine(plan, name, "external", 0, foreign[n])
        outer.loopback, outer.is_foreign = f"192.168.255.{n + 1}", True
        plan.outside.append(Router(outer, rng.choice(habits)))
    plan.bulk_plane = rng.randrange(2)
    _cables(plan)
    return plan
