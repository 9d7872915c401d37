"""The only code that touches the kernel.

`client.Lab` is the handle that the rest of the arena holds. It asks a warm process (`zygote`) to fork a
`sandbox`, in which `server` builds the `network` with Mininet, runs commands in the jails of its `machines`,
and measures (`probe`). The sandbox cannot see the host's files, so code that runs there must import
everything at the top of its module.
"""
