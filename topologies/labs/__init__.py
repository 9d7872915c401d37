"""A user's lab: machines that come with their own configuration.

A reader (`kathara`, `containerlab`, `own`) gives a `Written` lab, and `assembly` makes of it a network with
cables, files and scripts. Its addresses and its intent are not known until it has run, which is the work of
`arena.generation.learning`.
"""
