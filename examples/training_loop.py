"""Groups of rollouts that share a task, as in GRPO, under a curriculum that grows harder."""

from random import Random

from arena import Command, Finish, Observation
from arena.training import Environment

GROUP, TRIES = 3, 4
chance = Random(0)


def policy(seen: Observation) -> Command | Finish:
    """Stands for a model, which would be given the text. It tries a few routers, and sometimes slips."""
    if not seen.violations or seen.step == TRIES:
        return Finish("unresolved" if seen.violations else "fixed")
    routers = [each.name for each in seen.inventory.machines if each.kind == "router"]
    return Command(chance.choice(routers), f"sysctl net.ipv4.ip_forward={int(chance.random() > 0.1)}")


with Environment(faults=1, kinds=["forwarding_off"]) as env:
    for task in range(4):
        if task == 2:
            env.set_curriculum(faults=(1, 2), kinds=["forwarding_off", "blackhole_route"])
        returns = []
        for _ in range(GROUP):
            now = env.reset(seed="example", task=task)
            while not (now.terminated or now.truncated):
                now = env.step(policy(now.observation))
            returns.append(env.earned)
        print(f"task {task}: returns", *(f"{each:+.2f}" for each in returns))
