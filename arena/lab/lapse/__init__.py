"""Ends at once what would run out later, so that a verdict is of what lasts and not of the agent's speed.

Each kind of thing that runs out has a file, whose `find` lists them on a node. A daemon lists its own.
`expiry` decides what becomes of them.
"""
