"""The user's own network, from a file.

A reader (`document`, `graphs`, `topo`) gives a `Sketch` of what the file says. `plan` checks it and makes it
safe to build, once. `fitting` then adds, for each seed, whatever the file left open.
"""
