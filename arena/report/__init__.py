"""report.html, and the same episodes for the terminal.

`story` and `scene` put an episode and its task into words once, so that both show the same. `page` renders
the tables, `blocks` packs the episodes after them, and the scripts unpack one only when it is opened.
"""
