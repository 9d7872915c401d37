"""Builds a network in the kernel, and notices writes to it."""
