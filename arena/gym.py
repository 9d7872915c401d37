"""The Gymnasium environment. Importing this module registers it as `NetfaultArena-v0` and `-v1`."""

from arena.extras import needs_extra

with needs_extra("gym", "the Gymnasium environment"):
    import gymnasium

    from arena.serve.gym.env import ArenaEnv

__all__ = ["ArenaEnv"]

gymnasium.register("NetfaultArena-v0", entry_point="arena.gym:ArenaEnv")
gymnasium.register("NetfaultArena-v1", entry_point="arena.gym:ArenaEnv", kwargs={"reward": "v1"})
