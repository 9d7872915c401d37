"""System calls, namespaces and netlink."""
