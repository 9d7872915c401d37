"""Faults in Open vSwitch and its controller."""
