"""Traffic that a network carries, or keeps out, beyond what its documents say.

Each piece is configuration of a sort that faults leave too, and a flow that depends on it.
"""
