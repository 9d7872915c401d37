"""Change review by debate.

A `case` is a problem and a buggy solution, which `draw` can make and prove wrong. The `judge` passes
messages between two `speakers`, then has `claims` tried on the network and `scores` worked out from the text.
"""
