"""Networks as they are run: large, redundant, and changed by many hands over the years.

`builder` collects machines, cables and configuration. `habits` gives each machine the style of whoever set it
up, and what they left behind. `fabric` and `wan` are the two designs.
"""
