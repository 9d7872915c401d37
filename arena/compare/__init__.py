"""Two agents, head to head: who is better, how sure that is, and on which tasks.

`sides` reads OLD and NEW apart, and `matching` finds which of their agents to set side by side. For each such
pair, `comparison` checks the `conditions`, lists the `changes`, and asks `findings` who is better. That is
arithmetic alone, by one of two designs: `paired` on the same tasks, or `unpaired` on different ones.
"""
