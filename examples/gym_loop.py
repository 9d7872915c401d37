"""Three episodes of a policy that turns forwarding on in every router, and then finishes."""

import json

import gymnasium

env = gymnasium.make("arena.gym:NetfaultArena-v1", faults=1, kinds=["forwarding_off", "blackhole_route"])
for episode in range(3):
    text, info = env.reset(seed=7 if episode == 0 else None)
    routers = [each.name for each in info["observation"].inventory.machines if each.kind == "router"]
    total, done = 0.0, False
    while not done:
        if not info["observation"].violations:
            action = {"claim": "fixed"}
        elif routers:
            action = {"machine": routers.pop(), "command": "sysctl net.ipv4.ip_forward=1"}
        else:
            action = {"claim": "unresolved"}
        text, reward, terminated, truncated, info = env.step(json.dumps(action))
        total, done = total + reward, terminated or truncated
    print(f"{info['record'].outcome}, return {total:.3f}")
env.close()
