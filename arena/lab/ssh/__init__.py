"""`ssh` on the monitoring host. There is no sshd: the lab runs the command in the other machine's jail.

`lines` carries each call and its answer between `system/ssh` and the lab. `desk` runs the calls one after
another, and keeps a step within its caps. `guard` watches the caller while the lab is busy with a call.
"""
