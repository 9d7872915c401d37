"""Plays episodes through other people's frameworks."""
