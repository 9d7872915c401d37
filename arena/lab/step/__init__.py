"""A strict step: one in which a state that stands while the command waits is measured too.

`waits` decides when the command waits, from the system calls that `sandbox.traps` stops and from what
`processes` shows. `readings` measures the network then, if `writes` has seen a change since the last time.
"""
