"""Faults in FRR."""
