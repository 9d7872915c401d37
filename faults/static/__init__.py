"""Faults in the kernel's own configuration."""
