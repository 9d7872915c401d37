"""report.html, and the same episodes for the terminal.

`episode_view` and `task_view` put an episode and its task into words once, for the page, `arena show` and
`arena play`. `page` renders the tables, `blocks` packs the episodes after them, and the scripts unpack one
only when it is opened.
"""
