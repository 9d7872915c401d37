"""The OpenFlow controller of the `sdn` suite.

It runs on a node, under the system's Python and os-ken or Ryu, so it imports nothing else of the arena.
"""
