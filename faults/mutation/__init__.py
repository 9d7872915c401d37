"""Faults that no catalogue lists: the healthy configuration, edited as people edit one by mistake.

A `Language` reads a machine's configuration as lines, and writes the commands for an edit. `words` finds the
values in a line, `mistakes` has the ways of getting it wrong, and `survey` knows which lines are in use.
Nothing here knows what a line means. Only a live network can say whether a mutation bites.
"""
