"""The clock of the routing daemons. It jumps ahead while all of them sleep, so their timers cost no time.

`preload.c` makes a daemon read its time from the lab. `library` compiles that, and `timekeeper` sets it.
"""
