"""Agents that are programs of their own, such as a shell script or a coding agent.

Each episode starts the program anew in a `jail`, whose `view` of this machine's files holds no answers. The
program calls the episode's `endpoint`, and `agent` turns those calls into the replies that the runner asks
for. A `kind` of program says how it is started and how its output is read: `command`, `claude_code`, `codex`.
"""
