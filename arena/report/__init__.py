"""report.html, and the same episodes for the terminal.

`episode_view` and `task_view` put an episode and its task into words once, for the page, `arena show` and
`arena play`. `page` renders the tables, `blocks` packs the episodes after them, and the scripts unpack one
only when it is opened.

In the page, controls only change the address (`address.js`), and `main.js` has each part follow it. An open
episode's `moments.js` says what to mark at the chosen step, and `drawing.js` draws that.
"""
