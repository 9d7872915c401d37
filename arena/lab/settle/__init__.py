"""Finds out, by events and not by the clock, when a network has come to rest."""
