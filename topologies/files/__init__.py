"""The user's own network, from a file.

A reader (`document`, `graphs`, `dot`, `miniedit`, `mininet_topo`) gives a `Sketch` of what the file says.
`checked` makes it safe to build, once. `completion` then adds, for each seed, whatever the file left open.
"""
