"""Leaves no sign of where the faults were put in, but the faults."""
